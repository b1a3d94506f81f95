package service

import (
	"fmt"
	"net/http"
)

// conflictAsRefusal records the provider's 409 as a failed operation.
type conflictAsRefusal struct{ *service }

// classifyResponse retries a 429 and a 5xx. Any other 4xx is a client error, which a retry can't fix.
func (s conflictAsRefusal) classifyResponse(r providerResponse) (outcome, error) {
	switch {
	case r.statusCode/100 == 4 && r.statusCode != http.StatusTooManyRequests || r.Status == "failed":
		return outcome{state: failed}, nil
	case r.statusCode < 300 && r.Status == "succeeded":
		return s.variant.buildSuccess(r), nil
	case r.statusCode < 300 && r.Status == "pending":
		return outcome{state: pending, providerID: r.ID}, nil
	}
	return outcome{}, fmt.Errorf("%w: HTTP status %d", errUnknownOutcome, r.statusCode)
}
