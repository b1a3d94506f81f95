package faults

import (
	"context"

	"github.com/paytwice/paytwice/internal/link"
)

// Drop closes the sender's connection before the request reaches the receiver.
const Drop Kind = "drop"

// withReset is the variant that closes a connection with RST instead of FIN.
const withReset = "reset"

var lostRequestDescription = Description{Position: AtRequest, Text: "the request is lost", IsLost: true}

var dropKind = FaultKind{
	name:     Drop,
	roles:    allRoles,
	traits:   FailsRequest | HidesOutcome | CanPersist | StartsPair,
	variants: []variant{{description: lostRequestDescription}, {name: withReset, description: lostRequestDescription}},
	injectIntoMessage: func(_ context.Context, in *injection, exchange link.Exchange) {
		in.recordActivation()
		exchange.CloseConnection(in.Variant == withReset)
	},
	cases: []Case{
		{roles: clientRole, Variant: withReset, Rank: 7, IsQuick: true},
		{roles: calleeRoles, Variant: withReset, Rank: 4, IsQuick: true},
		{roles: calleeRoles, IsPersistent: true, Rank: 6},
		{roles: webhookRole, Rank: 5, IsQuick: true},
		{roles: storeRole, Rank: 1, IsEssential: true},
		{usage: InSweepOnly, roles: storeRole, IsPersistent: true, Rank: 2, IsEssential: true},
		{usage: InRecovery, roles: allRoles},
	},
}
