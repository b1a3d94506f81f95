package faults

import "github.com/paytwice/paytwice/history"

// PartialApproval forces the mock provider to approve only a part of the requested amount.
const PartialApproval Kind = "partial-approval"

var partialApprovalKind = FaultKind{
	name:             PartialApproval,
	roles:            providerRoles,
	traits:           ForcesOutcome,
	variants:         []variant{{description: Description{Position: AtResponse, Text: "only a part is approved"}}},
	requiredFeatures: history.CanBePartiallyApproved,
}
