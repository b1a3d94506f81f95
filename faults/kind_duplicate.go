package faults

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/internal/link"
)

// Duplicate delivers the request twice and forwards the second response, to simulate a proxy that retries.
const Duplicate Kind = "duplicate"

var duplicateKind = FaultKind{
	name:     Duplicate,
	roles:    slices.Concat(inboundRoles, peerRole),
	traits:   DuplicatesRequest | RestartsWork,
	variants: []variant{{description: Description{Position: AtRequest, Text: "delivered twice"}}},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		if in.deliverRequest(ctx, exchange) {
			in.recordActivation()
			in.forwardMessage(ctx, exchange)
		}
	},
	cases: []Case{
		{roles: clientRole, Rank: 6, IsQuick: true},
		{roles: webhookRole, Rank: 0, IsQuick: true, IsEssential: true},
		{roles: peerRole, Rank: 3, IsQuick: true},
	},
}
