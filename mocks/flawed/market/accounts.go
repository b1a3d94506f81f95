package market

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
)

// platformAccount receives the marketplace's commission.
const platformAccount = "platform"

type account struct{ Balance int64 }

// creditAccount creates an account at its first entry.
func (s *service) creditAccount(ctx context.Context, name string, amount int64) error {
	return s.execSQL(ctx, `INSERT INTO accounts VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET balance = accounts.balance + $2`, name, amount)
}

// debitAccount checks the balance and reduces it in one update. It reports whether the balance covered the payout.
func (s *service) debitAccount(ctx context.Context, p payout) (bool, error) {
	accounts, err := queryRows[account](ctx, s, `UPDATE accounts SET balance = balance - $2 WHERE name = $1 AND balance >= $2 RETURNING balance`, p.Account, p.Amount)
	return len(accounts) > 0, err
}

func (s *service) getAccount(ctx context.Context, r *http.Request) (response, error) {
	accounts, err := queryRows[account](ctx, s, `SELECT balance FROM accounts WHERE name = $1`, chi.URLParam(r, "name"))
	if len(accounts) == 0 {
		return response{status: http.StatusNotFound}, err
	}
	return response{status: http.StatusOK, Balance: &accounts[0].Balance}, err
}

func (s *service) createDeposit(ctx context.Context, r *http.Request) (response, error) {
	body, isValid := readBody(r)
	if !isValid {
		return invalidRequest, nil
	}
	return response{status: http.StatusCreated}, s.creditAccount(ctx, chi.URLParam(r, "name"), body.Amount)
}
