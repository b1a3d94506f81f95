package adyen

import (
	"net/http"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// serviceError is the body of each response with a status of 400 or above. Adyen neither executes nor saves a request that gets a 4xx.
type serviceError struct {
	Status    int    `json:"status"`
	ErrorCode string `json:"errorCode"`
	Message   string `json:"message"`
	ErrorType string `json:"errorType"`
}

func newValidationError(code, message string) *serviceError {
	return &serviceError{http.StatusUnprocessableEntity, code, message, "validation"}
}

// newFormatError reports a request that doesn't have the structure of the API description.
func newFormatError(message string) *serviceError {
	return &serviceError{http.StatusBadRequest, "702", message, "validation"}
}

func (e *serviceError) buildResponse() provider.Response {
	return provider.NewJSONResponse(e.Status, e)
}

// FormatError sets transient-error wherever a retry with the same key can succeed, since Adyen forbids a retry without that header.
func (m *mock) FormatError(apiErr *provider.Error) provider.Response {
	body, isTransient := serviceError{apiErr.Status, "000", apiErr.Message, "validation"}, true
	switch {
	case apiErr.Status == http.StatusConflict || apiErr.Status == http.StatusUnprocessableEntity:
		body.ErrorCode, body.Message = "704", "request already processed or in progress"
	case apiErr.Status == http.StatusTooManyRequests:
		body.ErrorCode = "705"
	case apiErr.Status == http.StatusServiceUnavailable:
		body.ErrorCode, body.ErrorType = "703", "internal"
	case apiErr.Status >= http.StatusInternalServerError:
		body.ErrorType = "internal"
	default:
		isTransient = false
	}
	response := body.buildResponse()
	if isTransient {
		response.Header.Set("Transient-Error", "true")
	}
	return response
}
