package stripe

import (
	"fmt"
	"net/http"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

type apiError struct {
	Type        string       `json:"type"`
	Code        string       `json:"code,omitempty"`
	DeclineCode string       `json:"decline_code,omitempty"`
	Message     string       `json:"message"`
	Param       string       `json:"param,omitempty"`
	Charge      string       `json:"charge,omitempty"`
	Intent      *intent      `json:"payment_intent,omitempty"`
	SetupIntent *setupIntent `json:"setup_intent,omitempty"`

	status int
	// isValidationError marks an error that is not saved for the idempotency key.
	isValidationError bool
}

func newAPIError(status int, code, format string, args ...any) *apiError {
	return &apiError{Type: "invalid_request_error", Code: code, Message: fmt.Sprintf(format, args...), status: status}
}

func newParamError(param, code, format string, args ...any) *apiError {
	apiErr := newAPIError(http.StatusBadRequest, code, format, args...)
	apiErr.Param, apiErr.isValidationError = param, true
	return apiErr
}

// newMissingObjectError reports an unknown id in a parameter.
func newMissingObjectError(param, id string) *apiError {
	return newParamError(param, "resource_missing", "No such %s: '%s'", param, id)
}

// newNotFoundError reports an unknown id in the path.
func newNotFoundError(object, id string) *apiError {
	apiErr := newMissingObjectError(object, id)
	apiErr.status = http.StatusNotFound
	return apiErr
}

func newIdempotencyError(format string, args ...any) *apiError {
	apiErr := newAPIError(http.StatusBadRequest, "", format, args...)
	apiErr.Type = "idempotency_error"
	return apiErr
}

func (e *apiError) buildResponse() provider.Response {
	return provider.NewJSONResponse(e.status, encodeJSON(struct {
		Error *apiError `json:"error"`
	}{e}))
}

func (m *mock) FormatError(source *provider.Error) provider.Response {
	apiErr := newAPIError(source.Status, "", "%s", source.Message)
	if source.Status == http.StatusTooManyRequests {
		apiErr.Code = "rate_limit"
	} else if source.Status == http.StatusConflict {
		apiErr.Code = source.Code
	} else if source.Status >= http.StatusInternalServerError {
		apiErr.Type = "api_error"
	}
	response := apiErr.buildResponse()
	response.Header.Set("Request-Id", generateID("req_"))
	if source.IsSaved {
		response.Header.Set("Stripe-Should-Retry", "false")
	}
	return response
}
