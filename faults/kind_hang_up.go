package faults

import (
	"context"

	"github.com/paytwice/paytwice/internal/link"
)

// HangUp disconnects the client while the service waits for the message.
const HangUp Kind = "hang-up"

var hangUpKind = FaultKind{
	name:     HangUp,
	roles:    outboundRoles,
	traits:   DisconnectsClient,
	variants: []variant{{description: Description{Position: AtClient, Text: "the client disconnects"}}},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		in.holdMessage(ctx, exchange, func(senderCtx context.Context) {
			in.controller.DisconnectClient()
			in.controller.WaitUntilIdle(senderCtx)
		})
	},
	cases: []Case{
		{roles: calleeRoles, Rank: 2, IsQuick: true},
		{roles: storeRole, Rank: 5},
	},
}
