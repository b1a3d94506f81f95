package properties

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
)

// This file checks the records and the ledger after a late failure, a dispute or a partial approval.

// The rules of this file's findings.
const (
	RuleFailureUnrecorded  = "failure-unrecorded"
	RuleRepeatedDispute    = "dispute"
	RuleReturnedTwice      = "returned-twice"
	RuleApprovalOverstated = "approval-overstated"
)

// GetProcessingTimeout returns the time that a service has to process a reported late outcome, or to resolve a Standing finding.
// declaredTimeout is the target's `settle`, or 0.
func GetProcessingTimeout(declaredTimeout time.Duration) time.Duration {
	return cmp.Or(declaredTimeout, 2*time.Second)
}

// checkLateFailures checks that no record still shows an effect whose late failure the provider has reported.
func (g *orderGroup) checkLateFailures() {
	for _, e := range filterItems(g.ledger, func(e *effect) bool { return e.HasFailedLate() && e.ReportedBy != "" }) {
		recordedAs := g.describeOutdatedRecord(e)
		if recordedAs == "" {
			continue
		}
		firmness := Standing
		if e.ReportedBy == history.ByStatement {
			// The service reads a statement on its own schedule.
			firmness = Unfinished
		}
		g.addFinding(RuleFailureUnrecorded, firmness, evidence{operations: filterItems(g.operations, func(o *operation) bool { return o.expectsEffect(e.rule) }), effects: []*effect{e}},
			fmt.Sprintf("%s is recorded as %s, but its %s of %s has failed", g, recordedAs, e.rule.Name, g.formatEffectAmount(e.Amount, e)),
			fmt.Sprintf("The %s succeeded and later failed. The provider reported that by %s, and the lookup still shows the success.", e.rule.Name, e.ReportedBy))
	}
}

// describeOutdatedRecord returns the status or amount by which the records still show e, which has failed late, or "".
func (g *orderGroup) describeOutdatedRecord(e *effect) string {
	fieldName, getField := "captured", getCapturedAmount
	if e.rule == refundRule {
		fieldName, getField = "refunded", getRefundedAmount
	}
	// A record that is no longer done may keep its amounts.
	records := filterItems(g.records, func(r history.Record) bool {
		return getField(r) != nil && (e.rule == refundRule || r.State == history.RecordDone || r.State == history.RecordListed)
	})
	recordedAmount := sumValues(records, func(r history.Record) int64 { return *getField(r) })
	mayBeRecorded := func(other *effect) bool {
		isStanding := other.isDone() || other.isPending() || other.HasFailedLate() && other.ReportedBy == ""
		// A chargeback may be recorded as a refund.
		return other.rule == e.rule && isStanding || e.rule == refundRule && other.isChargedBack()
	}
	maxAmount := sumValues(filterItems(g.ledger, mayBeRecorded), (*effect).getMaxRecordedAmount)
	switch {
	case recordedAmount > maxAmount:
		return fieldName + " " + g.formatMoney(recordedAmount)
	case g.hasOutdatedDoneRecord(e):
		return fmt.Sprintf("%q", g.getRecordStatus(history.RecordDone))
	case e.rule == refundRule && len(records) == 0 && maxAmount == 0:
		return g.findOutdatedRefundStatus(e)
	}
	return ""
}

// getMaxRecordedAmount returns the larger of the provider's amount and the requested amount, which differ by a declared fee or conversion.
func (e *effect) getMaxRecordedAmount() int64 {
	if e.owner == nil {
		return e.Amount
	}
	return max(e.Amount, e.owner.Amount)
}

// hasOutdatedDoneRecord reports whether more records are done than the operations without a reported late failure account for.
func (g *orderGroup) hasOutdatedDoneRecord(e *effect) bool {
	doneCount, recordLimit := g.countRecords(history.RecordDone), g.getRecordLimit(func(o *operation) bool { return o.mayBeApplied() && o.isBackedByLedger() })
	// The limit includes one record for each late outcome, with which an append-only lookup cancels the first record.
	recordLimit -= countMatches(g.ledger, (*effect).hasLateOutcome)
	switch {
	case e.owner == nil || doneCount == 0 || g.countCompletedRecords() > recordLimit || g.hasPendingEffect():
		return false
	case e.owner.Baseline.RecordCount > 0:
		return g.countCompletedRecords() == recordLimit && !e.owner.excludesOtherPayments() || g.isUnpaid() && e.rule == chargeRule
	default:
		// The operation updated an existing record.
		return e.rule == chargeRule && g.isUnpaid()
	}
}

// isUnpaid reports whether no charge has succeeded, other than those whose late failure was reported.
func (g *orderGroup) isUnpaid() bool {
	return !g.hasEffect(chargeRule, func(e *effect) bool { return e.wasApplied() && (!e.HasFailedLate() || e.ReportedBy == "") })
}

// findOutdatedRefundStatus returns the quoted status, such as "refunded", that the refund e set and its failure didn't change, or "".
// A change of status alone is no evidence, because an order may also advance from "paid" to "shipped".
func (g *orderGroup) findOutdatedRefundStatus(e *effect) string {
	getStatusesBefore := func(timestamp history.Time) (statuses []string) {
		if lookups := filterItems(g.lookups, func(l *history.LookupResult) bool { return l.End < timestamp }); len(lookups) > 0 {
			for _, r := range lookups[len(lookups)-1].Records {
				statuses = append(statuses, r.Status)
			}
		}
		return statuses
	}
	for _, r := range g.records {
		isSetByRefund := slices.Contains(getStatusesBefore(e.LateOutcomeAt), r.Status) && !slices.Contains(getStatusesBefore(e.At), r.Status)
		if isSetByRefund && strings.Contains(strings.ToLower(r.Status), "refund") {
			return fmt.Sprintf("%q", r.Status)
		}
	}
	return ""
}

