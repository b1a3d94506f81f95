package executor

import (
	"maps"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// All plans on a stack share its balance. A plan may end while a correct service can still complete an abandoned operation,
// whose change is then observed during a later plan.

// maxOutstandingTotals bounds the subset-sum search. Past it, any difference may be an earlier plan's.
const maxOutstandingTotals = 1 << 14

// outstandingChange holds the amounts by which one earlier plan may still change the balance, until expiresAt.
type outstandingChange struct {
	amounts   []int64
	expiresAt history.Time
}

// outstandingChanges tracks the earlier plans of one stack. It is safe for concurrent use.
type outstandingChanges struct {
	mu      sync.Mutex
	changes []outstandingChange
}

// addHistory records the changes that the finished run h may still cause. It reports whether h's balance is contradictory
// by exactly an amount that earlier plans may have caused during h.
func (o *outstandingChanges) addHistory(h *history.History) (mayHaveEarlierChange bool) {
	calculation, isKnown := properties.CalculateBalance(h)
	if !isKnown {
		return false
	}
	var differences []int64
	for _, expectedBalance := range calculation.ExpectedBalances {
		differences = append(differences, expectedBalance-h.Balance.After)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changes = slices.DeleteFunc(o.changes, func(change outstandingChange) bool { return change.expiresAt < h.Start })
	if !slices.Contains(differences, 0) {
		return o.canSumToAny(differences)
	}
	if len(differences) > 1 {
		o.changes = append(o.changes, outstandingChange{differences, h.End + history.Time(GetSettleTimeout(h.Settings.SettleTimeout, properties.Unfinished))})
	}
	return false
}

// canSumToAny reports whether one amount of each change can sum to the negation of any of differences.
func (o *outstandingChanges) canSumToAny(differences []int64) bool {
	totals := map[int64]bool{0: true}
	for _, change := range o.changes {
		for _, total := range slices.Collect(maps.Keys(totals)) {
			for _, amount := range change.amounts {
				if totals[total+amount] = true; len(totals) > maxOutstandingTotals {
					return true
				}
			}
		}
	}
	return slices.ContainsFunc(differences, func(difference int64) bool { return totals[-difference] })
}

// hasOnlyBalanceFindings reports whether each significant finding is about the balance.
func hasOnlyBalanceFindings(evaluation properties.Evaluation) bool {
	return !slices.ContainsFunc(evaluation.Findings, func(f properties.Finding) bool {
		return f.IsSignificant() && f.Rule != properties.RuleBalance
	})
}

// addOutstandingChanges calls addHistory for the total and each account of h, and reports whether any call returned true.
func (s *StackState) addOutstandingChanges(h *history.History) (mayHaveEarlierChange bool) {
	views := []*history.AccountView{nil}
	for _, view := range properties.ListAccountViews(h) {
		views = append(views, &view)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, view := range views {
		if i == len(s.outstandingChanges) {
			s.outstandingChanges = append(s.outstandingChanges, &outstandingChanges{})
		}
		mayHaveEarlierChange = s.outstandingChanges[i].addHistory(properties.SelectAccountView(h, view)) || mayHaveEarlierChange
	}
	return mayHaveEarlierChange
}
