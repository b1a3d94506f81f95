package faults

// Decline forces the mock provider to decline the call.
const Decline Kind = "decline"

var declineKind = FaultKind{
	name:     Decline,
	roles:    payerRoles,
	traits:   ForcesOutcome | FailsEffect,
	variants: []variant{{description: Description{Position: AtResponse, Text: "declined"}}},
}
