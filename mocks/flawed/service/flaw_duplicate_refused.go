package service

import (
	"context"
	"errors"
)

// duplicateRefused gives a final refusal to a duplicate of a request that is still running.
type duplicateRefused struct{ *service }

// handleUnfinishedOperation refuses the duplicate, since the first request has already reserved the amount.
func (s duplicateRefused) handleUnfinishedOperation(ctx context.Context, existingOp operation) (operation, error) {
	if existingOp.State == pending {
		return existingOp, nil
	}
	op, err := s.takeOverOperation(ctx, existingOp)
	if errors.Is(err, errInFlight) {
		op.State = refused
		return op, nil
	}
	return op, err
}
