package service

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// jobBeforeCommit enqueues a job outside the transaction that writes the job's input.
type jobBeforeCommit struct{ *service }

// startOperation enqueues the job before the commit, so that an admitted operation always has a job.
func (s jobBeforeCommit) startOperation(ctx context.Context, op operation) (operation, error) {
	err := s.runInTransaction(ctx, func(txCtx context.Context) (err error) {
		if op, err = s.admitOperation(txCtx, op); err != nil || op.State != admitted {
			return err
		}
		// Like a broker's client, this uses another connection. The delay leaves time for the commit.
		return s.execSQL(ctx, `INSERT INTO jobs VALUES ($1, now() + interval '25 ms')`, op.ID)
	})
	return op, err
}

// handleUnfinishedOperation repeats the 202 for an operation that has a job.
func (s jobBeforeCommit) handleUnfinishedOperation(ctx context.Context, existingOp operation) (operation, error) {
	if existingOp.State == claimed {
		return s.variant.startOperation(ctx, existingOp)
	}
	return existingOp, nil
}

// runWorker runs each job until its operation needs no further call.
func (s jobBeforeCommit) runWorker(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(s.leaseDuration / 2) {
		jobs, _ := queryRows[struct{ ID string }](ctx, s.service, `UPDATE jobs SET due = now() + $1::interval WHERE due <= now() RETURNING id`, 2*s.leaseDuration)
		for _, job := range jobs {
			s.backgroundTasks.Go(func() {
				op, err := s.queryOperation(ctx, renewLeaseSQL+`WHERE id = $2 AND state = 'admitted' AND attempts < $3 RETURNING `+operationColumns,
					s.leaseDuration, job.ID, maxAttempts)
				if errors.Is(err, pgx.ErrNoRows) {
					_ = s.execSQL(ctx, `DELETE FROM jobs WHERE id = $1`, job.ID)
				} else if err == nil {
					_, _ = s.variant.performOperation(ctx, op) // the job runs again after an error
				}
			})
		}
	}
}
