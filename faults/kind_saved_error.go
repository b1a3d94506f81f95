package faults

import (
	"context"
	"net/http"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// SavedError delivers the request, and returns a 500 to it and to every resend of its key.
const SavedError Kind = "saved-error"

var savedErrorKind = FaultKind{
	name:             SavedError,
	roles:            providerRoles,
	traits:           AfterDelivery | FailsRequest | HidesOutcome | ReturnsError | FailsRetries | SavesResponse | StartsPair,
	requiredFeatures: history.SavesErrors,
	variants: []variant{{
		description:       describeErrorAfter("500, saved under the key"),
		resendDescription: &Description{Position: AtResponse, Text: "the saved 500 is replayed"},
	}},
	injectIntoMessage: injectSavedError,
	cases:             []Case{{usage: InSweepOnly, roles: providerRoles, Rank: 3, IsQuick: true}},
}

func injectSavedError(ctx context.Context, in *injection, exchange link.Exchange) {
	if !in.deliverRequest(ctx, exchange) {
		return
	}
	// Each activation restarts the settle timeout, which would never expire for a service that retries indefinitely.
	if in.claimNumber <= in.recorder.limits.MaxActivations {
		in.recordActivation()
	}
	header, body := in.link.BuildSavedError(in.claimNumber > 1)
	in.sendError(exchange, link.ErrorResponse{Status: http.StatusInternalServerError, Header: header, Body: body})
}
