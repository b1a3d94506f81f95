package properties

import (
	"cmp"
	"maps"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// BalanceCalculation holds the figures with which a reader can verify a finding about the balance, in minor units.
type BalanceCalculation struct {
	Terms []BalanceTerm
	// ExpectedBalances holds the initial balance plus one change of each term, sorted by their distance from the final balance.
	ExpectedBalances []int64
}

// BalanceTerm holds the changes of the balance that the outcome of one operation allows.
type BalanceTerm struct {
	// Operation is an index into History.Operations.
	Operation      int
	AllowedChanges []int64
}

// CalculateBalance returns the expected balance of h. isKnown is false if h has no balance, or an operation's change is unknown.
func CalculateBalance(h *history.History) (calculation BalanceCalculation, isKnown bool) {
	if h.Balance == nil {
		return calculation, false
	}
	index, _ := attributeAndCheck(h)
	operations := filterItems(index.allOperations, (*operation).mayBeApplied)
	for change := range computeAllowedChanges(operations) {
		calculation.ExpectedBalances = append(calculation.ExpectedBalances, h.Balance.Before+change)
	}
	getDistance := func(balance int64) int64 { return max(balance-h.Balance.After, h.Balance.After-balance) }
	slices.SortFunc(calculation.ExpectedBalances, func(a, b int64) int { return cmp.Or(cmp.Compare(getDistance(a), getDistance(b)), cmp.Compare(a, b)) })
	for i, o := range operations {
		if o.getBalanceChange() != 0 && !slices.ContainsFunc(operations[:i], o.isSameVoid) {
			changes := computeAllowedChanges([]*operation{o})
			calculation.Terms = append(calculation.Terms, BalanceTerm{o.index, slices.Sorted(maps.Keys(changes))})
		}
	}
	return calculation, len(calculation.ExpectedBalances) > 0
}
