package runner

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
)

// hintInput holds a target, and the operations that the check sends.
type hintInput struct {
	*target.Target
	selectedOperations []*target.Operation
	runsProcesses      bool
}

// buildEnableHints maps each property that lacks a prerequisite to the change that adds it. No hint names a key that the file has.
func buildEnableHints(input hintInput) map[string]string {
	hints := map[string]string{}
	// The first missing prerequisite of a property is its hint.
	addHintIf := func(isMissing bool, property, hint string) {
		if isMissing && hints[property] == "" && hint != "" {
			hints[property] = hint
		}
	}
	requireOperation := func(property, description string, isSuitable func(*target.Operation) bool) {
		addHintIf(!slices.ContainsFunc(input.selectedOperations, isSuitable), property, input.describeMissingOperation(description, isSuitable))
	}
	hasProvider, lacksStatus := len(input.Providers) > 0, input.Lookup == nil || input.Lookup.Status == nil
	isUnobserved := !hasProvider && input.Lookup == nil && len(input.Balances) == 0

	requireOperation(properties.NoDoubleCapture, "a `pay` or `capture` operation without `periods:`", isSingleCharge)
	requireOperation(properties.NoDoubleEffect, "an `authorize`, a `refund` or a plain write", func(o *target.Operation) bool { return !isSingleCharge(o) && !o.ExpectsRefusal })
	for _, property := range []string{properties.NoDoubleCapture, properties.NoDoubleEffect, properties.BooksAgree} {
		addHintIf(isUnobserved, property, "only the responses are observed; add `provider:`, `lookup:` or `balance:`")
	}
	for _, property := range []string{properties.MismatchRejected, properties.DistinctKeys} {
		addHintIf(input.Key.IsDisabled, property, "the requests have no key; set `key:` to the header or field that has one")
	}
	addHintIf(!slices.ContainsFunc(input.selectedOperations, func(o *target.Operation) bool {
		return len(o.ListChangeableFields()) > 0 || o.Request.HasPlaceholder("amount")
	}),
		properties.MismatchRejected, "no request has a field that can change; send one, such as ${amount}")
	addHintIf(!slices.ContainsFunc(input.selectedOperations, func(o *target.Operation) bool { return o.HasExplicitID }),
		properties.DistinctKeys, "no response has a new id at $.id; set an operation's `id:` to the field that has one")
	if lacksStatus {
		requireOperation(properties.WithinLimits, "a `refund` or `capture` operation", func(o *target.Operation) bool {
			return o.Kind == history.OperationRefund || o.Kind == history.OperationCapture
		})
	}
	addHintIf(!hasProvider, properties.PoliteRetries, "no provider call is observed; add `provider:`")
	if input.Contract.MaxCallCount == 0 {
		addHintIf(slices.ContainsFunc(input.Providers, func(p mockspec.Provider) bool { return p.Preset != "" || !p.DeduplicationKey.IsDisabled }),
			properties.PoliteRetries, "no provider call has a key; add `contract.max-calls:` to limit the calls")
		addHintIf(true, properties.PoliteRetries, "add `deduplicates:` to the provider if it has keys, or else `contract.max-calls:`")
	}
	addHintIf(!input.HasPlaceholder("card") && !input.HasPlaceholder("cvv"), properties.NoSecretsLogged, "no request has card data; send ${card} or ${cvv} in one")
	addHintIf(!input.runsProcesses, properties.NoSecretsLogged, "the service's output isn't observed; start the service with `service.run:`")
	return hints
}

func isSingleCharge(o *target.Operation) bool {
	return (o.Kind == history.OperationPay || o.Kind == history.OperationCapture) && o.PeriodCount <= 1 && !o.ExpectsRefusal
}

// describeMissingOperation returns the hint for a check that sends no operation that satisfies isSuitable.
func (input hintInput) describeMissingOperation(description string, isSuitable func(*target.Operation) bool) string {
	var excludedNames []string
	for i, operation := range input.Operations {
		if isSuitable(&input.Operations[i]) {
			excludedNames = append(excludedNames, operation.Name)
		}
	}
	if len(excludedNames) > 0 {
		return "`--only` excludes each operation that tests it; include " + strings.Join(excludedNames, " or ")
	}
	return "no operation tests it; add " + description + " to `operations:`"
}
