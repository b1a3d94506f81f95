package runner

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/target"
)

// listUncheckedAmounts returns a note for each amount that an operation moves and that the oracle can't compare with its request.
func listUncheckedAmounts(t *target.Target, model executor.ServiceModel) (notes []string) {
	for _, operation := range model.Operations {
		spec, baseline := t.FindOperation(operation.Name), operation.Baseline
		var sampleAmount int64
		if t.HasKnownAmount(spec) && (spec.Kind != history.OperationWrite || spec.Request.HasPlaceholder("amount")) {
			sampleAmount = 1
		}
		addNote := func(isObserved bool, key string, rule history.AmountRule) {
			if rule.IsUnchecked {
				notes = append(notes, fmt.Sprintf("Any %s amount of %s passes: the target sets `expect: {%[1]s: any}`.", key, spec.Name))
			} else if _, isKnown := money.ApplyRule(rule, sampleAmount); isObserved && !isKnown {
				notes = append(notes, fmt.Sprintf("Any %s amount of %s passes, because its request has none. "+
					"Send ${amount}, save `amount` in `order:`, or add `expect: {%[1]s: {equals: N}}`.", key, spec.Name))
			}
		}
		hasAmountEffect := slices.ContainsFunc(baseline.Effects, func(kind history.EffectKind) bool {
			return kind.CollectsMoney() || kind == history.Hold || kind == history.Refund
		})
		addNote(hasAmountEffect, "provider", baseline.Expectation.Provider)
		addNote(false, "lookup", baseline.Expectation.Lookup)
		addNote(baseline.BalanceSign != 0, "balance", baseline.Expectation.Balance)
		if baseline.Expectation.Hold.IsUnchecked && !baseline.Expectation.Provider.IsUnchecked {
			addNote(true, "hold", baseline.Expectation.Hold)
		}
	}
	return notes
}
