package paypal

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// coercedString is a string field for which PayPal also accepts a JSON number.
type coercedString string

func (s *coercedString) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '0' {
		*s = coercedString(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

// encodeJSON returns the compact form of object, in which every string has its shortest encoding.
func encodeJSON(object any) jsontext.Value {
	data, _ := json.Marshal(object, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return data
}

// decodeJSON leaves destination unchanged if data is empty.
func decodeJSON[T any](data []byte, destination *T) *apiError {
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	err := json.Unmarshal(data, destination)
	if typeErr, isTypeError := errors.AsType[*json.SemanticError](err); isTypeError {
		return newFieldError(http.StatusBadRequest, "INVALID_PARAMETER_SYNTAX", string(typeErr.JSONPointer), "The field has the wrong JSON type.")
	}
	if err != nil {
		return newAPIError(http.StatusBadRequest, "MALFORMED_REQUEST_JSON", "The body is not valid JSON.")
	}
	return nil
}

func newJSONResponse(status int, body any) provider.Response {
	return provider.Response{Status: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: encodeJSON(body)}
}

func formatTime(timestamp time.Time) string { return timestamp.Format(time.RFC3339) }
