package properties

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// hasRecordInState reports whether the record that the operation's response identified is in state.
func (o *operation) hasRecordInState(state history.RecordState) bool {
	// A follow-up's serial id can equal a payment's by chance.
	return !o.isFollowUp() && o.Baseline.CreatesResource && o.group.isUniqueRecordID(o.resourceID) && o.group.findRecord(o.resourceID, state) >= 0
}

// findSurplusRecordOwner returns the operation with the most attempts if the group exceeds its record limit, or nil.
func (g *orderGroup) findSurplusRecordOwner() *operation {
	candidates := filterItems(g.operations, func(o *operation) bool { return o.Baseline.RecordCount > 0 && o.mayBeApplied() })
	if len(candidates) == 0 || !g.hasSurplusRecords() {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *operation) int { return cmp.Compare(len(a.responses), len(b.responses)) })
}

func (g *orderGroup) hasSurplusRecords() bool {
	return g.hasCountableRecords() && g.countCompletedRecords() > g.getRecordLimit((*operation).mayBeApplied)
}

// getRecordLimit returns the maximum number of completed records if only the operations that match are applied.
func (g *orderGroup) getRecordLimit(matches func(*operation) bool) int {
	// A late outcome may add a record, such as that of a chargeback.
	limit := g.initialRecordCount + g.countResidualRecords() + countMatches(g.ledger, (*effect).hasLateOutcome)
	isOrderPaid := map[int]bool{}
	for _, o := range filterItems(g.operations, matches) {
		if isExclusive := o.excludesOtherPayments(); !isExclusive || !isOrderPaid[o.Order] {
			isOrderPaid[o.Order] = isOrderPaid[o.Order] || isExclusive
			limit += max(0, o.Baseline.RecordCount)
		}
	}
	return limit
}

// countResidualRecords returns the number of records that may count as completed although their attempt failed or was reversed.
func (g *orderGroup) countResidualRecords() int {
	var refusalCount, recordsPerAttempt int
	for _, o := range g.operations {
		recordsPerAttempt = max(recordsPerAttempt, o.Baseline.RecordCount)
		refusalCount += countMatches(o.responses, func(r response) bool { return r.isRefusal() && r.class != history.Mismatch })
		if o.outcome == outcomeAccepted && o.isOncePerOrder() && !g.settings.HasLedger && o.hasConflictingOperation() {
			// The operation may have failed with no observable evidence, which allows another operation to pay the order.
			refusalCount++
		}
	}
	reversedCount := countMatches(g.ledger, (*effect).isReversed)
	if g.countRecords(history.RecordListed) > 0 {
		// Without a status, the record of a declined payment counts as completed.
		declinedCount := countMatches(g.ledger, func(e *effect) bool { return e.isFailed() && !e.isReversed() })
		return recordsPerAttempt * (reversedCount + max(declinedCount, refusalCount))
	}
	// A reversed charge may keep its record, if the record has a different status such as "refunded".
	if slices.ContainsFunc(g.records, func(r history.Record) bool {
		return r.State == history.RecordDone && r.Status != g.getRecordStatus(history.RecordDone)
	}) {
		return recordsPerAttempt * reversedCount
	}
	return 0
}

// getRequiredRecords returns the minimum number of final records if each operation that matches needs its own, and those operations.
func (g *orderGroup) getRequiredRecords(matches func(*operation) bool) (recordCount int, owners []*operation) {
	for _, o := range g.operations {
		sharesRecord := slices.ContainsFunc(owners, func(other *operation) bool {
			isSamePayment := o.resourceID != "" && other.resourceID == o.resourceID || g.settings.IsOncePerOrder && other.Order == o.Order
			// If two payloads with one key were both applied, mismatch-rejected reports the violation.
			return o.sharesKeyAndRoute(other) || other.Name == o.Name && isSamePayment
		})
		switch {
		case o.Baseline.RecordCount < 0 && o.mayBeApplied():
			recordCount += o.Baseline.RecordCount
		case matches(o) && !sharesRecord:
			owners, recordCount = append(owners, o), recordCount+o.Baseline.RecordCount
			if o.startsPayment() && o.Baseline.RecordCount == 0 {
				// The payment completes the order's existing record.
				recordCount += min(1, o.order.InitialRecordCount)
			}
		}
	}
	return recordCount, owners
}
