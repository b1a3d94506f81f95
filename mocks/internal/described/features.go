package described

import (
	"regexp"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// getKeyFeatures returns the features of a call that moves money and has the given idempotency key.
func (m *mock) getKeyFeatures(key string) (features history.CallFeature) {
	if key != "" && !m.Spec.BlocksDuplicates {
		features |= history.RejectsDuplicates
	}
	if key != "" && m.Spec.SavesErrors {
		features |= history.SavesErrors
	}
	return features
}

// getStatusFeatures returns ReportsStatus if the effect's success response has a status field, and a call can end in another way.
func (m *mock) getStatusFeatures(effect *mockspec.Effect) history.CallFeature {
	vars := m.BuildDefaultVars(nil)
	for _, name := range effect.Route.Path.ListPlaceholders() {
		vars[name] = template.NewString("")
	}
	response, _ := renderUnknownStatus(effect, vars)
	if (effect.Decline != nil || effect.Pending != nil) && strings.Contains(string(response.Body), provider.UnknownStatus) {
		return history.ReportsStatus
	}
	return 0
}

// newQueryParser returns the Parse function of a route that reads entries. mayLag is false for a read by id.
func (m *mock) newQueryParser(mayLag bool) func(*provider.Request) provider.ParsedRequest {
	return func(r *provider.Request) provider.ParsedRequest {
		parsedRequest := m.parseQuery(r)
		if parsedRequest.Call.Features = history.QueriesState; mayLag && !m.Spec.HasConsistentQueries {
			parsedRequest.Call.Features |= history.LagsBehindWrites
		}
		return parsedRequest
	}
}

// A `reply` may spell its success as a constant, such as "resultCode": "Authorised" or "paid": true, instead of ${status}.
var (
	statusFieldPattern = regexp.MustCompile(`(?i)("(?:\w*status|state|outcome|result|(?:status|result|response)_?code)"\s*:\s*)"[^"\\]*"`)
	trueFieldPattern   = regexp.MustCompile(`([^\\]"\s*:\s*)true\b`)
)

// renderUnknownStatus renders the effect's success response with an unknown status, and with no field that asserts a success.
func renderUnknownStatus(effect *mockspec.Effect, vars template.Values) (provider.Response, *provider.Error) {
	vars["status"] = template.NewString(provider.UnknownStatus)
	response, apiErr := renderResponse(effect.Response, vars)
	response.Body = statusFieldPattern.ReplaceAll(response.Body, []byte(`${1}"`+provider.UnknownStatus+`"`))
	response.Body = trueFieldPattern.ReplaceAll(response.Body, []byte(`${1}false`))
	return response, apiErr
}
