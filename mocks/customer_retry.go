package mocks

import (
	"context"
	"time"
)

// customerRetryTimeout bounds a customer's wait for a service that doesn't acknowledge an event.
const customerRetryTimeout = 2 * time.Second

// waitForAcknowledgement blocks until the effect has no pending webhook. It returns at once for an empty effectID.
func (s *Set) waitForAcknowledgement(ctx context.Context, effectID string) {
	ctx, cancel := context.WithTimeout(ctx, customerRetryTimeout)
	defer cancel()
	for ctx.Err() == nil {
		changeSignal := s.WatchChanges()
		if effect, _ := s.GetEffect(effectID); effect.PendingWebhookCount == 0 {
			return
		}
		select {
		case <-changeSignal:
		case <-ctx.Done():
		}
	}
}

// retryAsCustomer performs action after the attempt with previousEffectID, which may be empty. The service gets that attempt's
// events both before and after the new attempt's, since a race would test only one of those orders.
func (s *Set) retryAsCustomer(ctx context.Context, checkoutID string, action CustomerAction, previousEffectID string) (CustomerResult, error) {
	s.waitForAcknowledgement(ctx, previousEffectID)
	result, err := s.ActAsCustomer(checkoutID, action)
	if err == nil && previousEffectID != "" {
		s.waitForAcknowledgement(ctx, result.EffectID)
		_ = s.RedeliverWebhooks(ctx, previousEffectID) // a duplicate may be lost
	}
	return result, err
}
