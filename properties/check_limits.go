package properties

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// checkWithinLimits checks the preconditions requirement, and that a final record stays final.
func checkWithinLimits(g *orderGroup) (isTested bool) {
	if g.settings.HasLedger {
		g.checkRefundAfterChargeback()
		g.checkRefundLimit()
		g.checkHolds()
		g.checkPayoutTotals()
		for _, rule := range effectRules {
			g.checkPrerequisite(rule)
		}
	} else {
		g.checkRequestedTotal(history.OperationRefund, "refunded", "paid", (*operation).collectsMoney, (*operation).hasCreatedResource)
		g.checkRequestedTotal(history.OperationCapture, "captured", "authorized", (*operation).isAuthorization, (*operation).hasCreatedResource)
		g.checkCaptureResponsesAfterVoid()
	}
	g.checkRecordedLimits()
	g.checkFinalStates()
	return g.checkOverdrafts() || g.hasOperationKind(history.OperationRefund) || g.hasOperationKind(history.OperationCapture) || len(g.records) > g.countRecords(history.RecordListed)
}

func (g *orderGroup) checkRefundLimit() {
	// A charge that was reversed after its refund still existed when it was refunded.
	charges, refunds := g.listEffects(chargeRule, (*effect).wasApplied), g.listEffects(refundRule, (*effect).isDone)
	// A ledger without a charge is no evidence if the baseline has no charge either: another provider may have collected the money.
	isUnpaid := len(charges) == 0 && !g.hasPendingEffect() && g.hasOperationKind(history.OperationRefund) &&
		g.hasOperation(func(o *operation) bool { return o.expectsEffect(chargeRule) })
	if chargedAmount := sumAmounts(charges); (chargedAmount > 0 || isUnpaid) && sumAmounts(refunds) > chargedAmount {
		g.addFinding("refunds", Permanent, evidence{operations: g.listOperations(history.OperationRefund), effects: append(filterItems(charges, (*effect).isDone), refunds...)},
			fmt.Sprintf("%s was refunded %s of %s", g, g.formatMoney(sumAmounts(refunds)), g.formatMoney(chargedAmount)),
			"The sum of the ledger's refunds exceeds the charged amount.")
	}
}

func (g *orderGroup) checkHolds() {
	holds := g.listEffects(holdRule, func(e *effect) bool { return !e.isFailed() })
	if len(holds) == 0 {
		// The service authorizes internally, and calls its provider only to charge.
		g.checkRequestedTotal(history.OperationCapture, "captured", "authorized", (*operation).isAuthorization,
			func(o *operation) bool { return o.countEffects(chargeRule) > 0 })
	}
	for _, hold := range holds {
		isChild := func(e *effect) bool { return e.isDone() && (e.Parent == hold.ID || e.Parent == "" && len(holds) == 1) }
		captures := g.listEffects(chargeRule, func(e *effect) bool { return e.Kind == history.Capture && e.isActive() && isChild(e) })
		citedEvidence := evidence{operations: slices.Concat(g.listOperations(history.OperationCapture), g.listOperations(history.OperationVoid)), effects: append(captures, hold)}
		if hold.Amount > 0 && sumAmounts(captures) > hold.GetApprovedAmount() {
			g.addFinding("captures", Standing, citedEvidence,
				fmt.Sprintf("%s had %s captured of a hold of %s", g, g.formatMoney(sumAmounts(captures)), g.formatMoney(hold.GetApprovedAmount())),
				"The sum of the ledger's captures exceeds the authorized amount.")
		}
		for _, void := range g.listEffects(voidRule, isChild) {
			if i := slices.IndexFunc(captures, func(capture *effect) bool { return capture.At > void.At }); i >= 0 {
				g.addFinding("after-void", Standing, evidence{operations: citedEvidence.operations, effects: append(citedEvidence.effects, void)},
					fmt.Sprintf("%s was charged %s after it was voided", g, g.formatMoney(captures[i].Amount)),
					"The ledger holds a capture that is later than the void of its hold.")
				break
			}
		}
	}
}

