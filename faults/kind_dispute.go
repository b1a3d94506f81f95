package faults

import "github.com/paytwice/paytwice/history"

// Dispute lets the call succeed, and charges its amount back once the service has recorded the success.
const Dispute Kind = "dispute"

var disputeKind = FaultKind{
	name:             Dispute,
	roles:            providerRoles,
	traits:           ForcesOutcome | ChangesOutcomeLater,
	variants:         []variant{{description: Description{Position: AtResponse, Text: "this payment will be disputed"}}},
	requiredFeatures: history.CanBeDisputed,
}
