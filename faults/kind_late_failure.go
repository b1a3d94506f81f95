package faults

import "github.com/paytwice/paytwice/history"

// LateFailure lets the call succeed, and fails its effect once the service has recorded the success.
const LateFailure Kind = "late-failure"

var lateFailureKind = FaultKind{
	name:   LateFailure,
	roles:  providerRoles,
	traits: ForcesOutcome | ChangesOutcomeLater,
	variants: []variant{
		{description: Description{Position: AtResponse, Text: "this success will fail later"}},
		{name: "returned", requiredFeatures: history.CanBeReturned, description: Description{Position: AtResponse, Text: "the bank will return this amount"}},
	},
	requiredFeatures: history.CanFailLate,
}
