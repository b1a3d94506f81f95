package faults

import (
	"context"

	"github.com/paytwice/paytwice/internal/link"
)

// Freeze suspends the instance at the message, to simulate a long garbage collection pause or a suspended machine,
// until another instance has taken over its work.
const Freeze Kind = "freeze"

var suspensionDescription = Description{Position: AtService, Text: "suspended", ReleaseText: "resumed"}

var freezeKind = FaultKind{
	name:   Freeze,
	roles:  outboundRoles,
	traits: SuspendsProcess | StallsSender | RestartsWork,
	variants: []variant{
		{name: Before, description: suspensionDescription},
		{name: After, traits: AfterDelivery, description: suspensionDescription},
	},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		in.holdMessage(ctx, exchange, func(context.Context) { in.controller.SuspendInstance(ctx, in.link.Instance) })
	},
	cases: []Case{
		{roles: calleeRoles, Variant: Before, Rank: 3},
		{roles: outboundRoles, Variant: After, Rank: 6},
	},
}
