package faults

import (
	"context"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// Downtime delivers a provider call, and then keeps every instance down until the provider has expired the call's key.
const Downtime Kind = "downtime"

var downtimeKind = FaultKind{
	name:             Downtime,
	roles:            providerRoles,
	traits:           AfterDelivery | KillsProcess | HidesOutcome | RestartsWork | ExpiresKeys,
	requiredFeatures: history.ExpiresKey,
	variants:         []variant{{description: Description{Position: AtService, Text: "down until the provider has expired its keys"}}},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		if !in.deliverRequest(ctx, exchange) {
			return
		}
		if stoppedAt := history.Now(); in.controller.RunDowntime(ctx, in.link.LinkName) {
			in.recordActivationAt(stoppedAt)
		}
	},
	cases: []Case{{usage: InTimeSweep, roles: providerRoles, Rank: 3}},
}
