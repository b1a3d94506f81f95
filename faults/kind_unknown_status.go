package faults

import "github.com/paytwice/paytwice/history"

// UnknownStatus makes the provider return a well-formed 2xx with a status that no service knows. The call fails, and moves no money.
const UnknownStatus Kind = "unknown-status"

var unknownStatusKind = FaultKind{
	name:              UnknownStatus,
	roles:             providerRoles,
	traits:            ReturnsUnknownStatus | SavesResponse,
	requiredFeatures:  history.ReportsStatus,
	variants:          []variant{{description: Description{Position: AtResponse, Text: "2xx with an unknown status"}}},
	injectIntoMessage: injectAtProvider,
	cases:             []Case{{usage: InSweepOnly, roles: providerRoles, Rank: 3, IsQuick: true}},
}
