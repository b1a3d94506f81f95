package market

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"
)

// payoutState is the lifecycle state of a payout.
//
//	debited ──(Stripe call)──> sent ──(payout.failed)──> returned
//	   └──> refused
type payoutState string

const (
	debited  payoutState = "debited"
	sent     payoutState = "sent"
	returned payoutState = "returned"
	refused  payoutState = "refused"
)

type payout struct {
	ID, Account string
	Amount      int64
	State       payoutState
}

const payoutColumns = `id, account, amount, state`

func (s *service) createPayout(ctx context.Context, r *http.Request) (response, error) {
	body, isValid := readBody(r)
	if !isValid {
		return invalidRequest, nil
	}
	requested := payout{ID: "out_" + rand.Text(), Account: chi.URLParam(r, "name"), Amount: body.Amount}
	p, err := s.claimPayout(ctx, r.Header.Get("Idempotency-Key"), requested)
	if err == nil && (p.Account != requested.Account || p.Amount != requested.Amount) {
		return response{status: http.StatusUnprocessableEntity, Error: "key_reused"}, nil
	} else if err == nil && p.State == debited {
		p.State, err = s.sendPayout(ctx, p)
	}
	if p.State == refused {
		return response{status: http.StatusPaymentRequired, Error: "insufficient_funds"}, err
	}
	return response{status: http.StatusAccepted, ID: p.ID}, err
}

// claimPayout returns the payout that owns key. If that is requested, the same transaction debits its account.
func (s *service) claimPayout(ctx context.Context, key string, requested payout) (p payout, err error) {
	err = s.runInTransaction(ctx, func(ctx context.Context) error {
		payouts, err := queryRows[payout](ctx, s, `INSERT INTO payouts (id, key, account, amount) VALUES ($1, $2, $3, $4)
			ON CONFLICT (key) DO UPDATE SET key = $2 RETURNING `+payoutColumns, requested.ID, key, requested.Account, requested.Amount)
		if err != nil {
			return err
		}
		if p = payouts[0]; p.ID != requested.ID {
			return nil
		}
		if isCovered, err := s.variant.debitAccount(ctx, p); isCovered || err != nil {
			return err
		}
		p.State = refused
		return s.execSQL(ctx, `UPDATE payouts SET state = 'refused' WHERE id = $1`, p.ID)
	})
	return p, err
}

// sendPayout may run any number of times, also concurrently: Stripe's key is the payout's id.
func (s *service) sendPayout(ctx context.Context, p payout) (payoutState, error) {
	_, err := s.callStripe(ctx, http.MethodPost, "/v1/payouts", p.ID, url.Values{
		"amount": {fmt.Sprint(p.Amount)}, "currency": {"eur"}, "metadata[payout]": {p.ID}, "metadata[account]": {p.Account},
	})
	if errors.Is(err, errInsufficientBalance) {
		return refused, s.variant.returnPayout(ctx, p.ID, refused)
	} else if err != nil {
		return debited, err
	}
	return sent, s.markPayoutSent(ctx, p.ID)
}

func (s *service) markPayoutSent(ctx context.Context, payoutID string) error {
	return s.execSQL(ctx, `UPDATE payouts SET state = 'sent' WHERE id = $1 AND state = 'debited'`, payoutID)
}

// returnPayout credits the account only in the statement that changes the state, since a failure can be reported repeatedly.
func (s *service) returnPayout(ctx context.Context, payoutID string, newState payoutState) error {
	return s.execSQL(ctx, `
		WITH failed AS (UPDATE payouts SET state = $2 WHERE id = $1 AND state IN ('debited', 'sent') RETURNING account, amount)
		UPDATE accounts SET balance = balance + amount FROM failed WHERE name = account`, payoutID, newState)
}

// resendPayouts completes the payouts that a crash or an error interrupted, in case their clients never retry.
func (s *service) resendPayouts(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		payouts, err := queryRows[payout](ctx, s, `UPDATE payouts SET attempts = attempts + 1, due = now() + attempts * interval '200 milliseconds'
			WHERE state = 'debited' AND due <= now() AND attempts < 8 RETURNING `+payoutColumns)
		if logFailure("poll", err); err != nil {
			s.pool.Reset() // after an outage, each broken connection would fail one more poll
		}
		for _, p := range payouts {
			_, err := s.sendPayout(ctx, p)
			logFailure("payout", err)
		}
	}
}
