package stripe

import (
	"net/http"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// getFeatures returns what Stripe's documentation allows for a resolved call.
func (c *apiCall) getFeatures() (features history.CallFeature) {
	if c.Key != "" {
		features |= history.RejectsDuplicates | history.SavesErrors
	}
	// A capture, a cancellation or a transfer either succeeds or returns an error.
	if c.isConfirmation() || c.Kind == history.Refund || c.Kind == history.Payout {
		features |= history.ReportsStatus
	}
	if c.Method == http.MethodGet {
		features |= history.QueriesState
	}
	// Retrieving and listing are consistent with earlier writes.
	if c.Method == http.MethodGet && strings.HasSuffix(c.URL.Path, "/search") {
		features |= history.LagsBehindWrites
	}
	return features | c.getOptionalOutcomes()
}

// getOptionalOutcomes returns the optional outcomes that Stripe documents for the call. A card payment that has succeeded
// is never failed later, only disputed, and an authorization is partial only if the merchant has opted in.
func (c *apiCall) getOptionalOutcomes() (outcomes history.CallFeature) {
	if c.Kind == history.Refund || c.Kind == history.Payout {
		outcomes |= history.CanFailLate
	}
	if c.Kind.CollectsMoney() {
		outcomes |= history.CanBeDisputed
	}
	if c.isConfirmation() && allowsPartialAuthorization(c.params, c.intent) {
		outcomes |= history.CanBePartiallyApproved
	}
	return outcomes
}

func (c *apiCall) isConfirmation() bool { return c.Kind == history.Charge || c.Kind == history.Hold }
