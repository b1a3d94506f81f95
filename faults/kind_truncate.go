package faults

import (
	"context"

	"github.com/paytwice/paytwice/internal/link"
)

// Truncate forwards a prefix of the request or of the response, and closes the connection.
const Truncate Kind = "truncate"

// The variants of Truncate, with their stored values.
const (
	withResponse = "answer"
	withRequest  = "request"
)

var truncateKind = FaultKind{
	name:   Truncate,
	roles:  httpRoles,
	traits: FailsRequest | HidesOutcome | CanPersist,
	variants: []variant{
		{name: withResponse, traits: AfterDelivery, description: Description{Position: AtResponse, Text: "the response is truncated", IsLost: true}},
		{name: withRequest, description: Description{Position: AtRequest, Text: "the request is truncated", IsLost: true}},
	},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		if !in.isAfterDelivery {
			in.recordActivation()
			exchange.DeliverPartialRequest()
		} else if in.deliverRequest(ctx, exchange) {
			in.recordActivation()
			exchange.ForwardPartialResponse()
		}
	},
	cases: []Case{
		{roles: clientRole, Variant: withRequest, Rank: 7, IsQuick: true},
		{roles: clientRole, Variant: withResponse, Rank: 7},
		{roles: calleeRoles, Variant: withResponse, Rank: 6},
		{roles: calleeRoles, Variant: withRequest, Rank: 7},
	},
}
