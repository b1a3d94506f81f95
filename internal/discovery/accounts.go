package discovery

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/target"
)

// listAccountChanges returns the changes that the operation's first request made to each view of the target's accounts.
func (r baselineRun) listAccountChanges(operation history.Operation) (changes []history.AccountChange) {
	snapshotBefore, snapshotAfter := r.findSnapshots()
	totalsBefore, amount := history.SumAccounts(snapshotBefore.Accounts), operation.GetMovedAmount()*int64(max(1, operation.Baseline.PeriodCount))
	for view, total := range history.SumAccounts(snapshotAfter.Accounts) {
		switch delta := total.After - totalsBefore[view].After; delta {
		case 0:
		case amount, -amount:
			changes = append(changes, history.AccountChange{AccountView: view, Sign: delta / amount})
		default:
			changes = append(changes, history.AccountChange{AccountView: view})
		}
	}
	slices.SortFunc(changes, func(a, b history.AccountChange) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), slices.Index([]bool{false, true}, a.IsReserved)-slices.Index([]bool{false, true}, b.IsReserved))
	})
	return changes
}

// isInternalTransfer reports whether the operation leaves the total of several accounts unchanged, and changes one by its amount.
func isInternalTransfer(t *target.Target, baseline history.OperationBaseline, totalDelta int64) bool {
	return len(t.Balances) > 1 && totalDelta == 0 && slices.ContainsFunc(baseline.AccountChanges, func(c history.AccountChange) bool { return c.Sign != 0 && !c.IsReserved })
}

// canOverdraw reports whether a plan may drain an account with a minimum that the operation debits: later plans must not depend on it.
func (d *discoverer) canOverdraw(baseline history.OperationBaseline) bool {
	return slices.ContainsFunc(baseline.AccountChanges, func(c history.AccountChange) bool {
		balance := d.target.Balances[c.Index]
		return c.Sign < 0 && !c.IsReserved && balance.MinAmount != nil && (balance.IsPerOrder || d.Pool.CanStartTemporaryStack())
	})
}