func getCapturedAmount(r history.Record) *int64 { return r.CapturedAmount }

func getRefundedAmount(r history.Record) *int64 { return r.RefundedAmount }

// checkRefundAfterChargeback checks that the service refunds no money that, as it knows, the customer already has back.
func (g *orderGroup) checkRefundAfterChargeback() {
	refunds := g.listEffects(refundRule, (*effect).isDone)
	for _, charge := range g.listEffects(chargeRule, func(e *effect) bool { return e.isChargedBack() && e.ReportedBy != "" }) {
		i := slices.IndexFunc(refunds, func(refund *effect) bool { return g.wasRefundedKnowingly(refund, charge) })
		refundableAmount := sumAmounts(g.listEffects(chargeRule, func(e *effect) bool { return e.wasApplied() && !e.isChargedBack() }))
		if i < 0 || sumAmounts(refunds) <= refundableAmount {
			continue
		}
		event := "was disputed"
		if charge.HasFailedLate() {
			event = "had failed"
		}
		g.addFinding(RuleReturnedTwice, Permanent, evidence{operations: g.listOperations(history.OperationRefund), effects: []*effect{charge, refunds[i]}},
			fmt.Sprintf("%s was refunded %s after its charge of %s %s", g, g.formatEffectAmount(refunds[i].Amount, refunds[i]), g.formatEffectAmount(charge.GetApprovedAmount(), charge), event),
			fmt.Sprintf("The customer already had the money back, and the provider had reported that by %s.", charge.ReportedBy))
	}
}

// wasRefundedKnowingly reports whether refund followed the late outcome of charge, and either no client requested it
// or the service had GetProcessingTimeout, with no fault, to process that outcome before the request.
func (g *orderGroup) wasRefundedKnowingly(refund, charge *effect) bool {
	if refund.At < charge.LateOutcomeAt {
		return false
	}
	requesters := filterItems(g.operations, func(o *operation) bool { return o.expectsEffect(refundRule) && o.wasSentBy(refund.At) })
	return !slices.ContainsFunc(requesters, func(o *operation) bool {
		sentAt := o.responses[0].Start
		return sentAt.Sub(charge.LateOutcomeAt) < GetProcessingTimeout(g.settings.SettleTimeout) ||
			overlapsServiceFault(g.history, &history.Attempt{Start: charge.LateOutcomeAt, End: sentAt})
	})
}

// checkRepeatedDispute checks that the balance reflects a dispute at most once.
func (g *orderGroup) checkRepeatedDispute() {
	if e := g.balance.repeatedDispute; e != nil && g.currentProperty == NoDoubleEffect {
		g.addFinding(RuleRepeatedDispute, Standing, citeOperations(e.owner),
			fmt.Sprintf("the dispute of %s was taken from the balance more than once", g.formatEffectAmount(e.GetApprovedAmount(), e)),
			fmt.Sprintf("The ledger holds one dispute for %s, and the balance moved by %s in total.", e.owner, g.formatMoney(g.balance.observedChange)))
	}
}

// checkPartialApprovals checks that no completed record shows the requested amount of a partial approval.
// If the record has a captured amount, checkRecordedAmounts compares that instead.
func (g *orderGroup) checkPartialApprovals() {
	for _, e := range filterItems(g.ledger, func(e *effect) bool { return e.getShortfall() > 0 && e.isActive() && e.owner != nil }) {
		records := filterItems(g.records, func(r history.Record) bool {
			// A status such as "partially_paid" makes no claim that the record's amount was approved.
			return (r.State == history.RecordDone || r.State == history.RecordHeld) && !strings.Contains(strings.ToLower(r.Status), "partial")
		})
		citedEvidence := evidence{operations: []*operation{e.owner}, effects: []*effect{e}}
		fullRecords := filterItems(records, func(r history.Record) bool {
			amount := r.Amount
			if r.State == history.RecordDone {
				amount = cmp.Or(r.CapturedAmount, r.Amount)
			}
			return amount != nil && (*amount == e.Amount || *amount == e.owner.Amount)
		})
		// Another payment or period of the order may have been approved in full.
		fullCount := countMatches(g.ledger, func(other *effect) bool {
			return (other.Kind == history.Charge || other.Kind == history.Hold) && other.wasApplied() && other.Amount == e.Amount && other.getShortfall() == 0
		})
		hasAmount := func(r history.Record) bool { return r.Amount != nil || r.CapturedAmount != nil }
		if len(fullRecords) > fullCount {
			g.addFinding(RuleApprovalOverstated, Standing, citedEvidence,
				fmt.Sprintf("%s is recorded as %q for %s, but only %s was approved", g, fullRecords[0].Status, g.formatEffectAmount(e.Amount, e), g.formatEffectAmount(e.ApprovedAmount, e)),
				fmt.Sprintf("The provider approved a part of the %s, and the lookup shows the requested amount.", e.rule.Name))
		} else if len(records) > 0 && !slices.ContainsFunc(records, hasAmount) && g.history.Balance == nil {
			g.addFinding("approval-unobservable", Indeterminate, citedEvidence,
				fmt.Sprintf("%s was approved for %s of %s, and its recorded amount can't be read", g, g.formatEffectAmount(e.ApprovedAmount, e), g.formatEffectAmount(e.Amount, e)),
				"Add `amount:` or `captured:` to `lookup:`.")
		}
	}
}
