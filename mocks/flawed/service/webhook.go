package service

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"
)

// handleWebhook receives the outcome of a pending call, or the change of a success.
// The provider redelivers the event after any status other than 2xx.
func (s *service) handleWebhook(r *http.Request) response {
	body, err := io.ReadAll(r.Body)
	if err != nil || !s.variant.hasValidSignature(r.Header, body) {
		return newErrorResponse(http.StatusUnauthorized, "bad_signature", "Signature must be the body's HMAC-SHA256, in hex")
	}
	var event struct {
		ID, Reference string
		Status        state
	}
	if json.Unmarshal(body, &event) != nil || !slices.Contains([]state{pending, succeeded, failed, disputed}, event.Status) {
		return newErrorResponse(http.StatusBadRequest, "invalid", "the event needs a status of pending, succeeded, failed or disputed")
	}
	op, err := s.loadOperation(r.Context(), event.Reference)
	isOwn := false
	if err == nil {
		isOwn, err = s.variant.isOwnEffect(r.Context(), op, event.ID)
	}
	switch {
	case !isOwn:
	case op.State == succeeded && (event.Status == failed || event.Status == disputed):
		err = s.variant.applyLateOutcome(r.Context(), op, event.Status)
	case event.Status == disputed:
		err = errInFlight // the success hasn't been saved yet, and the provider redelivers the event
	default:
		err = s.variant.applyEvent(r.Context(), op, outcome{state: event.Status, providerID: event.ID})
	}
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		s.log.Warn("webhook failed", "operation", event.Reference, "error", err)
		return s.variant.buildErrorResponse(err)
	}
	return response{http.StatusOK, struct{}{}}
}

// hasValidSignature requires a signature, because anyone can send a request to the webhook's route.
func (s *service) hasValidSignature(header http.Header, body []byte) bool {
	return hmac.Equal([]byte(header.Get("Signature")), s.computeSignature(body))
}

func (s *service) computeSignature(body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(s.webhookSecret))
	mac.Write(body)
	return hex.AppendEncode(nil, mac.Sum(nil))
}

// isOwnEffect reports whether providerID is the result of op's call. On a shared account, another site can use op's reference.
func (s *service) isOwnEffect(ctx context.Context, op operation, providerID string) (bool, error) {
	if !s.isAccountShared {
		return true, nil
	}
	ownIDs, err := queryRows[struct{ EffectID string }](ctx, s, `SELECT effect_id FROM operations WHERE id = $1 AND effect_id <> ''`, op.ID)
	if err == nil && len(ownIDs) == 0 && !op.isFinal() {
		err = errInFlight // the call's response hasn't been saved yet, and the provider redelivers the event
	}
	return len(ownIDs) > 0 && ownIDs[0].EffectID == providerID, err
}

// applyEvent does not modify a final operation, because events arrive duplicated, late and out of order.
func (s *service) applyEvent(ctx context.Context, op operation, result outcome) error {
	return s.settleOperationIf(ctx, openCondition, op, result)
}

// disputed is the status of the event that reports a chargeback.
const disputed state = "disputed"

// applyLateOutcome handles the failure or dispute of an operation that has succeeded. Both take its money back.
func (s *service) applyLateOutcome(ctx context.Context, op operation, status state) error {
	return s.revertOperation(ctx, op, status)
}

// revertOperation removes op's amount from its payment, once. The operation's state stays, so its replay doesn't change.
func (s *service) revertOperation(ctx context.Context, op operation, status state) error {
	return s.execSQL(ctx, `
		WITH reverted AS (UPDATE operations SET is_reverted = true WHERE id = $1 AND NOT is_reverted
		                  RETURNING payment_id, kind, CASE WHEN kind = 'refund' THEN amount ELSE 0 END AS refund_amount)
		UPDATE payments
		SET status = CASE WHEN kind = 'refund' THEN status ELSE $2 END, captured = CASE WHEN kind = 'refund' THEN captured ELSE 0 END,
		    reserved = reserved - refund_amount, refunded = refunded - refund_amount
		FROM reverted WHERE id = payment_id`, op.ID, status)
}
