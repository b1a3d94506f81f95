package validation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/infer"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// getAmount returns the amount that the operation's record should have, or 0 if it is unknown.
func (o operationRun) getAmount() int64 {
	if effects := o.listEffects(); o.History.Operations[o.index].Amount == 0 && len(effects) > 0 {
		return effects[0].Amount
	}
	return o.History.Operations[o.index].Amount
}

// addStatuses lists the statuses that the records have after each operation of runs, and after a decline.
func (r *Recorder) addStatuses(section *infer.StatusSection, runs []operationRun, listStatuses func(*run) []string) {
	for _, operation := range runs {
		for _, status := range listStatuses(operation.run) {
			state := infer.GuessState(status)
			switch kind := operation.spec.Kind; {
			case kind == history.OperationWrite, state == history.RecordPending:
				continue
			case kind == history.OperationAuthorize:
				state = history.RecordHeld
			case kind == history.OperationVoid:
				state = history.RecordVoided
			}
			section.AddValue(state, status)
		}
	}
	for _, declinedRun := range r.runs {
		if !declinedRun.hasOnlyFailedEffects() {
			continue
		}
		for _, status := range listStatuses(declinedRun) {
			// Any other status may be that of a payment which is yet to be updated, or which a defect has marked as paid.
			if state := infer.GuessState(status); state == history.RecordFailed {
				section.AddValue(state, status)
			}
		}
	}
}

// suggestLookup returns a lookup for a target that has none. runs starts with the first payment.
func (r *Recorder) suggestLookup(ctx context.Context, runs []operationRun, tables []table) []Suggestion {
	const reason = "No lookup, so a duplicate or wrong record goes undetected. "
	payment := runs[0]
	if len(tables) == 0 {
		route, _, _ := strings.Cut(payment.spec.Request.Route.Path.String(), "?")
		lines := []string{"lookup:", "  request: GET " + route + "?reference=${ref}"}
		if orderRoute, _, hasReference := strings.Cut(route, "${ref}"); hasReference {
			lines[1] = "  request: GET " + orderRoute + "${ref}"
		}
		return newSuggestion("lookup", reason+"Add the request that returns an order's payments; this route is a guess. The next run finds the records in its response:", lines...)
	}
	paymentTable := tables[0]
	record := paymentTable.records[0]
	var columns []string
	addColumn := func(field *infer.Field, alias string) {
		if field != nil && field.Name == alias {
			columns = append(columns, alias)
		} else if field != nil {
			columns = append(columns, paymentTable.quoteName(field.Name)+" AS "+alias)
		}
	}
	statusField := findField(record, record.InferPath(infer.StatusNames...))
	addColumn(findField(record, record.InferPath("id")), "id")
	addColumn(statusField, "status")
	addColumn(findAmountField(infer.ListDocumentFields(record), payment.getAmount(), r.target.Amount), "amount")
	lines := []string{"lookup:", "  sql: " + formatBlockScalar(paymentTable.formatQuery(cmp.Or(strings.Join(columns, ", "), "*")))}
	section := infer.StatusSection{Path: "$.status"}
	if statusField != nil {
		r.addStatuses(&section, runs, func(orderRun *run) []string {
			return selectStrings(record.InferPath(infer.StatusNames...), paymentTable.queryRecords(ctx, orderRun))
		})
	}
	if len(section.ValuesByState) > 0 {
		lines = append(lines, "  status: "+section.String())
	}
	return newSuggestion("lookup", fmt.Sprintf("%sThe table %s has the order's %s. At the top level:", reason, paymentTable.name, paymentTable.placeholder), lines...)
}

// formatBlockScalar quotes a query only if YAML would misread it.
func formatBlockScalar(text string) string {
	if strings.Contains(text, ": ") || strings.Contains(text, " #") {
		return yamlfile.FormatFlowScalar(text)
	}
	return text
}

func findField(record template.Document, path template.Path) *infer.Field {
	fields := infer.ListDocumentFields(record)
	if i := slices.IndexFunc(fields, func(f *infer.Field) bool { return f.Path == path.String() }); i >= 0 {
		return fields[i]
	}
	return nil
}

