package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// This file is the part of books-agree that compares the service's records with the outcomes and the ledger.

func (g *orderGroup) checkRecordsAgainstOutcomes() {
	if o := g.surplusRecordOwner; o != nil {
		// checkDuplicates reports the other cases.
		if o.usesLedger() && len(o.surplusEffects) == 0 {
			g.addSurplusRecordFinding(o)
		}
		return
	}
	if !g.hasEffect(chargeRule, (*effect).isActive) && g.hasSurplusRecords() {
		g.addFinding("refusal-recorded", Standing, g.citeGroupEvidence(),
			fmt.Sprintf("%s was refused, but is recorded as done", g),
			"Every operation that could have created that record ended in a refusal.")
	}
	// A follow-up can set a successful payment's record to failed.
	if g.hasOperationKind(history.OperationCapture) || g.hasOperation(func(o *operation) bool { return o.isFollowUp() && o.mayBeApplied() }) {
		return
	}
	for _, o := range g.operations {
		// If the operation has or lacks an effect, a comparison with the ledger reports the contradiction.
		isUnverifiedSuccess := o.hasSucceeded() && !o.Baseline.IsAsync && o.resourceID != "" && len(o.effects)+len(o.lateFailures) == 0 && o.missingEffect == nil
		if i := g.findRecord(o.resourceID, history.RecordFailed); i >= 0 && isUnverifiedSuccess {
			g.addFinding("success-recorded-failed", Standing, citeOperations(o),
				fmt.Sprintf("%s succeeded, but is recorded as %q", o, g.records[i].Status),
				fmt.Sprintf("The response contradicts record %s.", o.resourceID))
		}
	}
}

// hasPaymentEffect reports whether the operation started a payment that has a charge or a hold.
func (o *operation) hasPaymentEffect() bool {
	return o.startsPayment() && o.countEffects(chargeRule)+o.countEffects(holdRule) > 0
}

// checkFailedRecordsAgainstLedger checks that each outstanding payment has a record that is neither failed nor voided.
func (g *orderGroup) checkFailedRecordsAgainstLedger() {
	failedCount := g.countRecords(history.RecordFailed, history.RecordVoided)
	if failedCount == 0 || len(g.records)-failedCount >= g.countOutstandingPayments() {
		return
	}
	status := g.getRecordStatus(history.RecordFailed, history.RecordVoided)
	if openHolds := g.listEffects(holdRule, (*effect).isOpenReservation); len(openHolds) > 0 {
		g.addFinding("hold-left", Standing, g.citeGroupEvidence(),
			fmt.Sprintf("%s is recorded as %q, but a hold of %s stays on the card", g, status, g.formatMoney(sumAmounts(openHolds))),
			"The record is final, and the hold was neither captured nor released.")
	} else if retainedAmount := g.getRetainedAmount(); retainedAmount > 0 {
		g.addFinding("failure-moved-money", Standing, g.citeGroupEvidence(),
			fmt.Sprintf("%s is recorded as %q, but was charged %s", g, status, g.formatMoney(retainedAmount)),
			"The record is final, and the ledger still holds the money.")
	}
}

// countOutstandingPayments counts the payments in the ledger that the client has neither voided nor fully refunded.
func (g *orderGroup) countOutstandingPayments() (paymentCount int) {
	refundedAmount := g.getNetAmount(refundRule)
	for _, o := range filterItems(g.operations, (*operation).hasPaymentEffect) {
		switch {
		case g.hasOperationKind(history.OperationVoid) && o.countEffects(chargeRule) == 0 && slices.ContainsFunc(o.effects, func(e *effect) bool { return e.isReleased }):
			// A void after a partial capture releases only the remainder, and the record may then have either status.
		case slices.ContainsFunc(o.effects, (*effect).isPaymentDisputed):
			// The customer has the money back, so the record may have any status.
		case o.Amount > 0 && o.getRefundableAmount() <= refundedAmount:
			refundedAmount -= o.getRefundableAmount()
		default:
			paymentCount++
		}
	}
	// A hold and its capture may be attributed to two identical operations, and are still one payment.
	charges := g.listEffects(chargeRule, func(e *effect) bool { return e.isActive() && !e.IsDisputed() })
	return min(paymentCount, len(charges)+len(g.listEffects(holdRule, (*effect).isOpenReservation)))
}

