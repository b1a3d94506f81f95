package validation

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// Suggestion is a change to the target file.
type Suggestion struct {
	// Key is the key of the target file that it sets, such as lookup.status.
	Key string
	// Reason ends with the location of Lines.
	Reason string
	Lines  []string
}

func newSuggestion(key, reason string, lines ...string) []Suggestion {
	return []Suggestion{{key, reason, lines}}
}

// ListSuggestions returns the changes that the runs give evidence for. database is nil if the target has no SQL store.
func (r *Recorder) ListSuggestions(ctx context.Context, database Database) (suggestions []Suggestion) {
	runs, calls := r.listOperationRuns(), r.setupCalls
	if len(runs) > 0 {
		calls = slices.Concat(calls, runs[0].orderCalls)
	}
	for _, call := range calls {
		suggestions = append(suggestions, suggestSelector(call)...)
	}
	runs = slices.DeleteFunc(runs, func(o operationRun) bool { return !o.isAcknowledged() || o.spec.ExpectsRefusal })
	for _, operation := range runs {
		suggestions = slices.Concat(suggestions, r.suggestID(operation), r.suggestAmount(operation))
	}
	if i := slices.IndexFunc(runs, func(o operationRun) bool { return o.spec.Kind != history.OperationWrite }); i >= 0 {
		tables := searchTables(ctx, database, runs[i])
		if r.target.Lookup == nil {
			suggestions = append(suggestions, r.suggestLookup(ctx, runs[i:], tables)...)
		} else {
			suggestions = append(suggestions, r.suggestRecordPaths(runs[i:])...)
		}
		suggestions = append(suggestions, r.suggestSideEffects(tables)...)
	}
	return suggestions
}

// PrintSuggestions writes each suggestion with its lines.
func (r *Recorder) PrintSuggestions(w io.Writer, suggestions []Suggestion) {
	p := printer{w, r.target}
	for _, suggestion := range suggestions {
		p.printLine("")
		p.printLine("%s", suggestion.Reason)
		for _, line := range suggestion.Lines {
			p.printLine("    %s", line)
		}
	}
}

// suggestSelector returns the most likely location of a value that a call has failed to save.
func suggestSelector(call client.Call) []Suggestion {
	missingValue := call.MissingValue
	if missingValue == nil {
		return nil
	}
	matches := selector.ListMatches(call.GetSelectorInput())
	findMatch := func(isMatch func(selector.Match) bool) string {
		if i := slices.IndexFunc(matches, isMatch); i >= 0 {
			return matches[i].Selector.FormatEntry(missingValue.Name)
		}
		return ""
	}
	findName := func(name string) string {
		return findMatch(func(m selector.Match) bool {
			return name != "" && yamlfile.NormalizeName(m.Name) == yamlfile.NormalizeName(name)
		})
	}
	document, path := call.Response.Doc, missingValue.Path.String()
	likelyPath := document.InferPath("id", "number", "reference", "code").String()
	if amounts := infer.ListAmounts(infer.ListDocumentFields(document), infer.GetValue); missingValue.Name == "amount" {
		if likelyPath = ""; len(amounts) > 0 {
			likelyPath = amounts[0].Path
		}
	}
	entry := cmp.Or(findName(cmp.Or(missingValue.Key, path[strings.LastIndex(path, ".")+1:])), findName(missingValue.Name),
		findMatch(func(m selector.Match) bool { return infer.IsCSRFName(missingValue.Name) && infer.IsCSRFName(m.Name) }),
		findMatch(func(m selector.Match) bool { return !infer.IsCSRFName(missingValue.Name) && m.Path == likelyPath }))
	if entry == "" {
		return nil
	}
	return newSuggestion(call.Section, fmt.Sprintf("The response has no %s, but a similar value. In the `%s` call %s:", missingValue.Selector, call.Section, call.Request.Route),
		"save: {"+entry+"}")
}

func (r *Recorder) suggestID(o operationRun) []Suggestion {
	document := o.Traces[o.index].FirstResponse.Doc
	_, hasID := o.spec.ID.SelectString(document)
	if _, path := o.findID(); o.spec.HasExplicitID && !hasID && !path.IsZero() {
		return newSuggestion("id", fmt.Sprintf("The response has no %s, but another id. In `operations.%s`:", o.spec.ID, o.spec.Name), "id: "+path.String())
	}
	// An id with an unusual name is the value that a record has as its id.
	if id, _ := o.findID(); id == "" {
		for _, field := range infer.ListDocumentFields(document) {
			if slices.ContainsFunc(o.getLastLookup().Records, func(record history.Record) bool { return record.ID != "" && record.ID == field.Value }) {
				return newSuggestion("id", fmt.Sprintf("No id is known, so a retry that returns another payment goes undetected. In `operations.%s`:", o.spec.Name), "id: "+field.Path)
			}
		}
	}
	return nil
}

// findAmountField returns the field that holds minorUnits in the given format, preferring one with the name of an amount, or nil.
func findAmountField(fields []*infer.Field, minorUnits int64, format money.AmountFormat) *infer.Field {
	for _, field := range slices.Concat(infer.ListAmounts(fields, infer.GetValue), fields) {
		if amount, err := format.ParseAmount(field.Value); err == nil && amount == minorUnits && amount != 0 {
			return field
		}
	}
	return nil
}

// suggestAmount finds the amount of the operation's ledger entry in its request or its order, if the target has another or none.
func (r *Recorder) suggestAmount(o operationRun) []Suggestion {
	effects, trace := o.listEffects(), o.Traces[o.index]
	i := slices.IndexFunc(effects, func(e history.Effect) bool { return e.Kind.CollectsMoney() || e.Kind == history.Hold })
	if i < 0 || o.spec.ParentName != "" || o.spec.Expectation.Provider.ChangesAmount() || effects[i].Amount == o.History.Operations[o.index].Amount {
		return nil
	}
	amount := effects[i].Amount
	reason := fmt.Sprintf("The %s is for %s, which is ", effects[i].Kind, money.FormatAmount(amount, effects[i].Currency, r.target.Amount.DecimalDigits))
	requestFields := infer.ListDocumentFields(template.ParseDocument(trace.Wire.Header.Get("Content-Type"), trace.Wire.Body))
	for _, format := range []money.AmountFormat{r.target.Amount, {DecimalDigits: 2}} {
		var suggestions []Suggestion
		for _, call := range o.orderCalls {
			if field := findAmountField(infer.ListDocumentFields(call.Response.Doc), amount, format); field != nil {
				suggestions = newSuggestion("amount", fmt.Sprintf("%sa value of the order. In the `order` call %s:", reason, call.Request.Route),
					"save: {amount: "+yamlfile.FormatFlowScalar(field.Path)+"}")
			}
		}
		if field := findAmountField(requestFields, amount, format); suggestions == nil && field != nil && !o.spec.Request.HasPlaceholder("amount") {
			suggestions = newSuggestion("amount", fmt.Sprintf("%sa constant of the request, so no amount is compared. In `operations.%s`, at %s:", reason, o.spec.Name, field.Path),
				field.Name+`: "${amount}"`)
		}
		if suggestions != nil && format.DecimalDigits != r.target.Amount.DecimalDigits {
			return append(suggestions, newSuggestion("amount", "That value is not in minor units. At the top level:", "amount: {decimal: 2}")...)
		} else if suggestions != nil {
			return suggestions
		}
	}
	return nil
}
