package properties

import (
	"maps"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
)

// RuleBalance is the rule of a finding about the change of the balance.
const RuleBalance = "balance"

// maxBalanceChanges bounds the subset-sum search over the operations with an uncertain outcome.
const maxBalanceChanges = 1 << 12

// balanceAttribution compares the observed change of the balance with the changes that the outcomes allow.
type balanceAttribution struct {
	// isComparable is false if the allowed changes can't be computed.
	isComparable   bool
	observedChange int64
	// isAllowed is set if the changes of a subset of the operations sum to observedChange.
	isAllowed bool
	// duplicatedOperation is the operation whose repeated application accounts for a disallowed change, or nil.
	duplicatedOperation *operation
	// repeatedDispute is the disputed effect whose repeated debit accounts for a disallowed change, or nil.
	repeatedDispute *effect
}

func (b balanceAttribution) isContradictory() bool { return b.isComparable && !b.isAllowed }

func (index *historyIndex) attributeBalance() balanceAttribution {
	operations := filterItems(index.allOperations, (*operation).mayBeApplied)
	allowedChanges := computeAllowedChanges(operations)
	change := index.history.Balance.After - index.history.Balance.Before
	result := balanceAttribution{isComparable: allowedChanges != nil, observedChange: change, isAllowed: allowedChanges[change]}
	if !result.isAllowed {
		result.repeatedDispute = findRepeatedDispute(operations, allowedChanges, change)
		result.isAllowed = result.repeatedDispute == nil && mayIncludeDisputeFee(operations, allowedChanges, change)
	}
	// If a missing change accounts for the difference too, the cause is unknown.
	if result.repeatedDispute != nil || slices.ContainsFunc(operations, func(o *operation) bool { return allowedChanges[change+o.getBalanceChange()] }) {
		return result
	}
	for _, o := range operations {
		if isApplied, isDecided := o.getLedgerOutcome(); isDecided && !isApplied {
			continue
		}
		for repeatCount := range int64(len(o.responses)) {
			if !result.isAllowed && !o.isReducedByProvider() && allowedChanges[change-(repeatCount+1)*o.getBalanceChange()] {
				result.duplicatedOperation = o
				return result
			}
		}
	}
	return result
}

// computeAllowedChanges returns the set of totals that operations can add to the balance, or nil if it is unknown.
func computeAllowedChanges(operations []*operation) map[int64]bool {
	totals := map[int64]bool{0: true}
	for i, o := range operations {
		if _, isKnown := o.getBalanceAmount(); !isKnown && (o.Baseline.BalanceSign != 0 || o.Baseline.Expectation.Balance.IsUnchecked) {
			return nil
		}
		adjustments := o.listBalanceAdjustments()
		if adjustments == nil {
			return nil
		}
		if o.getBalanceChange() == 0 || slices.ContainsFunc(operations[:i], o.isSameVoid) {
			continue
		}
		if totals = addChanges(totals, o.listBalanceChanges(adjustments)); len(totals) > maxBalanceChanges {
			return nil
		}
	}
	return totals
}

// addChanges returns each sum of one of totals and one of changes.
func addChanges(totals map[int64]bool, changes []int64) map[int64]bool {
	nextTotals := make(map[int64]bool, 2*len(totals))
	for total := range totals {
		for _, change := range changes {
			nextTotals[total+change] = true
		}
	}
	return nextTotals
}

// getBalanceAmount returns the absolute change of the balance for one period of the operation.
func (o *operation) getBalanceAmount() (amount int64, isKnown bool) {
	return money.ApplyRule(o.Baseline.Expectation.Balance, o.GetMovedAmount())
}

func (o *operation) getBalanceChange() int64 {
	amount, _ := o.getBalanceAmount()
	return o.Baseline.BalanceSign * amount
}

// isSameVoid reports whether o and other void the same payment, which releases its amount only once.
func (o *operation) isSameVoid(other *operation) bool {
	return o.Kind == history.OperationVoid && other.Kind == o.Kind && other.Order == o.Order && other.Parent == o.Parent
}

// listBalanceChanges returns each change of the balance that the operation's outcome allows.
// One of adjustments is added to the change of an operation that is applied.
func (o *operation) listBalanceChanges(adjustments map[int64]bool) []int64 {
	isOptional := !o.hasSucceeded() && !o.isConfirmedAsDuplicate() && !o.isRecordedAsDone() || o.mayShareResult()
	if isApplied, isDecided := o.getLedgerOutcome(); isDecided && !isApplied {
		return []int64{0}
	} else if isDecided {
		isOptional = false
	}
	periodCount := max(1, o.Baseline.PeriodCount)
	changes := slices.Collect(maps.Keys(addChanges(adjustments, []int64{int64(periodCount) * o.getBalanceChange()})))
	if isOptional || periodCount > 1 && o.group.hasFailure() {
		for appliedCount := range int64(periodCount) {
			changes = append(changes, appliedCount*o.getBalanceChange())
		}
	}
	return append(changes, o.listChangesAfterRelease()...)
}

// isRecordedAsDone reports whether the lookup shows that the operation is complete, although no response may have reported that.
func (o *operation) isRecordedAsDone() bool {
	g := o.group
	isOnlyRecord := len(g.operations) == 1 && len(g.records) == 1 && o.Baseline.RecordCount == 1
	return o.Baseline.PeriodCount <= 1 && (o.hasRecordInState(history.RecordDone) || isOnlyRecord && g.countRecords(history.RecordDone) == 1) && !g.hasReversal()
}

// mayShareResult reports whether the operation's success may describe the result of another operation with its key or its order.
// An effect of its own excludes that, and so does an id of its own if there is no ledger.
func (o *operation) mayShareResult() bool {
	hasOwnID := o.Baseline.CreatesResource && !o.group.hasOperation(func(other *operation) bool {
		return other != o && other.Name == o.Name && other.resourceID == o.resourceID
	})
	hasOwnResult := len(o.effects) > 0 || !o.usesLedger() && hasOwnID
	return !hasOwnResult && (len(o.siblings) > 0 || o.hasConflictingOperation())
}

// listChangesAfterRelease returns the net changes of an authorization whose uncaptured remainder has returned to the balance,
// which a partial or failed capture may cause.
func (o *operation) listChangesAfterRelease() (changes []int64) {
	captures := filterItems(o.group.listOperations(history.OperationCapture), func(capture *operation) bool { return capture.Order == o.Order })
	if !o.isAuthorization() || len(captures) == 0 {
		return nil
	}
	capturedAmounts := map[int64]bool{0: true}
	for _, capture := range filterItems(captures, (*operation).mayBeApplied) {
		capturedAmounts = addChanges(capturedAmounts, []int64{0, capture.Amount})
		maps.DeleteFunc(capturedAmounts, func(amount int64, _ bool) bool { return amount > o.Amount })
	}
	for capturedAmount := range capturedAmounts {
		if retainedAmount, _ := money.ApplyRule(o.Baseline.Expectation.Balance, capturedAmount); capturedAmount != 0 {
			// The service may keep the fee of the whole authorization.
			changes = append(changes, o.Baseline.BalanceSign*retainedAmount, o.getBalanceChange()-o.Baseline.BalanceSign*(o.Amount-capturedAmount))
		} else if o.group.hasFailure() {
			changes = append(changes, 0)
		}
	}
	return changes
}
