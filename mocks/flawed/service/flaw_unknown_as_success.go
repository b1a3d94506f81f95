package service

import (
	"fmt"
	"net/http"
)

// unknownAsSuccess records an unrecognized response as a success.
type unknownAsSuccess struct{ *service }

// classifyResponse checks for each kind of failure.
func (s unknownAsSuccess) classifyResponse(r providerResponse) (outcome, error) {
	switch {
	case r.statusCode == http.StatusPaymentRequired || r.Status == "failed":
		return outcome{state: failed}, nil
	case r.statusCode >= 300 || r.ID == "":
		return outcome{}, fmt.Errorf("%w: HTTP status %d", errUnknownOutcome, r.statusCode)
	}
	return s.variant.buildSuccess(r), nil
}
