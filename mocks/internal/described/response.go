package described

import (
	"cmp"
	"maps"
	"net/http"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// disputedStatus is the value of ${status} for a charge or capture that has been charged back.
const disputedStatus history.EffectState = "disputed"

// getCurrentStatus returns the value of ${status} in an event, a status query or a statement.
func getCurrentStatus(entry *ledger.Entry) history.EffectState {
	if entry.IsDisputed() && !entry.HasKind(history.Hold) {
		return disputedStatus
	}
	return entry.State.Value()
}

// buildEntryVars returns the entry's placeholder values, which override routeVars. The caller must hold the ledger's lock.
func (m *mock) buildEntryVars(entry *ledger.Entry, state history.EffectState, routeVars template.Values) template.Values {
	vars := make(template.Values, 10+len(routeVars))
	maps.Copy(vars, routeVars)
	vars["id"] = template.NewString(m.Ledger.FormatID(entry))
	vars["kind"] = template.NewString(string(entry.Kind.Value()))
	vars["amount"] = m.Spec.Amount.EncodeAmount(entry.Amount)
	vars["refunded"] = m.Spec.Amount.EncodeAmount(entry.GetRunningRefundTotal())
	vars["currency"] = template.NewString(entry.Currency.Value())
	vars["reference"] = template.NewString(entry.Reference)
	vars["recipient"] = template.NewString(entry.Recipient.Value())
	vars["parent"] = template.NewString(m.Ledger.FormatParentID(entry))
	vars["status"] = template.NewString(string(state))
	vars["created"] = template.NewString(m.Ledger.GetCreationTime(entry).Format(time.RFC3339Nano))
	return vars
}

func renderResponse(mockResponse mockspec.MockResponse, vars template.Values) (provider.Response, *provider.Error) {
	contentType, body, err := mockResponse.Body.RenderBody(vars)
	if err != nil {
		return provider.Response{}, newTemplateError(err)
	}
	response := provider.Response{Status: cmp.Or(mockResponse.Status, http.StatusOK), Header: http.Header{}, Body: body}
	if contentType != "" {
		response.Header.Set("Content-Type", contentType)
	}
	for _, header := range mockResponse.Headers {
		value, err := header.Value.RenderString(vars)
		if err != nil {
			return provider.Response{}, newTemplateError(err)
		}
		response.Header.Set(header.Name, value)
	}
	return response, nil
}

// newTemplateError returns a 500, because the call may already have moved money.
func newTemplateError(err error) *provider.Error {
	return provider.NewError(http.StatusInternalServerError, "bad_reply", "The target's `reply` can't be rendered: %v.", err)
}
