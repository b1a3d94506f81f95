package service

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// maxAttempts limits the worker's retries. The payment then needs review, though its client can still retry.
const maxAttempts = 5

const renewLeaseSQL = `UPDATE operations SET attempts = attempts + 1, lease_until = now() + $1::interval `

// runWorker completes the operations that a crash or an error interrupted, in case their clients never retry.
func (s *service) runWorker(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.leaseDuration):
			s.resumeExpiredOperations(ctx)
		}
	}
}

func (s *service) resumeExpiredOperations(ctx context.Context) {
	s.resumeOperationsIf(ctx, `id IN (
		SELECT id FROM operations WHERE state = 'admitted' AND lease_until <= now() AND attempts < $2
		ORDER BY lease_until LIMIT 32 FOR UPDATE SKIP LOCKED)`)
}

// resumeOperationsIf leases and resumes the operations whose rows meet condition, in which $2 is maxAttempts.
func (s *service) resumeOperationsIf(ctx context.Context, condition string) {
	expiredOps, err := queryRows[operation](ctx, s, renewLeaseSQL+`WHERE `+condition+` RETURNING `+operationColumns, s.leaseDuration, maxAttempts)
	if err != nil && ctx.Err() == nil {
		s.log.Warn("poll failed", "error", err)
		s.pool.Reset() // after an outage, each broken connection would fail one more poll
	}
	for _, op := range expiredOps {
		s.backgroundTasks.Go(func() {
			if _, err := s.variant.resumeOperation(ctx, op); err != nil {
				s.log.Warn("attempt failed", "operation", op.ID, "attempt", op.Attempts, "error", err)
			}
		})
	}
}

// takeOverOperation resumes op if its lease has expired, and returns errInFlight otherwise.
func (s *service) takeOverOperation(ctx context.Context, op operation) (operation, error) {
	renewedOp, err := s.queryOperation(ctx, renewLeaseSQL+`
		WHERE id = $2 AND state IN ('claimed', 'admitted') AND lease_until <= now() RETURNING `+operationColumns, s.leaseDuration, op.ID)
	if errors.Is(err, pgx.ErrNoRows) {
		return op, errInFlight
	}
	if err != nil {
		return op, err
	}
	return s.variant.resumeOperation(ctx, renewedOp)
}

// resumeOperation continues op under the same provider key, because the previous lease holder may still be running.
func (s *service) resumeOperation(ctx context.Context, op operation) (operation, error) {
	return s.advanceOperation(ctx, op)
}
