package faults

import (
	"context"
	"strconv"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// ErrorBefore returns an error for a request, without delivering it to the receiver. Its 503 is identical to ErrorAfter's.
const ErrorBefore Kind = "error-before"

var errorBeforeKind = FaultKind{
	name:   ErrorBefore,
	roles:  outboundRoles,
	traits: FailsRequest | ReturnsError | RejectsRequest | CanPersist,
	variants: []variant{
		{name: "503", roles: calleeRoles, description: describeErrorBefore("503")},
		{name: "429", roles: calleeRoles, description: describeErrorBefore("429")},
		// Both store variants select the retryable error of the store's protocol. Saved plans have "40001" for every protocol.
		{roles: storeRole, description: describeErrorBefore("a retryable error")},
		{name: "40001", roles: storeRole, description: describeErrorBefore("40001")},
	},
	describeDetail: describeErrorBefore,
	injectIntoMessage: func(_ context.Context, in *injection, exchange link.Exchange) {
		if in.Link == history.Store {
			detail := exchange.GetRetryableError()
			if in.IsPersistent {
				detail += " " + persistentSuffix
			}
			in.recorder.updateState(func() { in.recorder.faults[in.faultIndex].Detail = detail })
		}
		in.recordActivation()
		in.sendError(exchange, in.buildReceiverError())
	},
	cases: []Case{
		{roles: calleeRoles, Variant: "503", Rank: 2, IsQuick: true},
		{roles: calleeRoles, Variant: "503", IsPersistent: true, Rank: 2, IsQuick: true},
		{roles: calleeRoles, Variant: "429", Rank: 4},
		{roles: calleeRoles, Variant: "429", IsPersistent: true, Rank: 7},
		{roles: storeRole, Rank: 2},
		{usage: InSweepOnly, roles: storeRole, IsPersistent: true, Rank: 3},
		// A 429 proves only that this call had no effect, and a 503 leaves the outcome unknown.
		// A service can misinterpret either status as proof that the previous call had no effect.
		{usage: InRecovery, roles: calleeRoles, Variant: "429", IsPersistent: true},
		{usage: InRecovery, roles: calleeRoles, Variant: "503", IsPersistent: true},
	},
}

func describeErrorBefore(response string) Description {
	return Description{Position: AtResponse, Text: response + ", with no effect"}
}

// buildReceiverError returns the status that the variant names, in the receiver's error format.
// On a store link it returns the zero value, for which the protocol sends its own retryable error.
func (in *injection) buildReceiverError() link.ErrorResponse {
	if in.link.BuildError == nil {
		return link.ErrorResponse{}
	}
	status, _ := strconv.Atoi(in.Variant)
	return in.buildProviderError(status)
}

func (in *injection) buildProviderError(status int) link.ErrorResponse {
	header, body := in.link.BuildError(status)
	return link.ErrorResponse{Status: status, Header: header, Body: body}
}

func (in *injection) sendError(exchange link.Exchange, response link.ErrorResponse) {
	in.senderStatus = response.Status
	exchange.SendErrorResponse(response)
}