func selectStrings(path template.Path, records []template.Document) (values []string) {
	for _, record := range records {
		if value, isFound := path.SelectString(record); isFound {
			values = append(values, value)
		}
	}
	return values
}

// suggestRecordPaths returns the keys of the target's lookup that are missing or select nothing. runs starts with the first payment.
func (r *Recorder) suggestRecordPaths(runs []operationRun) (suggestions []Suggestion) {
	payment, lookup := runs[0], r.target.Lookup
	addLine := func(key, value, reason string) {
		suggestions = append(suggestions, newSuggestion("lookup."+key, reason+" In `lookup`:", key+": "+value)...)
	}
	id, _ := payment.findID()
	items := payment.Lookup.Items
	// The default `items` selects the members of an object, none of which is a record.
	if !slices.ContainsFunc(items, func(item template.Document) bool { return item.ListMembers() != nil }) {
		if path, _ := infer.FindItemsPath(payment.Lookup.Document, id); path != "" && path != lookup.Items.String() {
			addLine("items", path, fmt.Sprintf("%s selects no record in the response to %s.", lookup.Items, lookup.Describe()))
			return suggestions
		}
	}
	if len(items) == 0 {
		return nil
	}
	record := items[len(items)-1]
	if path := record.InferPath("id"); len(selectStrings(lookup.ID, items)) == 0 && !path.IsZero() {
		addLine("id", path.String(), fmt.Sprintf("The records have no %s.", lookup.ID))
	}
	if section, reason := r.findMissingStatuses(runs, record); reason != "" {
		addLine("status", section.String(), reason)
	}
	field := findAmountField(infer.ListDocumentFields(record), payment.getAmount(), r.target.Amount)
	if len(selectStrings(lookup.Amount, items)) == 0 && field != nil {
		addLine("amount", field.Path, "No amount is read from the records, so a wrong one goes undetected.")
	}
	for _, operation := range runs {
		for _, total := range []struct {
			kind history.OperationKind
			key  string
			path template.Path
		}{{history.OperationCapture, "captured", lookup.CapturedAmount}, {history.OperationRefund, "refunded", lookup.RefundedAmount}} {
			if operation.spec.Kind != total.kind || len(operation.Lookup.Items) == 0 || len(selectStrings(total.path, operation.Lookup.Items)) > 0 {
				continue
			}
			fields := infer.FilterFields(infer.ListDocumentFields(operation.Lookup.Items[0]), func(f *infer.Field) bool { return template.ContainsAnyWord(f.Name, string(total.kind)) })
			isSuggested := slices.ContainsFunc(suggestions, func(s Suggestion) bool { return s.Key == "lookup."+total.key })
			if field := findAmountField(fields, operation.getAmount(), r.target.Amount); field != nil && !isSuggested {
				addLine(total.key, field.Path, fmt.Sprintf("No %s total is read from the records, so a wrong one goes undetected.", total.key))
			}
		}
	}
	return suggestions
}

// findMissingStatuses returns the lookup's status mapping, extended by the values of the runs. reason is empty if it has no new value or path.
func (r *Recorder) findMissingStatuses(runs []operationRun, record template.Document) (section infer.StatusSection, reason string) {
	mapping := cmp.Or(r.target.Lookup.Status, &target.StatusMapping{})
	path := mapping.Path
	if _, hasStatus := path.SelectString(record); !hasStatus {
		path = record.InferPath(infer.StatusNames...)
	}
	section.Path = path.String()
	for _, value := range slices.Concat(mapping.DoneValues, mapping.HeldValues, mapping.VoidedValues, mapping.FailedValues, mapping.ParkedValues) {
		section.AddValue(executor.GetRecordState(mapping, value), value)
	}
	declaredSection := section.String()
	r.addStatuses(&section, runs, func(orderRun *run) []string { return selectStrings(path, orderRun.Lookup.Items) })
	switch {
	case path.IsZero(), len(section.ValuesByState) == 0:
	case r.target.Lookup.Status == nil:
		reason = "No status is read from the records, so a payment that is recorded as failed goes undetected."
	case path.String() != mapping.Path.String():
		reason = fmt.Sprintf("The records have no %s.", mapping.Path)
	case section.String() != declaredSection:
		reason = "A record ends in a status that the target doesn't list, and so counts as pending."
	}
	return section, reason
}