// checkPrerequisite checks that the first effect of rule occurred while its prerequisite was active.
func (g *orderGroup) checkPrerequisite(rule *EffectRule) {
	prerequisite := rule.Prerequisite
	requiresPrerequisite := func(o *operation) bool { return o.expectsEffect(prerequisite) && !o.Baseline.HasProviderPosting }
	// If only some payments have the prerequisite, the effect may belong to a payment without it.
	if prerequisite == nil || !g.hasOperation(requiresPrerequisite) ||
		g.hasOperation(func(o *operation) bool { return o.startsPayment() && !requiresPrerequisite(o) }) {
		return
	}
	effects := g.listActiveEffects(rule)
	if len(effects) > 0 && !g.hasEffect(prerequisite, func(e *effect) bool { return g.wasEffectActiveAt(e, effects[0].At) }) {
		g.addFinding("unconfirmed", Permanent, g.citeGroupEvidence(),
			fmt.Sprintf("%s has a %s of %s that preceded its confirmed %s", g, rule.Name, g.formatMoney(effects[0].Amount), prerequisite.Name),
			fmt.Sprintf("At the time of the %s, the ledger held no confirmed %s for the order.", rule.Name, prerequisite.Name))
	}
}

// wasEffectActiveAt reports whether e had succeeded by timestamp, and hadn't been reversed yet.
func (g *orderGroup) wasEffectActiveAt(e *effect, timestamp history.Time) bool {
	return e.wasApplied() && e.SettledAt <= timestamp && (e.isDone() || !slices.ContainsFunc(g.ledger, func(reversal *effect) bool {
		return reversal.Kind == history.Reverse && reversal.isDone() && reversal.Parent == e.ID && reversal.SettledAt <= timestamp
	}))
}

// hasCreatedResource reports whether a response proves that the operation created a resource.
// Without a ledger, a new id is the only evidence that an operation was applied.
func (o *operation) hasCreatedResource() bool { return o.hasSucceeded() && o.Baseline.CreatesResource }

// checkRequestedTotal checks that the applied operations of kind request no more than the funding operations did.
func (g *orderGroup) checkRequestedTotal(kind history.OperationKind, verb, fundingVerb string, providesFunds, isApplied func(*operation) bool) {
	fundingOperations := filterItems(g.operations, func(o *operation) bool { return providesFunds(o) && o.mayBeApplied() })
	appliedOperations := filterItems(g.listOperations(kind), isApplied)
	var appliedAmount int64
	var countedIDs []string
	for _, o := range appliedOperations {
		if len(o.effects) > 0 || !slices.Contains(countedIDs, o.resourceID) {
			countedIDs, appliedAmount = append(countedIDs, o.resourceID), appliedAmount+o.Amount
		}
	}
	isLimitKnown := !slices.ContainsFunc(fundingOperations, func(o *operation) bool { return o.Amount == 0 })
	if limit := sumRequestedAmounts(fundingOperations); isLimitKnown && limit > 0 && appliedAmount > limit {
		g.addFinding(string(kind)+"s", Permanent, citeOperations(appliedOperations...),
			fmt.Sprintf("%s had %s %s of %s", g, g.formatMoney(appliedAmount), verb, g.formatMoney(limit)),
			fmt.Sprintf("The sum of the applied %ss exceeds the %s amount.", kind, fundingVerb))
	}
}

func (g *orderGroup) checkCaptureResponsesAfterVoid() {
	for _, void := range filterItems(g.listOperations(history.OperationVoid), (*operation).hasSucceeded) {
		captures := filterItems(g.listOperations(history.OperationCapture), func(o *operation) bool { return o.Parent == void.Parent })
		// A capture that was sent earlier may have been applied first, and later captures may return its result.
		if slices.ContainsFunc(captures, func(o *operation) bool { return o.wasSentBy(void.firstSuccess.End) }) {
			continue
		}
		for _, capture := range filterItems(captures, (*operation).hasSucceeded) {
			g.addFinding("after-void", Permanent, citeOperations(capture, void),
				fmt.Sprintf("%s was captured after it was voided", g),
				"The capture was first sent after the void had succeeded, and it succeeded too.")
		}
	}
}

func (g *orderGroup) checkRecordedLimits() {
	for _, r := range g.records {
		if limit := cmp.Or(r.CapturedAmount, r.Amount); r.RefundedAmount != nil && limit != nil && *r.RefundedAmount > *limit && !g.hasEffect(chargeRule, (*effect).isChargedBack) {
			g.addFinding("refunds", Standing, g.citeGroupEvidence(),
				fmt.Sprintf("%s is recorded as refunded %s of %s", g, g.formatMoney(*r.RefundedAmount), g.formatMoney(*limit)),
				fmt.Sprintf("Record %s shows more refunded than charged.", r.ID))
		}
		if r.CapturedAmount != nil && r.Amount != nil && *r.CapturedAmount > *r.Amount {
			g.addFinding("captures", Standing, g.citeGroupEvidence(),
				fmt.Sprintf("%s is recorded as captured %s of %s", g, g.formatMoney(*r.CapturedAmount), g.formatMoney(*r.Amount)),
				fmt.Sprintf("Record %s shows more captured than authorized.", r.ID))
		}
	}
}
