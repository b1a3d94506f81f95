package faults

import "github.com/paytwice/paytwice/history"

// StaleQuery makes a search or list, and those that follow it, omit the provider's recent objects.
const StaleQuery Kind = "stale-query"

var staleQueryKind = FaultKind{
	name:              StaleQuery,
	roles:             providerRoles,
	traits:            CoversQueries | FailsRetries,
	requiredFeatures:  history.LagsBehindWrites,
	variants:          []variant{{description: Description{Position: AtResponse, Text: "the result omits recent writes"}}},
	injectIntoMessage: injectAtProvider,
	cases: []Case{
		{usage: InSweepOnly, roles: providerRoles, Rank: 1, IsQuick: true},
		{usage: InRecovery, roles: providerRoles},
	},
}
