package service

import "context"

// refundAfterDispute refunds a payment whose amount a chargeback has already returned.
type refundAfterDispute struct{ *service }

// applyLateOutcome only logs a dispute, which the finance team handles in the provider's dashboard.
func (s refundAfterDispute) applyLateOutcome(ctx context.Context, op operation, status state) error {
	if status == disputed {
		s.log.Warn("payment disputed", "payment", op.PaymentID)
		return nil
	}
	return s.revertOperation(ctx, op, status)
}
