package market

import "context"

// splitHalfPaid credits the commission after the transaction that pays the seller.
type splitHalfPaid struct{ *service }

// fulfilOrder keeps the platform's account out of the transaction, because every order would wait for that row's lock.
func (s splitHalfPaid) fulfilOrder(ctx context.Context, orderID string) error {
	orders, err := queryRows[order](ctx, s.service, `
		WITH paid AS (UPDATE orders SET status = 'paid' WHERE id = $1 AND status = 'open' RETURNING id, seller, amount),
		     shipped AS (INSERT INTO shipments (order_id) SELECT id FROM paid),
		     credited AS (INSERT INTO accounts SELECT seller, amount - amount / 10 FROM paid
		                  ON CONFLICT (name) DO UPDATE SET balance = accounts.balance + excluded.balance)
		SELECT * FROM paid`, orderID)
	if len(orders) == 0 {
		return err
	}
	return s.creditAccount(ctx, platformAccount, orders[0].getCommission())
}
