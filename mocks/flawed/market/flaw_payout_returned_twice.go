package market

import "context"

// payoutReturnedTwice credits the account for each report of a failure.
type payoutReturnedTwice struct{ *service }

// returnPayout changes the state and credits the account in one statement.
func (s payoutReturnedTwice) returnPayout(ctx context.Context, payoutID string, newState payoutState) error {
	return s.execSQL(ctx, `
		WITH failed AS (UPDATE payouts SET state = $2 WHERE id = $1 RETURNING account, amount)
		UPDATE accounts SET balance = balance + amount FROM failed WHERE name = account`, payoutID, newState)
}