// isBackedByLedger reports whether the ledger allows the operation to have a completed record.
func (o *operation) isBackedByLedger() bool {
	return o.missingEffect == nil || o.countEffects(chargeRule) > 0
}

func (g *orderGroup) checkCompletedRecordsAgainstLedger() {
	completedCount := g.countRecords(history.RecordDone, history.RecordHeld)
	unbackedOperations := filterItems(g.operations, func(o *operation) bool { return !o.isBackedByLedger() })
	if completedCount == 0 || len(unbackedOperations) == 0 || g.hasPendingEffect() || g.surplusRecordOwner != nil {
		return
	}
	// An order's initial record is within the limit, but may only be completed by a payment.
	isUnpaid := len(unbackedOperations) == len(g.operations) && g.hasOperation((*operation).startsPayment) &&
		!g.hasOperation((*operation).hasPaymentEffect) && !g.hasEffect(holdRule, (*effect).isDone)
	if isUnpaid || completedCount > g.getRecordLimit((*operation).isBackedByLedger) {
		g.addFinding("record-without-money", Standing, evidence{operations: unbackedOperations, effects: g.ledger},
			fmt.Sprintf("%s is recorded as done, but %s", g, g.describeMissingEffect(unbackedOperations[0].missingEffect)),
			"The lookup shows a completed record that has no corresponding effect in the ledger.")
	}
}

func (g *orderGroup) checkRecordedAmounts() {
	isIncomparable := g.hasPendingEffect() || g.countRecords(history.RecordPending) > 0 || g.hasOperation(func(o *operation) bool { return len(o.surplusEffects) > 0 })
	if !isIncomparable {
		g.checkRecordedAmount(chargeRule, "captured", getCapturedAmount)
		g.checkRecordedAmount(refundRule, "refunded", getRefundedAmount)
	}
}

func (g *orderGroup) checkRecordedAmount(rule *EffectRule, fieldName string, getField func(history.Record) *int64) {
	records := filterItems(g.records, func(r history.Record) bool { return getField(r) != nil })
	if len(records) == 0 {
		return
	}
	recordedAmount := sumValues(records, func(r history.Record) int64 { return *getField(r) })
	// A service may record the amount either before or after its own compensations.
	netAmount, grossAmount := g.getNetAmount(rule), sumAmounts(g.listEffects(rule, (*effect).isDone))
	toleranceBelow, toleranceAbove := g.getRecordedAmountTolerance(rule)
	isWithinTolerance := netAmount-toleranceBelow-g.getInDoubtAmount(rule) <= recordedAmount && recordedAmount <= netAmount+toleranceAbove
	if recordedAmount != grossAmount && !isWithinTolerance && !g.matchesRequestedTotal(rule, recordedAmount) {
		g.addFinding(fieldName, Standing, g.citeGroupEvidence(),
			fmt.Sprintf("%s is recorded as %s %s, but the ledger shows %s", g, fieldName, g.formatMoney(recordedAmount), g.formatMoney(netAmount)),
			"The lookup's amounts differ from the provider's.")
	}
}

// getInDoubtAmount returns the amount of the follow-ups that the service may have parked, which the lookup doesn't show.
func (g *orderGroup) getInDoubtAmount(rule *EffectRule) int64 {
	return sumAmounts(g.listEffects(rule, g.isInDoubt))
}

func (g *orderGroup) isInDoubt(e *effect) bool {
	return g.faults.hidesOutcome && e.isActive() && e.owner != nil && e.owner.isFollowUp() && e.owner.mayBeApplied() && !e.owner.hasSucceeded()
}
