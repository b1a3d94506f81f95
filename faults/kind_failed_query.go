package faults

import (
	"context"
	"net/http"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// FailedQuery returns 500 to a status query and to those that follow it, on any route. Calls that move money still succeed.
const FailedQuery Kind = "failed-query"

var failedQueryKind = FaultKind{
	name:             FailedQuery,
	roles:            providerRoles,
	traits:           FailsRequest | ReturnsError | RejectsRequest | CoversQueries | FailsRetries,
	requiredFeatures: history.QueriesState,
	variants:         []variant{{description: Description{Position: AtResponse, Text: "500, the query fails"}}},
	injectIntoMessage: func(_ context.Context, in *injection, exchange link.Exchange) {
		in.recordActivation()
		in.sendError(exchange, in.buildProviderError(http.StatusInternalServerError))
	},
	cases: []Case{
		{usage: InSweepOnly, roles: providerRoles, Rank: 0, IsQuick: true},
		{usage: InRecovery, roles: providerRoles},
	},
}
