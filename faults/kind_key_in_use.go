package faults

import (
	"context"
	"net/http"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// KeyInUse disconnects the sender while its call is in flight at the provider, and returns 409 or 422 to each resend of the call's key.
// The call completes when the resends end or reach the activation limit.
const KeyInUse Kind = "key-in-use"

const with422 = "422"

var runningCallDescription = Description{Position: AtRequest, Text: "disconnected while the call runs", IsLost: true, ReleaseText: "completes"}

var keyInUseKind = FaultKind{
	name:             KeyInUse,
	roles:            providerRoles,
	traits:           FailsRequest | HidesOutcome | DeliversLate | FailsRetries | LocksKey,
	requiredFeatures: history.RejectsDuplicates,
	variants: []variant{
		{description: runningCallDescription, resendDescription: &Description{Position: AtResponse, Text: "409, the first call is still running"}},
		{
			name: with422, requiredFeatures: history.RejectsDuplicatesWith422,
			description: runningCallDescription, resendDescription: &Description{Position: AtResponse, Text: "422, the first call is still running"},
		},
	},
	injectIntoMessage: injectKeyInUse,
	cases: []Case{
		{usage: InSweepOnly, roles: providerRoles, Rank: 3, IsQuick: true},
		{usage: InSweepOnly, roles: providerRoles, Variant: with422, Rank: 3, IsQuick: true},
	},
}

func injectKeyInUse(ctx context.Context, in *injection, exchange link.Exchange) {
	if in.recordActivation(); in.activationIndex > 0 {
		status := http.StatusConflict
		if in.Variant == with422 {
			status = http.StatusUnprocessableEntity
		}
		in.sendError(exchange, in.buildProviderError(status))
		return
	}
	in.detachFromStep()
	in.deliverAfterDisconnect(ctx, exchange, in.endSignal)
}
