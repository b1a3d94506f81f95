package faults

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/internal/link"
)

// Pause creates a race: it holds the request or the response while a concurrent request runs.
// It has no sweep cases, because the sweep pairs it with each conflicting request.
const Pause Kind = "pause"

var pauseKind = FaultKind{
	name:   Pause,
	roles:  slices.Concat(allRoles, customerRole),
	traits: CreatesRace | StallsSender,
	variants: []variant{
		{name: Before, description: Description{Position: AtRequest, Text: "held in transit", IsLost: true, ReleaseText: "released"}},
		{
			name: After, traits: AfterDelivery,
			description: Description{Position: AtResponse, Text: "the response is held", IsLost: true, ReleaseText: "the response is released"},
		},
	},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		in.holdMessage(ctx, exchange, func(senderCtx context.Context) {
			if in.controller.RunConcurrentRequest(senderCtx, in.link.Instance); senderCtx.Err() != nil {
				in.recorder.updateState(func() { in.recorder.hasPauseTimedOut = true })
			}
		})
	},
	cases: slices.Repeat([]Case{{usage: InRandomPlans, roles: slices.Concat(outboundRoles, webhookRole)}}, 3),
}
