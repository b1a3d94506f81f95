package faults

import (
	"context"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// ExtraEvent sends events that report the opposite of a call's outcome, and that the service must not apply to its payment.
// Its variants are values of history.EventOrigin.
const ExtraEvent Kind = "extra-event"

func describeExtraEvents(text string) Description {
	return Description{Position: AtResponse, Text: text, IsLost: true, ReleaseText: "the response is released"}
}

var extraEventKind = FaultKind{
	name:   ExtraEvent,
	roles:  payerRoles,
	traits: AfterDelivery | StallsSender | WithholdsEvents | SendsExtraEvents,
	variants: []variant{
		{name: string(history.ForgedEvent), description: describeExtraEvents("held; forged events follow")},
		{name: string(history.ForeignEvent), description: describeExtraEvents("held; events of another payment follow")},
	},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		if !in.deliverRequest(ctx, exchange) {
			return
		}
		if heldAt := history.Now(); in.controller.SendExtraEvents(ctx, in.link.GetEffectID(in.response)) {
			in.recordActivationAt(heldAt)
			in.recordRelease()
		}
		in.forwardResponse(exchange)
	},
	cases: []Case{
		{usage: InEventSweep, roles: payerRoles, Variant: string(history.ForgedEvent), Rank: 0, IsQuick: true},
		{usage: InEventSweep, roles: payerRoles, Variant: string(history.ForeignEvent), Rank: 2, IsQuick: true},
	},
}
