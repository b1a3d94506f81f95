// Package market is one small, correct marketplace on Stripe, and its variants. It has a hosted checkout, shipments, receipts,
// sellers' accounts and payouts. Its variants are written like those of package service.
package market

import "context"

// overridable lists the methods that a variant can override. The service calls them through s.variant.
type overridable interface {
	getSessionKey(orderID string) string
	isPaid(session stripeObject) bool
	fulfilOrder(ctx context.Context, orderID string) error
	getReceiptKey(orderID string, event stripeEvent) string
	debitAccount(ctx context.Context, p payout) (bool, error)
	returnPayout(ctx context.Context, payoutID string, newState payoutState) error
}
