package faults

import (
	"context"

	"github.com/paytwice/paytwice/internal/link"
)

// Late disconnects the sender, and delivers the request once the sender has completed its next call,
// to simulate queueing delay in the network.
const Late Kind = "late"

// Settled is the variant of Late that delivers the request once the operation has settled.
const Settled = "settled"

var delayedRequestDescription = Description{Position: AtRequest, Text: "delayed in transit", IsLost: true, ReleaseText: "arrives late"}

var lateKind = FaultKind{
	name:              Late,
	roles:             httpRoles,
	traits:            FailsRequest | HidesOutcome | DeliversLate,
	variants:          []variant{{description: delayedRequestDescription}, {name: Settled, description: delayedRequestDescription}},
	injectIntoMessage: injectLate,
	cases: []Case{
		{roles: clientRole, Variant: Settled, Rank: 6, IsQuick: true},
		{roles: calleeRoles, Rank: 3, IsQuick: true},
		{roles: calleeRoles, Variant: Settled, Rank: 5},
		{roles: webhookRole, Variant: Settled, Rank: 1, IsQuick: true, IsEssential: true},
	},
}

func injectLate(ctx context.Context, in *injection, exchange link.Exchange) {
	in.recordActivation()
	completionSignal := in.detachFromStep()
	if in.Variant == Settled {
		completionSignal = nil
	}
	in.deliverAfterDisconnect(ctx, exchange, completionSignal)
}

// deliverAfterDisconnect disconnects the sender, and delivers its request once releaseSignal is closed or the plan has settled.
func (in *injection) deliverAfterDisconnect(ctx context.Context, exchange link.Exchange, releaseSignal <-chan struct{}) {
	exchange.CloseConnection(true)
	select {
	case <-releaseSignal:
	case <-in.recorder.settledSignal:
	case <-ctx.Done():
		return
	}
	in.deliverRequest(ctx, exchange)
	in.recordRelease()
}
