package service

import "context"

// resumedInFull omits the amount when it resumes a refund, so the provider refunds the whole charge.
type resumedInFull struct{ *service }

// callProvider identifies a resumed refund by its charge alone, since the provider knows the amount.
func (s resumedInFull) callProvider(ctx context.Context, op operation) (outcome, error) {
	if op.Kind == refund && op.Attempts > 1 {
		op.Amount = 0
	}
	return s.requestOutcome(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
}
