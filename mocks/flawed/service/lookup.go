package service

import (
	"context"
	"net/http"
)

type payment struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Amount   int64  `json:"amount"`
	Currency string `json:"currency"`
	Captured int64  `json:"captured"`
	Reserved int64  `json:"-"`
	Refunded int64  `json:"refunded"`
}

// loadPayment returns the payment that op refers to, or pgx.ErrNoRows.
func (s *service) loadPayment(ctx context.Context, op operation) (payment, error) {
	return getFirstRow(queryRows[payment](ctx, s, `
		SELECT id, status, amount, currency, captured, reserved, refunded
		FROM payments WHERE id = $1 AND caller = $2`, op.PaymentID, op.Caller))
}

// listPayments returns up to 100 payments of one order.
func (s *service) listPayments(r *http.Request, caller int) response {
	reference := r.URL.Query().Get("reference")
	if !isPrintableText(reference) {
		return newErrorResponse(http.StatusBadRequest, "invalid", "reference "+printableTextRequirement)
	}
	payments, err := queryRows[payment](r.Context(), s, `
		SELECT id, amount, currency, captured, refunded,
		       CASE WHEN id IN (SELECT payment_id FROM operations
		                        WHERE state = 'admitted' AND (attempts > $3 OR attempts = $3 AND lease_until <= now())) THEN 'needs_review'
		            WHEN reserved > refunded THEN 'refunding'
		            ELSE status END AS status
		FROM payments WHERE caller = $1 AND reference = $2 ORDER BY id LIMIT 100`, caller, reference, maxAttempts)
	if err != nil {
		return s.variant.buildErrorResponse(err)
	}
	return response{http.StatusOK, struct {
		Data []payment `json:"data"`
	}{payments}}
}
