package target

import (
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
)

// outcomeDefinition is one value of `outcomes`, with the kinds of effect that can have it.
type outcomeDefinition struct {
	name    string
	outcome history.CallFeature
	kinds   []string
}

var outcomeDefinitions = []outcomeDefinition{
	{"late-failure", history.CanFailLate, []string{"charge", "capture", "refund", "transfer", "payout"}},
	{"dispute", history.CanBeDisputed, []string{"charge", "capture"}},
	{"partial-approval", history.CanBePartiallyApproved, []string{"charge", "hold"}},
}

func listOptionalOutcomeNames() (names []string) {
	for _, definition := range outcomeDefinitions {
		names = append(names, definition.name)
	}
	return names
}

func (l *loader) loadOptionalOutcomes(fields []textField, kind string) (outcomes history.CallFeature) {
	for _, field := range fields {
		index := slices.Index(listOptionalOutcomeNames(), field.getChoice())
		if index < 0 {
			continue // the decoder has reported the invalid value
		}
		definition := outcomeDefinitions[index]
		if !slices.Contains(definition.kinds, kind) {
			l.recordFieldError(field, "outcome %q does not apply to a %s; supported effects: %s", field.getChoice(), kind, strings.Join(definition.kinds, ", "))
		}
		outcomes |= definition.outcome
	}
	return outcomes
}

var idStatusAndAmountBody = buildObjectBody("id", "status", "amount")

// loadSuccessResponse loads a response that reports a call with the given outcomes.
// Only ${amount} reveals a partial approval, so the response must then contain it.
func (l *loader) loadSuccessResponse(spec *replySpec, responseScope scope, outcomes history.CallFeature, position sourcePosition) mockspec.MockResponse {
	if outcomes&history.CanBePartiallyApproved == 0 {
		return l.loadResponse(spec, responseScope, http.StatusOK, idAndStatusBody)
	}
	response := l.loadResponse(spec, responseScope, http.StatusOK, idStatusAndAmountBody)
	hasAmount := func(header template.NamedText) bool { return header.Value.HasPlaceholder("amount") }
	if !response.Body.HasPlaceholder("amount") && !slices.ContainsFunc(response.Headers, hasAmount) {
		l.recordFieldError(position, "outcome \"partial-approval\" needs ${amount} in this `reply`, or the service can't read the approved amount")
	}
	return response
}

// combineOptionalOutcomes returns the outcomes that at least one of effects has.
func combineOptionalOutcomes(effects []mockspec.Effect) (outcomes history.CallFeature) {
	for _, effect := range effects {
		outcomes |= effect.OptionalOutcomes
	}
	return outcomes
}
