package faults

import (
	"context"

	"github.com/paytwice/paytwice/internal/link"
)

// LoseReply delivers the request, and closes the sender's connection instead of forwarding the response.
const LoseReply Kind = "lose-reply"

var lostResponseDescription = Description{Position: AtResponse, Text: "the response is lost", IsLost: true}

var loseReplyKind = FaultKind{
	name:     LoseReply,
	roles:    allRoles,
	traits:   AfterDelivery | FailsRequest | HidesOutcome | LosesResponse | CanPersist | StartsPair,
	variants: []variant{{description: lostResponseDescription}, {name: withReset, description: lostResponseDescription}},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		if in.deliverRequest(ctx, exchange) {
			in.recordActivation()
			exchange.CloseConnection(in.Variant == withReset)
		}
	},
	cases: []Case{
		{roles: clientRole, Rank: 3, IsQuick: true, IsEssential: true},
		{roles: calleeRoles, Rank: 0, IsQuick: true, IsEssential: true},
		{roles: calleeRoles, Variant: withReset, IsPersistent: true, Rank: 1, IsQuick: true, TestsConflicts: true},
		{roles: webhookRole, Rank: 4, IsQuick: true},
		{roles: storeRole, Variant: withReset, Rank: 1, IsEssential: true},
		{roles: storeRole, Variant: withReset, IsPersistent: true, Rank: 1, IsEssential: true},
		{usage: InRecovery, roles: allRoles},
	},
}
