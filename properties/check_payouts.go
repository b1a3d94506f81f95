package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// This file checks outgoing money. An operation may pay several recipients, and its request states only their sum.

// hasSameRecipient reports whether e and other are the same movement to one recipient.
func (e *effect) hasSameRecipient(other *effect) bool {
	return e.Kind == other.Kind && e.Recipient == other.Recipient && (e.rule.Compensates == nil || e.Parent == other.Parent)
}

// paysShare reports whether e may be for a part of the operation's amount.
func (o *operation) paysShare(e *effect) bool {
	return e.rule.IsPerRecipient && (!o.Kind.SendsMoney() || o.Baseline.RecipientCount > 1)
}

// checkPayoutTotals is the part of within-limits that concerns outgoing money.
func (g *orderGroup) checkPayoutTotals() {
	collectedAmount := sumAmounts(g.listEffects(chargeRule, func(e *effect) bool { return e.wasApplied() && !e.isCompensated }))
	for _, kind := range payoutRule.Kinds {
		shares := g.listEffects(payoutRule, func(e *effect) bool {
			return e.Kind == kind && e.isActive() && e.owner != nil && e.owner.collectsMoney() && slices.Contains(e.owner.effects, e)
		})
		if sumAmounts(shares) > collectedAmount && !g.hasPendingEffect() {
			g.addFinding("shares", Standing, g.citeGroupEvidence(),
				fmt.Sprintf("%s has paid out %s of a payment of %s", g, g.formatMoney(sumAmounts(shares)), g.formatMoney(collectedAmount)),
				fmt.Sprintf("The sum of the ledger's %ss exceeds what was charged.", kind))
		}
	}
}

// checkPayout is the part of books-agree that concerns an operation which sends money.
func (g *orderGroup) checkPayout(o *operation) {
	if !o.Kind.SendsMoney() || len(o.effects) == 0 {
		return
	}
	if o.hasRecordInState(history.RecordFailed) && o.missingEffect == nil {
		g.addFinding("failure-moved-money", Standing, citeOperations(o),
			fmt.Sprintf("%s is recorded as %q, but %s was paid out", o, g.getRecordStatus(history.RecordFailed), g.formatMoney(sumAmounts(o.effects))),
			"The record is final, and the recipient has the money.")
	}
	shares := filterItems(o.effects, func(e *effect) bool { return e.Kind == o.effects[0].Kind })
	expectedAmount, isKnown := o.getExpectedAmount(o.effects[0].Kind)
	if isKnown && o.paysShare(shares[0]) && o.missingEffect == nil && len(o.lateFailures) == 0 && sumAmounts(shares) != expectedAmount {
		mismatch := AmountMismatch{RequestedAmount: o.Amount, ExpectedAmount: expectedAmount, ActualAmount: sumAmounts(shares), Kind: shares[0].Kind}
		g.addAmountFinding(RuleEffectAmount, o, mismatch, o.Currency,
			fmt.Sprintf("its %d recipients got %s", len(shares), g.formatMoney(sumAmounts(shares))), "The shares in the ledger don't add up to the request.")
	}
}

// getLedgerOutcome reports whether the ledger alone decides if the operation changes the balance, and the decision.
// The response of a payout or a checkout precedes its outcome, which the service then learns from the provider.
func (o *operation) getLedgerOutcome() (isApplied, isDecided bool) {
	g := o.group
	if !o.Kind.SendsMoney() && !o.Baseline.HasCustomer || !g.settings.HasLedger || !o.isAcknowledged() || g.hasParkedRecord() || g.hasPendingEffect() || g.faults.hidesOutcome || len(o.lateFailures) > 0 {
		return false, false
	}
	hasFailed := len(o.effects) == 0 && slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.isFailed() && o.matchesAmount(e) })
	return len(o.effects) > 0, hasFailed || len(o.effects) > 0 && o.missingEffect == nil
}
