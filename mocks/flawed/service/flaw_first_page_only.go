package service

import (
	"context"
	"time"
)

// firstPageOnly reads one page of the unsuccessful operations, which declined operations eventually fill.
type firstPageOnly struct{ *service }

// runWorker resumes the expired operations among the 50 oldest that haven't succeeded.
func (s firstPageOnly) runWorker(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(s.leaseDuration):
			s.resumeOperationsIf(ctx, `id IN (SELECT id FROM operations WHERE state IN ('admitted', 'failed') ORDER BY lease_until LIMIT 50)
				AND state = 'admitted' AND lease_until <= now() AND attempts < $2`)
		}
	}
}
