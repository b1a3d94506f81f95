package faults

// Pending forces the mock provider to accept the call and defer its outcome.
const Pending Kind = "pending"

// Fail is the variant of Pending in which the call then fails.
const Fail = "fail"

var deferredOutcomeDescription = Description{Position: AtResponse, Text: "the outcome is deferred"}

var pendingKind = FaultKind{
	name:     Pending,
	roles:    payerRoles,
	traits:   ForcesOutcome | DefersOutcome,
	variants: []variant{{description: deferredOutcomeDescription}, {name: Fail, traits: FailsEffect, description: deferredOutcomeDescription}},
}
