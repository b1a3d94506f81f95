package service

import (
	"fmt"
	"net/http"
)

// successByDefault records a status that it has never seen as a success.
type successByDefault struct{ *service }

// classifyResponse handles each documented status other than a success.
func (s successByDefault) classifyResponse(r providerResponse) (outcome, error) {
	switch {
	case r.statusCode == http.StatusPaymentRequired || r.Status == "failed":
		return outcome{state: failed}, nil
	case r.statusCode >= 300 || r.ID == "":
		return outcome{}, fmt.Errorf("%w: HTTP status %d", errUnknownOutcome, r.statusCode)
	case r.Status == "pending":
		return outcome{state: pending, providerID: r.ID}, nil
	}
	return s.variant.buildSuccess(r), nil
}
