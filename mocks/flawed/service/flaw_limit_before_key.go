package service

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// limitBeforeKey validates a refund against the payment before it looks up the key.
type limitBeforeKey struct{ *service }

// submitRequest rejects a refund that exceeds the remaining amount.
func (s limitBeforeKey) submitRequest(ctx context.Context, req request) (operation, error) {
	op := s.newOperation(req)
	if op.Kind == refund {
		p, err := s.loadPayment(ctx, op)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return op, err
		}
		if p.Refunded+op.Amount > p.Captured {
			return operation{State: refused}, nil
		}
	}
	return s.variant.executeOperationOnce(ctx, op)
}
