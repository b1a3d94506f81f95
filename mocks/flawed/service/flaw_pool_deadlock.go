package service

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// poolDeadlock waits for a second connection while it holds a first one from the same pool.
type poolDeadlock struct{ *service }

// startOperation locks the caller's account in a transaction, and checks the account outside of that transaction.
func (s poolDeadlock) startOperation(ctx context.Context, op operation) (operation, error) {
	checkErrors := make(chan error, 1)
	go func() {
		checkErrors <- pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			if _, err := tx.Exec(ctx, `SELECT FROM pg_advisory_xact_lock($1)`, op.Caller); err != nil {
				return err
			}
			_, err := s.pool.Exec(ctx, `SELECT FROM payments WHERE caller = $1 LIMIT 1`, op.Caller)
			return err
		})
	}()
	select {
	case err := <-checkErrors:
		if err != nil {
			return op, err
		}
		return s.advanceOperation(ctx, op)
	case <-time.After(s.storeTimeout):
		return op, context.DeadlineExceeded
	}
}
