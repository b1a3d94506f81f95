package market

import "context"

// overdraftRace checks the balance in one statement, and reduces it in another.
type overdraftRace struct{ *service }

// debitAccount reports whether the balance covered the payout. It runs in a transaction.
func (s overdraftRace) debitAccount(ctx context.Context, p payout) (bool, error) {
	accounts, err := queryRows[account](ctx, s.service, `SELECT balance FROM accounts WHERE name = $1`, p.Account)
	if len(accounts) == 0 || accounts[0].Balance < p.Amount {
		return false, err
	}
	return true, s.creditAccount(ctx, p.Account, -p.Amount)
}
