package faults

import (
	"context"
	"net/http"

	"github.com/paytwice/paytwice/internal/link"
)

// ErrorAfter delivers the request, and replaces the response with a response that does not report the outcome.
const ErrorAfter Kind = "error-after"

const (
	withGateway503     = "gateway-503"
	withUnparsableBody = "garbage"
)

var errorAfterKind = FaultKind{
	name:   ErrorAfter,
	roles:  calleeRoles,
	traits: AfterDelivery | FailsRequest | HidesOutcome | ReturnsError | CanPersist | ShrinksToDefault,
	variants: []variant{
		{name: "500", traits: StartsPair, description: describeErrorAfter("500")},
		{name: "502", description: describeErrorAfter("502")},
		{name: "503", description: describeErrorAfter("503")},
		{name: "504", description: describeErrorAfter("504")},
		{name: withGateway503, description: describeErrorAfter("a gateway's 503")},
		{name: withUnparsableBody, description: describeErrorAfter("an unknown body")},
	},
	injectIntoMessage: func(ctx context.Context, in *injection, exchange link.Exchange) {
		if in.deliverRequest(ctx, exchange) {
			in.recordActivation()
			in.sendError(exchange, in.buildReplacementResponse())
		}
	},
	cases: []Case{
		{roles: calleeRoles, Variant: "500", Rank: 2, IsQuick: true},
		{roles: calleeRoles, Variant: "503", Rank: 2, IsQuick: true},
		{roles: calleeRoles, Variant: withUnparsableBody, Rank: 2},
		{roles: calleeRoles, Variant: "503", IsPersistent: true, Rank: 4, IsQuick: true},
		{roles: calleeRoles, Variant: "502", Rank: 5},
		{roles: calleeRoles, Variant: withGateway503, Rank: 6},
		{roles: calleeRoles, Variant: "504", Rank: 6},
		{roles: calleeRoles, Variant: "500", IsPersistent: true, Rank: 6},
	},
}

func describeErrorAfter(response string) Description {
	return Description{Position: AtResponse, Text: response + ", after the effect"}
}

// gatewayResponses are the responses that a proxy sends when it loses the provider's response: nginx's 502 and Envoy's 503.
// They have neither the provider's headers nor its error format.
var gatewayResponses = map[string]link.ErrorResponse{
	"502": {
		Status: http.StatusBadGateway,
		Header: http.Header{"Content-Type": {"text/html"}, "Server": {"nginx"}},
		Body:   []byte("<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1></body></html>"),
	},
	withGateway503: {
		Status: http.StatusServiceUnavailable,
		Header: http.Header{"Content-Type": {"text/plain"}, "Server": {"envoy"}},
		Body:   []byte("upstream connect error or disconnect/reset before headers. reset reason: connection termination"),
	},
}

func (in *injection) buildReplacementResponse() link.ErrorResponse {
	if response, isFromGateway := gatewayResponses[in.Variant]; isFromGateway {
		return response
	}
	if in.Variant != withUnparsableBody {
		return in.buildReceiverError()
	}
	// The status is kept, because no provider returns 200 for a charge that it declined.
	return link.ErrorResponse{
		Status: in.response.Status,
		Header: http.Header{"Content-Type": {"text/html"}},
		Body:   []byte("<html><body>Please wait</body></html>"),
	}
}
