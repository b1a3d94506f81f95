package service

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// admitOperation checks that the payment allows op, and records the intent before any money moves.
func (s *service) admitOperation(ctx context.Context, op operation) (operation, error) {
	switch {
	case op.State != claimed:
		return op, nil
	case op.Kind == capture:
		return s.variant.admitCapture(ctx, op)
	case op.Kind == refund:
		return s.variant.admitRefund(ctx, op)
	case op.Kind == void:
		return s.admitOperationIf(ctx, op, `UPDATE payments p SET status = 'voiding' FROM op
			WHERE `+paymentCondition+` AND p.status = 'authorized'`)
	}
	return s.admitOperationIf(ctx, op, `INSERT INTO payments AS p (id, caller, reference, amount, currency)
		SELECT payment_id, caller, reference, amount, currency FROM op ON CONFLICT DO NOTHING`)
}

const paymentCondition = `p.id = op.payment_id AND p.caller = op.caller`

// admitCapture changes the status only if it is 'authorized', so only one of several concurrent captures and voids succeeds.
func (s *service) admitCapture(ctx context.Context, op operation) (operation, error) {
	return s.admitOperationIf(ctx, op, `UPDATE payments p SET status = 'capturing' FROM op
		WHERE `+paymentCondition+` AND p.status = 'authorized' AND op.amount <= p.amount`)
}

// admitRefund checks the limit and reserves the amount in one update.
func (s *service) admitRefund(ctx context.Context, op operation) (operation, error) {
	return s.admitOperationIf(ctx, op, `UPDATE payments p SET reserved = reserved + op.amount FROM op
		WHERE `+paymentCondition+` AND p.reserved + op.amount <= p.captured`)
}

// admitOperationIf sets op's state to admitted if writeSQL writes a row of payments p, and to refused otherwise.
// writeSQL can read the operation's row as op.
func (s *service) admitOperationIf(ctx context.Context, op operation, writeSQL string) (operation, error) {
	updatedOp, err := s.queryOperation(ctx, `
		WITH op AS (SELECT * FROM operations WHERE id = $1 AND state = 'claimed' FOR UPDATE),
		     booked AS (`+writeSQL+` RETURNING p.currency AS its_currency, p.reference AS its_order, p.provider_id)
		UPDATE operations
		SET state = CASE WHEN provider_id IS NULL THEN 'refused' ELSE 'admitted' END,
		    currency = coalesce(its_currency, currency), reference = coalesce(its_order, reference),
		    parent = coalesce(provider_id, '')
		FROM (SELECT id AS locked FROM op) AS l LEFT JOIN booked ON true
		WHERE id = locked RETURNING `+operationColumns, op.ID)
	if errors.Is(err, pgx.ErrNoRows) {
		updatedOp, err = s.loadOperation(ctx, op.ID) // the instance that took over the lease has already updated the state
	}
	if err != nil {
		return op, err
	}
	return updatedOp, nil
}

// rejectOperation sets op's state to refused, for an operation that the payment does not allow.
func (s *service) rejectOperation(ctx context.Context, op operation) (operation, error) {
	return s.admitOperationIf(ctx, op, `UPDATE payments p SET status = status WHERE false`)
}

// getOrderIndexSQL returns the index that allows one payment for each reference, if oncePerOrder is set.
func (s *service) getOrderIndexSQL() string {
	if !s.oncePerOrder {
		return ""
	}
	return `CREATE UNIQUE INDEX IF NOT EXISTS payments_once ON payments (caller, reference) WHERE status <> 'failed'`
}

// paymentUpdate is the effect of an outcome on a payment's row. An empty string leaves its column unchanged, and amounts are
// added.
type paymentUpdate struct {
	status, providerID           string
	captured, reserved, refunded int64
}

func (s *service) getPaymentUpdate(op operation, result outcome) paymentUpdate {
	switch {
	case result.state == succeeded:
		return getSuccessUpdate(op, result)
	case result.state != pending:
		return s.variant.getFailureUpdate(op)
	case op.Kind.createsPayment():
		return paymentUpdate{status: "processing"}
	}
	return paymentUpdate{}
}

func getSuccessUpdate(op operation, result outcome) paymentUpdate {
	switch op.Kind {
	case authorize:
		return paymentUpdate{status: "authorized", providerID: result.providerID}
	case void:
		return paymentUpdate{status: "voided"}
	case refund:
		return paymentUpdate{refunded: op.Amount}
	}
	return paymentUpdate{status: "succeeded", providerID: result.providerID, captured: op.Amount}
}

// getFailureUpdate reverts the write of admitOperation. After a declined capture or void the hold still exists, so the
// status is authorized.
func (s *service) getFailureUpdate(op operation) paymentUpdate {
	switch op.Kind {
	case capture, void:
		return paymentUpdate{status: "authorized"}
	case refund:
		return paymentUpdate{reserved: -op.Amount}
	}
	return paymentUpdate{status: "failed"}
}

// openCondition makes only the first final outcome apply, even if outcomes arrive repeatedly or out of order.
const openCondition = `state IN ('admitted', 'pending')`

// saveOutcome saves the outcome of a provider call.
func (s *service) saveOutcome(ctx context.Context, op operation, result outcome) error {
	return s.settleOperationIf(ctx, openCondition, op, result)
}

// settleOperationIf writes result to the operation and its payment atomically, if the operation's row meets condition.
func (s *service) settleOperationIf(ctx context.Context, condition string, op operation, result outcome) error {
	op = op.applyOutcome(result)
	update := s.getPaymentUpdate(op, result)
	return s.execSQL(ctx, `
		WITH settled AS (UPDATE operations SET state = @state, amount = @amount, effect_id = @effect_id WHERE id = @id AND (`+condition+`) RETURNING payment_id)
		UPDATE payments
		SET status = coalesce(nullif(@status, ''), status), provider_id = coalesce(nullif(@provider_id, ''), provider_id),
		    amount = CASE WHEN id = @id THEN @amount ELSE amount END,
		    captured = captured + @captured, reserved = reserved + @reserved, refunded = refunded + @refunded
		FROM settled WHERE id = payment_id`,
		pgx.NamedArgs{
			"id": op.ID, "attempts": op.Attempts, "amount": op.Amount, "state": result.state, "status": update.status, "provider_id": update.providerID,
			"captured": update.captured, "reserved": update.reserved, "refunded": update.refunded, "effect_id": result.providerID,
		})
}
