package paypal

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const debugIDLength = 13

// apiError is an error response. A client selects its handling by the status and the issue.
type apiError struct {
	status int
	detail errorDetail
}

type errorDetail struct {
	Field       string `json:"field,omitzero"`
	Location    string `json:"location,omitzero"`
	Issue       string `json:"issue"`
	Description string `json:"description"`
}

type errorBody struct {
	Name    string        `json:"name"`
	Message string        `json:"message"`
	DebugID string        `json:"debug_id"`
	Details []errorDetail `json:"details,omitzero"`
	Links   []link        `json:"links"`
}

var errorNamesByStatus = map[int]string{
	http.StatusBadRequest:           "INVALID_REQUEST",
	http.StatusUnauthorized:         "AUTHENTICATION_FAILURE",
	http.StatusNotFound:             "RESOURCE_NOT_FOUND",
	http.StatusConflict:             "RESOURCE_CONFLICT",
	http.StatusUnsupportedMediaType: "UNSUPPORTED_MEDIA_TYPE",
	http.StatusUnprocessableEntity:  "UNPROCESSABLE_ENTITY",
	http.StatusTooManyRequests:      "RATE_LIMIT_REACHED",
	http.StatusInternalServerError:  "INTERNAL_SERVER_ERROR",
}

// newAPIError returns an error without details if issue is empty.
func newAPIError(status int, issue, format string, args ...any) *apiError {
	return &apiError{status, errorDetail{Issue: issue, Description: fmt.Sprintf(format, args...)}}
}

// newFieldError returns an error about the field of the body at pointer.
func newFieldError(status int, issue, pointer, format string, args ...any) *apiError {
	apiErr := newAPIError(status, issue, format, args...)
	apiErr.detail.Field, apiErr.detail.Location = pointer, "body"
	return apiErr
}

func newMissingFieldError(pointer string) *apiError {
	return newFieldError(http.StatusBadRequest, "MISSING_REQUIRED_PARAMETER", pointer, "The field is required.")
}

// newBusinessError returns the 422 for a well-formed request that the state of its object doesn't allow.
func newBusinessError(issue, format string, args ...any) *apiError {
	return newAPIError(http.StatusUnprocessableEntity, issue, format, args...)
}

func newNotFoundError(id string) *apiError {
	return newAPIError(http.StatusNotFound, "INVALID_RESOURCE_ID", "No object of this type has the id %q.", id)
}

func (e *apiError) buildResponse() provider.Response {
	body := errorBody{
		Name: cmp.Or(errorNamesByStatus[e.status], "SERVICE_UNAVAILABLE"), Message: e.detail.Description, DebugID: strings.ToLower(rand.Text()[:debugIDLength]),
	}
	if e.detail.Issue != "" {
		body.Details = []errorDetail{e.detail}
	}
	response := newJSONResponse(e.status, body)
	response.Header.Set("Paypal-Debug-Id", body.DebugID)
	return response
}

func (m *mock) FormatError(sharedErr *provider.Error) provider.Response {
	apiErr := newAPIError(sharedErr.Status, "", "%s", sharedErr.Message)
	switch sharedErr.Status {
	case http.StatusConflict:
		apiErr.detail.Issue = "PREVIOUS_REQUEST_IN_PROGRESS"
	case http.StatusRequestEntityTooLarge:
		apiErr.status = http.StatusBadRequest
	}
	return apiErr.buildResponse()
}
