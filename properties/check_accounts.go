package properties

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// This file checks the single accounts of a target with several, and their reserved amounts. The other checks have their total,
// which a transfer between two of them leaves unchanged however often it is applied.

// RuleOverdraft is the rule of a finding about an account below its minimum.
const RuleOverdraft = "overdraft"

// ListAccountViews returns the views that h has besides its total.
func ListAccountViews(h *history.History) (views []history.AccountView) {
	hasSeveral := slices.ContainsFunc(h.Accounts, func(a history.AccountBalance) bool { return a.Index > 0 })
	for _, account := range h.Accounts {
		if (hasSeveral || account.IsReserved) && !slices.Contains(views, account.AccountView) && h.Balance != nil {
			views = append(views, account.AccountView)
		}
	}
	return views
}

// SelectAccountView returns the history that h would be if view were the service's only balance. A nil view selects the total.
func SelectAccountView(h *history.History, view *history.AccountView) *history.History {
	if view == nil {
		return h
	}
	result := *h
	result.Balance, result.Operations = new(history.SumAccounts(h.Accounts)[*view]), slices.Clone(h.Operations)
	for i := range result.Operations {
		baseline := &result.Operations[i].Baseline
		change, isFound := baseline.FindAccountChange(*view)
		baseline.BalanceSign, baseline.Expectation.Balance = change.Sign, history.AmountRule{IsUnchecked: isFound && change.Sign == 0}
	}
	return &result
}

// checkAccountViews returns the findings about the balance of each view, unless the total already has one.
func (index *historyIndex) checkAccountViews() (findings []Finding) {
	isBalanceFinding := func(f Finding) bool { return f.Rule == RuleBalance }
	// An operation that awaits a person keeps its reservation.
	mayKeepReservation := slices.ContainsFunc(index.groups, func(g *orderGroup) bool {
		return g.hasParkedRecord() || g.hasPendingEffect() || g.faults.hidesOutcome || g.faults.savesResponse
	})
	for _, view := range ListAccountViews(index.history) {
		if len(findings) > 0 || slices.ContainsFunc(index.findings, isBalanceFinding) || view.IsReserved && mayKeepReservation {
			continue
		}
		viewIndex, _ := attributeAndCheck(SelectAccountView(index.history, &view))
		name := "the balance of "
		if view.IsReserved {
			name = "the reserved amount of "
		}
		name += filterItems(index.history.Accounts, func(a history.AccountBalance) bool { return a.AccountView == view })[0].Name
		for _, finding := range filterItems(viewIndex.findings, isBalanceFinding) {
			finding.Account, finding.Summary = &view, strings.Replace(finding.Summary, "the balance", name, 1)
			findings = append(findings, finding)
		}
	}
	return findings
}

// checkOverdrafts is the part of within-limits that concerns the accounts. They are shared, so the first group reports them.
func (g *orderGroup) checkOverdrafts() (isTested bool) {
	for _, account := range g.history.Accounts {
		if account.MinAmount == nil || g != g.groups[0] || g.history.Balance == nil {
			continue
		}
		// The provider can take money back whatever the account holds.
		isTakenBack := slices.ContainsFunc(g.groups, (*orderGroup).hasOptionalOutcome)
		if isTested = true; account.After < min(*account.MinAmount, account.Before) && !isTakenBack {
			g.addFinding(RuleOverdraft, Standing, citeOperations(filterItems(g.allOperations, func(o *operation) bool { return o.mayBeApplied() && o.debitsAccount(account) })...),
				fmt.Sprintf("the balance of %s is %s, below its minimum of %s", account.Name, g.formatMoney(account.After), g.formatMoney(*account.MinAmount)),
				fmt.Sprintf("It was %s before, which didn't cover all of these operations.", g.formatMoney(account.Before)))
		}
	}
	return isTested
}

func (o *operation) debitsAccount(account history.AccountBalance) bool {
	change, _ := o.Baseline.FindAccountChange(account.AccountView)
	reservedChange, _ := o.Baseline.FindAccountChange(history.AccountView{Index: account.Index, IsReserved: true})
	return change.Sign < 0 || reservedChange.Sign > 0
}

// mayLackFunds reports whether the operation debits an account that doesn't cover all operations which debit it.
func (o *operation) mayLackFunds() bool {
	return slices.ContainsFunc(o.group.history.Accounts, func(account history.AccountBalance) bool {
		debits := filterItems(o.group.allOperations, func(other *operation) bool { return other.debitsAccount(account) })
		return account.MinAmount != nil && slices.Contains(debits, o) && sumRequestedAmounts(debits) > account.Before-*account.MinAmount
	})
}
