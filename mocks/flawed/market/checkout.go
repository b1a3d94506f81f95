package market

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"
)

type order struct {
	ID, Seller string
	Amount     int64
}

func (o order) getCommission() int64 { return o.Amount / 10 }

func (s *service) createOrder(ctx context.Context, r *http.Request) (response, error) {
	body, isValid := readBody(r)
	if !isValid {
		return invalidRequest, nil
	}
	return response{status: http.StatusCreated}, s.execSQL(ctx, `INSERT INTO orders (id, seller, amount) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		chi.URLParam(r, "id"), body.Seller, body.Amount)
}

// openCheckout returns the page at which the customer pays an open order.
func (s *service) openCheckout(ctx context.Context, r *http.Request) (response, error) {
	orders, err := queryRows[order](ctx, s, `SELECT id, amount FROM orders WHERE id = $1 AND status = 'open'`, chi.URLParam(r, "id"))
	if len(orders) == 0 {
		return response{status: http.StatusBadRequest, Error: "the order is not open"}, err
	}
	session, err := s.callStripe(ctx, http.MethodPost, "/v1/checkout/sessions", s.variant.getSessionKey(orders[0].ID), url.Values{
		"mode": {"payment"}, "success_url": {"https://market.example/success?session={CHECKOUT_SESSION_ID}"},
		"metadata[order]": {orders[0].ID}, "payment_intent_data[metadata][order]": {orders[0].ID},
		"line_items[0][quantity]": {"1"}, "line_items[0][price_data][unit_amount]": {fmt.Sprint(orders[0].Amount)},
		"line_items[0][price_data][currency]": {"eur"}, "line_items[0][price_data][product_data][name]": {"Order"},
	})
	return response{status: http.StatusOK, URL: session.URL}, err
}

// getSessionKey gives every tab of one order the same session, which can be paid only once.
func (s *service) getSessionKey(orderID string) string { return "checkout-" + orderID }

// handleReturn fulfils the order without waiting for its webhook. The browser isn't trusted, so it asks Stripe.
func (s *service) handleReturn(ctx context.Context, r *http.Request) (response, error) {
	session, err := s.callStripe(ctx, http.MethodGet, "/v1/checkout/sessions/"+url.PathEscape(r.URL.Query().Get("session")), "", nil)
	if err == nil && s.variant.isPaid(session) {
		err = s.variant.fulfilOrder(ctx, session.Metadata.Order)
	}
	return response{status: http.StatusOK}, err
}

// isPaid is false for a completed session whose bank debit is still pending.
func (s *service) isPaid(session stripeObject) bool { return session.PaymentStatus == "paid" }

// fulfilOrder runs for the browser's return and for each event. Only the transaction that changes the status ships and credits.
func (s *service) fulfilOrder(ctx context.Context, orderID string) error {
	return s.runInTransaction(ctx, func(ctx context.Context) error {
		orders, err := s.markOrderPaid(ctx, orderID)
		if len(orders) == 0 {
			return err
		}
		return s.shipAndCredit(ctx, orders[0])
	})
}

// markOrderPaid returns the order if it was open, and otherwise none.
func (s *service) markOrderPaid(ctx context.Context, orderID string) ([]order, error) {
	return queryRows[order](ctx, s, `UPDATE orders SET status = 'paid' WHERE id = $1 AND status = 'open' RETURNING id, seller, amount`, orderID)
}

func (s *service) shipAndCredit(ctx context.Context, o order) error {
	if err := s.execSQL(ctx, `INSERT INTO shipments (order_id) VALUES ($1)`, o.ID); err != nil {
		return err
	}
	if err := s.creditAccount(ctx, o.Seller, o.Amount-o.getCommission()); err != nil {
		return err
	}
	return s.creditAccount(ctx, platformAccount, o.getCommission())
}
