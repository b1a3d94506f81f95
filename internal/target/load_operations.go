package target

import (
	"cmp"
	"slices"

	"github.com/agext/levenshtein"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
)

func (l *loader) loadOperations(entries []entry[operationSpec], fieldScope scope) {
	t := l.target
	var lookupStatus *StatusMapping
	if t.Lookup != nil {
		lookupStatus = t.Lookup.Status
	}
	for _, operationEntry := range entries {
		spec := operationEntry.Value
		operation := Operation{
			Name:           l.loadName(operationEntry.Name),
			Kind:           l.loadKind(operationEntry),
			ParentName:     spec.ParentName.String(),
			KeyedRequest:   idempotency.KeyedRequest{Request: l.loadOperationRequest(spec, fieldScope), Key: l.loadKey(spec.Key, t.Key)},
			ID:             l.loadPath(spec.ID, "$.id"),
			HasExplicitID:  spec.ID.isSet(),
			KeepsParentID:  l.loadBool(spec.KeepsParentID, false),
			Success:        l.loadMatchers(spec.Success, nil),
			Failure:        l.loadMatchers(spec.Failure, nil),
			Status:         l.loadStatus(spec.Status, lookupStatus),
			ExpectsRefusal: l.loadBool(spec.ExpectsRefusal, false),
			PeriodCount:    l.loadInteger(spec.PeriodCount, 1, 1, 1000),
			Expectation:    l.loadExpectation(spec.Expectation, l.defaultExpectation),
		}
		operation.IsWriteByDefault = operation.Kind == history.OperationWrite && !spec.Kind.isSet() && operationEntry.Name.getChoice() != string(operation.Kind)
		if returnSpec := spec.ReturnRequest; returnSpec != nil {
			operation.ReturnRequest = new(l.loadRequest(returnSpec.requestSpec, fieldScope.withNames("checkout", "checkout.result")))
			if !slices.ContainsFunc(t.Providers, func(p mockspec.Provider) bool { return p.Preset != "" }) {
				l.recordFieldError(returnSpec, "requires a provider with a `preset`, whose customer pays")
			}
		}
		operation.BillingPeriod = l.loadBillingPeriod(spec.BillingPeriod)
		l.checkKey(operation, operationEntry)
		t.Operations = append(t.Operations, operation)
	}
	l.operationsByName = map[string]*Operation{}
	firstByKind := map[history.OperationKind]string{}
	for i, operation := range t.Operations {
		if l.operationsByName[operation.Name] = &t.Operations[i]; !operation.ExpectsRefusal && firstByKind[operation.Kind] == "" {
			firstByKind[operation.Kind] = operation.Name
		}
	}
	for i, operationEntry := range entries {
		l.resolveParent(&t.Operations[i], operationEntry, firstByKind)
		if t.Operations[i].KeepsParentID && t.Operations[i].ParentName == "" {
			l.recordFieldError(operationEntry.Value.KeepsParentID, "%q has no parent operation whose id it could keep; set `after`", t.Operations[i].Name)
		}
	}
	l.checkAfterCycles(entries)
}

func (l *loader) checkAfterCycles(entries []entry[operationSpec]) {
	// traversalByOperation holds the 1-based index of the first traversal that visited each operation. Later traversals stop at a visited operation.
	traversalByOperation := map[*Operation]int{}
	for i, operation := range l.target.Operations {
		ancestor := l.operationsByName[operation.Name]
		for ; ancestor != nil && traversalByOperation[ancestor] == 0; ancestor = l.operationsByName[ancestor.ParentName] {
			traversalByOperation[ancestor] = i + 1
		}
		if ancestor != nil && traversalByOperation[ancestor] == i+1 {
			l.recordFieldError(entries[i].Name, "the `after` references from %q form a cycle; expected an operation without `after` that creates the order", operation.Name)
		}
	}
}

// loadKind returns the operation's kind. It rejects a misspelling such as "refnud", which would default to a write and skip the payment properties.
func (l *loader) loadKind(operationEntry entry[operationSpec]) history.OperationKind {
	name := operationEntry.Name.getChoice()
	if explicitKind := operationEntry.Value.Kind.getChoice(); explicitKind != "" || slices.Contains(choicesByTag["kinds"], name) {
		return history.OperationKind(cmp.Or(explicitKind, name))
	}
	for _, kind := range []history.OperationKind{history.OperationPay, history.OperationAuthorize, history.OperationCapture, history.OperationVoid, history.OperationRefund} {
		if levenshtein.Distance(name, string(kind), nil) <= 1+len(kind)/6 {
			l.recordFieldError(operationEntry.Name, "%q resembles an operation kind; did you mean %q? To keep the name, add `as: %s`, or `as: write` if it moves no money", name, kind, kind)
		}
	}
	return history.OperationWrite
}

