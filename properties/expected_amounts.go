package properties

import (
	"cmp"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
)

// This file derives the amounts that applying an operation must produce, from its request and the target's declarations.

// getExpectedAmount returns the amount of the operation's ledger entry of kind.
func (o *operation) getExpectedAmount(kind history.EffectKind) (amount int64, isKnown bool) {
	return money.ApplyRule(o.Baseline.Expectation.GetEffectRule(kind), o.Amount)
}

func (o *operation) getExpectedCurrency(kind history.EffectKind) string {
	return cmp.Or(o.Baseline.Expectation.GetEffectRule(kind).Currency, o.Currency)
}

// matchesAmount reports whether e has the amount and the currency that the operation requires.
func (o *operation) matchesAmount(e *effect) bool {
	expectedAmount, isKnown := o.getExpectedAmount(e.Kind)
	// A call that acts on another entry may omit its amount, which the mock can't derive if it doesn't find that entry.
	isOmitted := e.Amount == 0 && e.Kind != history.Charge && e.Kind != history.Hold
	return (!isKnown || isOmitted || e.Amount == expectedAmount || o.paysShare(e) && e.Amount < expectedAmount || o.isLimitedToApprovedAmount(e)) && money.AreCurrenciesCompatible(o.getExpectedCurrency(e.Kind), e.Currency)
}

// matchesRecordAmount reports whether the record of the operation may have recordedAmount. Unless the target declares that amount,
// a service may record the amount of the request, of the provider call or of the balance change. A debit may be negative.
func (o *operation) matchesRecordAmount(recordedAmount int64) bool {
	expectation := o.Baseline.Expectation
	rules := []history.AmountRule{expectation.Lookup}
	if !expectation.Lookup.ChangesAmount() {
		rules = append(rules, expectation.Provider, expectation.Balance)
	}
	return countMatches(rules, func(rule history.AmountRule) bool {
		expectedAmount, isKnown := money.ApplyRule(rule, o.Amount)
		return !isKnown || expectedAmount == recordedAmount || expectedAmount == -recordedAmount
	}) > 0
}

// getRefundableAmount returns the smallest sum of the ledger's refunds that may be a full refund of the operation.
// A service may keep a surcharge.
func (o *operation) getRefundableAmount() int64 {
	chargedAmount, _ := o.getExpectedAmount(history.Charge)
	return min(o.Amount, chargedAmount)
}
