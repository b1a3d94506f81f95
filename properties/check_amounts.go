package properties

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
)

// This file is the part of books-agree that compares amounts and currencies with the request.

// The rules of the findings that have an AmountMismatch.
const (
	RuleEffectAmount = "amount"
	RuleRecordAmount = "record-amount"
)

// AmountMismatch holds the figures of a finding about an amount, in minor units. An unknown amount is 0.
type AmountMismatch struct {
	RequestedAmount, ExpectedAmount, ActualAmount int64
	// ActualCurrency is set only if it differs from the expected currency.
	ActualCurrency string
	// Kind is the kind of the ledger entry. It is empty for a record.
	Kind history.EffectKind
}

func (g *orderGroup) addEffectAmountFinding(o *operation, e *effect) {
	mismatch := AmountMismatch{RequestedAmount: o.Amount, ActualAmount: e.Amount, Kind: e.Kind}
	if expectedAmount, isKnown := o.getExpectedAmount(e.Kind); isKnown {
		mismatch.ExpectedAmount = expectedAmount
	}
	expectedCurrency := o.getExpectedCurrency(e.Kind)
	if !money.AreCurrenciesCompatible(expectedCurrency, e.Currency) {
		mismatch.ActualCurrency = e.Currency
	}
	g.addAmountFinding(RuleEffectAmount, o, mismatch, expectedCurrency,
		fmt.Sprintf("its %s is for %s", e.rule.Name, g.formatEffectAmount(e.Amount, e)),
		"No operation on the order requested the amount and currency in the ledger.")
}

// checkRecordAmount checks the amount of the record that o created. A follow-up or an optional outcome may change that amount.
func (g *orderGroup) checkRecordAmount(o *operation) {
	hasFollowUp := g.hasOperation(func(other *operation) bool {
		return other.isFollowUp() && (!o.isFollowUp() || other.Parent == o.resourceID)
	})
	if o.Baseline.RecordCount <= 0 || !o.isApplied() || hasFollowUp || g.hasOptionalOutcome() {
		return
	}
	records := filterItems(g.records, func(r history.Record) bool {
		isOwnRecord := len(g.operations) == 1 || o.Baseline.CreatesResource && r.ID == o.resourceID && g.isUniqueRecordID(r.ID)
		return isOwnRecord && r.Amount != nil && r.State != history.RecordPending && r.State != history.RecordFailed
	})
	// Only one of several records, such as the lines of a journal entry, must have the operation's amount.
	if len(records) == 0 || slices.ContainsFunc(records, func(r history.Record) bool { return o.matchesRecordAmount(*r.Amount) }) {
		return
	}
	recordedAmount := *records[0].Amount
	expectedAmount, _ := money.ApplyRule(o.Baseline.Expectation.Lookup, o.Amount)
	mismatch := AmountMismatch{RequestedAmount: o.Amount, ExpectedAmount: expectedAmount, ActualAmount: max(recordedAmount, -recordedAmount)}
	g.addAmountFinding(RuleRecordAmount, o, mismatch, o.Currency, "its record is for "+g.formatMoney(recordedAmount),
		"The lookup's amount differs from the request's.")
}

func (g *orderGroup) addAmountFinding(rule string, o *operation, mismatch AmountMismatch, expectedCurrency, observation, explanation string) {
	request := cmp.Or(o.Currency, "no amount")
	if o.Amount != 0 {
		request = money.FormatAmount(o.Amount, o.Currency, g.settings.DecimalDigits)
	}
	switch {
	case mismatch.ExpectedAmount != 0 && (mismatch.ExpectedAmount != o.Amount || expectedCurrency != o.Currency):
		request += ", declared as " + money.FormatAmount(mismatch.ExpectedAmount, expectedCurrency, g.settings.DecimalDigits)
	case expectedCurrency != o.Currency:
		request += ", declared in " + expectedCurrency
	}
	g.addFinding(rule, Standing, citeOperations(o), fmt.Sprintf("%s requested %s, but %s", o, request, observation), explanation)
	g.findings[len(g.findings)-1].Mismatch = &mismatch
}

// formatEffectAmount formats minorUnits in the currency of e, which differs from the order's after a conversion.
func (g *orderGroup) formatEffectAmount(minorUnits int64, e *effect) string {
	if e.Currency == "" {
		return g.formatMoney(minorUnits)
	}
	return money.FormatAmount(minorUnits, e.Currency, g.settings.DecimalDigits)
}

// matchesRequestedTotal reports whether recordedAmount is the sum of the amounts that the owners of rule's effects requested.
// A service with a declared fee or conversion may record those amounts instead of the provider's.
func (g *orderGroup) matchesRequestedTotal(rule *EffectRule, recordedAmount int64) bool {
	if !g.hasOperation(func(o *operation) bool { return o.Baseline.Expectation.Provider.ChangesAmount() }) {
		return false
	}
	if g.hasOptionalOutcome() {
		// The provider's figures can't be converted back. checkLateFailures and checkPartialApprovals detect an unchanged amount.
		return true
	}
	var minAmount, maxAmount int64
	for _, e := range g.listEffects(rule, (*effect).isDone) {
		switch {
		case e.owner == nil || e.owner.Amount == 0:
			// The requested amount is unknown, as for a compensation.
			return true
		case !g.isInDoubt(e):
			minAmount += e.owner.Amount
		}
		maxAmount += e.owner.Amount
	}
	return minAmount <= recordedAmount && recordedAmount <= maxAmount
}
