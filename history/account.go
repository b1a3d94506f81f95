package history

import "slices"

// AccountView identifies one figure of one entry of the target's `balance`, which may stand for an account of each order.
type AccountView struct {
	// Index is that of the entry.
	Index      int  `json:"index"`
	IsReserved bool `json:"reserved,omitempty"`
}

// AccountBalance is one figure of one account. History.Balance is the sum of those that aren't reserved amounts.
type AccountBalance struct {
	AccountView
	Balance
	// Name is the path of the account's request.
	Name string `json:"name"`
	// MinAmount is nil if the account has no lower limit.
	MinAmount *int64 `json:"min,omitempty"`
}

// AccountChange is the change that an operation makes to an AccountView. A view that an operation doesn't list is unchanged.
type AccountChange struct {
	AccountView
	// Sign multiplies the operation's amount. It is 0 if the change is another amount, such as a share or a fee.
	Sign int64 `json:"sign,omitempty"`
}

// FindAccountChange returns the operation's change to view, and whether it has one.
func (b OperationBaseline) FindAccountChange(view AccountView) (change AccountChange, isFound bool) {
	if i := slices.IndexFunc(b.AccountChanges, func(c AccountChange) bool { return c.AccountView == view }); i >= 0 {
		return b.AccountChanges[i], true
	}
	return change, false
}

// SumAccounts returns the total of each view of accounts.
func SumAccounts(accounts []AccountBalance) map[AccountView]Balance {
	totals := map[AccountView]Balance{}
	for _, account := range accounts {
		total := totals[account.AccountView]
		totals[account.AccountView] = Balance{total.Before + account.Before, total.After + account.After}
	}
	return totals
}
