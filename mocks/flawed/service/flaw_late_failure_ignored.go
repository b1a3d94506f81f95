package service

import "context"

// lateFailureIgnored treats a success as final, and discards the provider's report that it has failed.
type lateFailureIgnored struct{ *service }

// applyLateOutcome handles disputes. A failure event for an operation that has succeeded must be out of order.
func (s lateFailureIgnored) applyLateOutcome(ctx context.Context, op operation, status state) error {
	if status != disputed {
		return nil
	}
	return s.revertOperation(ctx, op, status)
}
