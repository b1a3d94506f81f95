package service

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// lostUpdate reads the refunded total, adds to it in memory, and writes the sum.
type lostUpdate struct{ *service }

// saveOutcome adds a successful refund to the payment that it has loaded, and saves its amounts, as an ORM does.
func (s lostUpdate) saveOutcome(ctx context.Context, op operation, result outcome) error {
	if op.Kind != refund || result.state != succeeded {
		return s.settleOperationIf(ctx, openCondition, op, result)
	}
	p, err := s.loadPayment(ctx, op)
	if err != nil {
		return err
	}
	p.Refunded += op.Amount
	return s.execSQL(ctx, `
		WITH settled AS (UPDATE operations SET state = 'succeeded' WHERE id = @id AND `+openCondition+` RETURNING payment_id)
		UPDATE payments SET reserved = @reserved, refunded = @refunded FROM settled WHERE id = payment_id`,
		pgx.NamedArgs{"id": op.ID, "reserved": p.Reserved, "refunded": p.Refunded})
}