func (l *loader) checkKey(operation Operation, operationEntry entry[operationSpec]) {
	if operation.Key.IsDisabled && operation.Request.HasPlaceholder("key") {
		l.recordFieldError(operationEntry.Name, "%q uses ${key}, but has `key: none`", operation.Name)
	}
	if err := operation.ValidateKeyField(); err != nil {
		l.recordFieldError(sourcePosition{operationEntry.Name.node, operationEntry.Value.path}, "%v", err)
	}
}

var parentKinds = map[history.OperationKind][]history.OperationKind{
	history.OperationCapture: {history.OperationAuthorize},
	history.OperationVoid:    {history.OperationAuthorize},
	history.OperationRefund:  {history.OperationPay, history.OperationCapture},
}

// resolveParent sets the operation's default parent from firstByKind, the first operation of each kind that is expected to succeed.
func (l *loader) resolveParent(operation *Operation, operationEntry entry[operationSpec], firstByKind map[history.OperationKind]string) {
	if afterField := operationEntry.Value.ParentName; afterField.isSet() {
		l.checkOperationExists(afterField)
		if parent := l.operationsByName[operation.ParentName]; parent != nil && parent.ExpectsRefusal {
			l.recordFieldError(afterField, "expected an operation that returns an id, got %q, which has `refused: true`", operation.ParentName)
		}
		return
	}
	for _, kind := range parentKinds[operation.Kind] {
		if operation.ParentName = firstByKind[kind]; operation.ParentName != "" {
			return
		}
	}
	if kinds := parentKinds[operation.Kind]; kinds != nil {
		l.recordFieldError(operationEntry.Name, "%q has no parent operation; add `%s`, or set `after`", operation.Name, kinds[0])
	} else if operation.Request.HasPlaceholder("id") {
		l.recordFieldError(operationEntry.Name, "%q uses ${id}; set `after` to the operation that returns that id", operation.Name)
	}
}

// loadStatus returns the status mapping of spec, with the status values of inheritedMapping if spec has only a path.
func (l *loader) loadStatus(spec *statusSpec, inheritedMapping *StatusMapping) *StatusMapping {
	if spec == nil {
		return inheritedMapping
	}
	var mappedValues []string
	loadValues := func(fields []textField) (values []string) {
		for _, field := range fields {
			value := l.loadPlainText(field)
			if slices.Contains(mappedValues, value) {
				l.recordFieldError(field, "duplicate status value %q", value)
			}
			mappedValues, values = append(mappedValues, value), append(values, value)
		}
		return values
	}
	mapping := StatusMapping{
		DoneValues: loadValues(spec.DoneValues), FailedValues: loadValues(spec.FailedValues), ParkedValues: loadValues(spec.ParkedValues),
		HeldValues: loadValues(spec.HeldValues), VoidedValues: loadValues(spec.VoidedValues),
	}
	if len(mappedValues) == 0 && inheritedMapping != nil {
		mapping = *inheritedMapping
	} else if len(mapping.DoneValues)+len(mapping.HeldValues)+len(mapping.VoidedValues) == 0 && (inheritedMapping == nil || len(mappedValues) == 0) {
		l.recordFieldError(spec, "expected the status values that mean success, as in {path: $.status, done: [succeeded]}; without them, every status is pending")
	}
	mapping.Path = l.loadPath(spec.Path, "$.status")
	return &mapping
}

func (l *loader) loadLookup(spec *lookupSpec, fieldScope scope) *Lookup {
	if spec == nil {
		return nil
	}
	// A query names its columns, so those with the usual names need no path.
	loadAmountPath := func(field pathField, columnName string) template.Path {
		if spec.SQL.isSet() && template.ContainsAnyWord(spec.SQL.String(), columnName) {
			return l.loadPath(field, "$."+columnName)
		}
		return l.loadPath(field, "")
	}
	lookup := &Lookup{
		Query:          l.loadOrderQuery(spec.sourcePosition, spec.querySpec, fieldScope),
		SavedValues:    l.loadSavedValues(spec.SavedValues, fieldScope),
		ID:             l.loadPath(spec.ID, "$.id"),
		Status:         l.loadStatus(spec.Status, nil),
		Amount:         loadAmountPath(spec.Amount, "amount"),
		CapturedAmount: loadAmountPath(spec.CapturedAmount, "captured"),
		RefundedAmount: loadAmountPath(spec.RefundedAmount, "refunded"),
		NextCursor:     l.loadPath(spec.NextCursor, ""),
	}
	if lookup.HasPlaceholder("next") == lookup.NextCursor.IsZero() {
		l.recordFieldError(cmp.Or(spec.Request, spec.SQL), "pagination requires both `next` (the cursor's path) and ${next} in the request")
	}
	for _, saveEntry := range spec.SavedValues {
		if fieldScope.allowsName(saveEntry.Name.String()) {
			l.recordFieldError(saveEntry.Name, "${%s} already has a value; use another name", saveEntry.Name.String())
		}
	}
	return lookup
}
