package service

import (
	"context"
	"time"
)

// jobClaimLost claims a job with no expiry, and sets its lease in a second statement.
type jobClaimLost struct{ *service }

// startOperation responds with 202 immediately, and leaves the operation to the worker.
func (s jobClaimLost) startOperation(ctx context.Context, op operation) (operation, error) {
	return s.admitOperation(ctx, op)
}

// runWorker claims one operation at a time. Like a call of a SQL function, the claim returns a row even if no operation is due.
func (s jobClaimLost) runWorker(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(s.leaseDuration / 3) {
		claim, err := getFirstRow(queryRows[struct{ ID *string }](ctx, s.service, `WITH claimed AS (
				UPDATE operations SET lease_until = 'infinity' WHERE id = (
					SELECT id FROM operations WHERE state = 'admitted' AND lease_until <= now() AND attempts < $1
					LIMIT 1 FOR UPDATE SKIP LOCKED)
				RETURNING id)
			SELECT max(id) AS id FROM claimed`, maxAttempts))
		if err == nil && claim.ID != nil {
			s.backgroundTasks.Go(func() { s.runClaimedOperation(ctx, *claim.ID) })
		}
	}
}

func (s jobClaimLost) runClaimedOperation(ctx context.Context, id string) {
	for ; ctx.Err() == nil; time.Sleep(s.leaseDuration) {
		if op, err := s.queryOperation(ctx, renewLeaseSQL+`WHERE id = $2 RETURNING `+operationColumns, s.leaseDuration, id); err == nil {
			_, _ = s.variant.resumeOperation(ctx, op) // after an error, the lease expires and the operation is claimed again
			return
		}
	}
}
