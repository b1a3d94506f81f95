package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
)

// checkConsistency checks books-agree: the accurate-responses and consistent-state requirements.
func checkConsistency(g *orderGroup) (isTested bool) {
	for _, o := range g.operations {
		g.checkOutcomeAgainstLedger(o)
		g.checkRecordAmount(o)
		g.checkPayout(o)
	}
	g.checkUnrequestedEffects()
	g.checkUnpaidPosting()
	g.checkSideEffectCauses()
	if g.hasCountableRecords() && !g.hasParkedRecord() {
		g.checkRecordsAgainstOutcomes()
		if g.settings.HasLedger {
			g.checkLateFailures()
			g.checkPartialApprovals()
			g.checkFailedRecordsAgainstLedger()
			g.checkCompletedRecordsAgainstLedger()
			g.checkRecordedAmounts()
		} else {
			g.checkRecordedTotals()
		}
	}
	if g.balance.isContradictory() && g.balance.duplicatedOperation == nil && g.balance.repeatedDispute == nil {
		explanation := "No subset of the operations with an unknown outcome adds up to that change."
		if slices.ContainsFunc(g.allOperations, (*operation).isReducedByProvider) {
			explanation = "An effect failed after its success or was approved in part, and the balance must reflect that exactly once."
		}
		g.addFinding(RuleBalance, Standing, citeOperations(g.allOperations...),
			fmt.Sprintf("the balance moved by %s, which the responses don't explain", g.formatMoney(g.balance.observedChange)), explanation)
	}
	return g.settings.HasLedger || g.settings.HasLookup || g.balance.isComparable
}

// guaranteesEffects reports whether the operation's effects must already exist. Otherwise checkProgress checks the effects.
func (o *operation) guaranteesEffects() bool {
	return o.hasSucceeded() && !o.Baseline.IsAsync && !o.group.hasPendingEffect()
}

func (g *orderGroup) checkOutcomeAgainstLedger(o *operation) {
	if o.missingEffect != nil && o.guaranteesEffects() {
		g.addFinding("success-without-money", Standing, evidence{operations: []*operation{o}, effects: g.ledger},
			fmt.Sprintf("%s got a %d, but %s", o, o.firstSuccess.Status, g.describeMissingEffect(o.missingEffect)),
			fmt.Sprintf("The response reported success, and the ledger holds no %s for it.", o.missingEffect.Name))
	}
	for _, e := range o.effects {
		switch {
		case o.isRefused() && e.isOpenReservation():
			g.addFinding("hold-left", Standing, citeOperations(o),
				fmt.Sprintf("%s was refused, but a %s of %s stays on the card", o, e.rule.Name, g.formatMoney(e.Amount)),
				fmt.Sprintf("The client's last response was %d, and the %s was neither captured nor released.", o.lastResponse.Status, e.rule.Name))
		case o.isRefused() && e.rule.RequiresRequest:
			g.addFinding("refusal-moved-money", Standing, citeOperations(o),
				fmt.Sprintf("%s was refused, but a %s of %s succeeded", o, e.rule.Name, g.formatMoney(e.Amount)),
				fmt.Sprintf("The client's last response was %d, and the ledger holds the %s.", o.lastResponse.Status, e.rule.Name))
		case e.rule.comparesAmount() && !o.matchesAmount(e):
			g.addEffectAmountFinding(o, e)
		}
	}
	// With a second payment, an open hold may belong to the payment that wasn't voided.
	if o.Kind == history.OperationVoid && o.hasSucceeded() && g.countPossiblePayments() == 1 && g.hasEffect(holdRule, (*effect).isOpenReservation) {
		openHolds := g.listEffects(holdRule, (*effect).isOpenReservation)
		g.addFinding("hold-left", Standing, evidence{operations: []*operation{o}, effects: openHolds},
			fmt.Sprintf("%s was voided, but a hold of %s stays on the card", g, g.formatMoney(sumAmounts(openHolds))),
			"The void succeeded, and the ledger has a hold that was neither captured nor released.")
	}
}

func (g *orderGroup) countPossiblePayments() int {
	return countMatches(g.operations, func(o *operation) bool { return o.startsPayment() && o.mayBeApplied() })
}

func (g *orderGroup) checkUnrequestedEffects() {
	for _, rule := range effectRules {
		for _, e := range g.listEffects(rule, func(e *effect) bool { return rule.RequiresRequest && e.isUnattributed() }) {
			g.addFinding("unasked", Standing, evidence{operations: g.operations, effects: []*effect{e}},
				fmt.Sprintf("%s has a %s of %s that no operation requested", g, rule.Name, g.formatMoney(e.Amount)),
				fmt.Sprintf("No operation on the order produces a %s.", rule.Name))
		}
	}
}

// checkUnpaidPosting checks that a payment that failed after its posting has reversed the posting.
func (g *orderGroup) checkUnpaidPosting() {
	hasFailed := len(g.records) > 0 && g.countRecords(history.RecordFailed, history.RecordVoided) == len(g.records) ||
		!g.settings.HasLookup && g.countPossiblePayments() == 0
	isInRegistry := func(e *effect) bool { return e.isActive() && !e.IsProviderPosting }
	if hasFailed && g.hasEffect(postingRule, isInRegistry) && !g.hasEffect(chargeRule, (*effect).isDone) {
		g.addFinding("posting-unpaid", Standing, g.citeGroupEvidence(),
			fmt.Sprintf("%s is posted in the registry, but was never charged", g),
			"The order has ended as failed or voided, and the registry holds a confirmed posting for it.")
	}
}

// checkOrphanEffects reports the effects that belong to no known order, and therefore to no group.
func (index *historyIndex) checkOrphanEffects() {
	for i, e := range index.history.Effects {
		if e.Order == history.Unattributed && e.State == history.EffectDone {
			index.findings = append(index.findings, Finding{
				Property: BooksAgree, Rule: "untied", Firmness: Indeterminate, Effects: []int{i},
				Summary: fmt.Sprintf("a %s of %s can't be attributed to any order", e.Kind, money.FormatAmount(e.Amount, e.Currency, index.history.Settings.DecimalDigits)),
				Why:     "The call contains no known reference, id or amount. Send the order's reference in each provider call.",
			})
		}
	}
}
