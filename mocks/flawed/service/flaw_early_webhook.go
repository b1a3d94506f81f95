package service

import "context"

// earlyWebhook acknowledges and discards an event that arrives before the response to its call has been saved.
type earlyWebhook struct{ *service }

// applyEvent completes an operation that is waiting for an event.
func (s earlyWebhook) applyEvent(ctx context.Context, op operation, result outcome) error {
	return s.settleOperationIf(ctx, `state = 'pending'`, op, result)
}
