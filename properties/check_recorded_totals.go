package properties

import (
	"fmt"

	"github.com/paytwice/paytwice/history"
)

// checkRecordedTotals compares the records' captured and refunded amounts with the requests, for a target without a ledger.
func (g *orderGroup) checkRecordedTotals() {
	// After a fault, the service may have compensated a charge at a provider that isn't observed.
	if g.faults.disruptsService || g.countRecords(history.RecordPending) > 0 || g.hasOperation((*operation).hasIncomparableTotal) {
		return
	}
	g.checkRecordedTotal("refunded", g.listOperations(history.OperationRefund), func(r history.Record) *int64 { return r.RefundedAmount })
	// A service may collect the money at the authorization.
	if !g.hasOperation((*operation).isAuthorization) || g.hasOperation(func(o *operation) bool { return o.Kind == history.OperationCapture && o.hasSucceeded() }) {
		g.checkRecordedTotal("captured", filterItems(g.operations, (*operation).collectsMoney), func(r history.Record) *int64 { return r.CapturedAmount })
	}
}

// hasIncomparableTotal reports whether the operation may add something other than its amount to a recorded total.
func (o *operation) hasIncomparableTotal() bool {
	expectation := o.Baseline.Expectation
	return o.Amount == 0 || o.Kind == history.OperationVoid || o.Kind == history.OperationWrite || o.Baseline.PeriodCount > 1 || o.Baseline.RecordCount > 1 ||
		expectation.Lookup.ChangesAmount() || expectation.Provider.ChangesAmount() || expectation.Balance.ChangesAmount()
}

func (g *orderGroup) checkRecordedTotal(fieldName string, operations []*operation, getField func(history.Record) *int64) {
	records := filterItems(g.records, func(r history.Record) bool { return getField(r) != nil })
	recordedAmount := sumValues(records, func(r history.Record) int64 { return *getField(r) })
	minAmount := sumRequestedAmounts(filterItems(operations, func(o *operation) bool { return o.hasSucceeded() && !o.mayShareResult() }))
	maxAmount := sumRequestedAmounts(filterItems(operations, (*operation).mayBeApplied))
	if nearestAmount := min(max(recordedAmount, minAmount), maxAmount); len(records) > 0 && recordedAmount != nearestAmount {
		g.addFinding(fieldName, Standing, g.citeGroupEvidence(),
			fmt.Sprintf("%s is recorded as %s %s instead of %s", g, fieldName, g.formatMoney(recordedAmount), g.formatMoney(nearestAmount)),
			"The lookup's amount differs from the sum of the requests that the responses allow.")
	}
}
