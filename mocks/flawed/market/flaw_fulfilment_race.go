package market

import "context"

// fulfilmentRace checks the order's status in one statement, and changes it in another.
type fulfilmentRace struct{ *service }

// fulfilOrder skips an order that is already paid, since it runs for the browser's return and for each event.
func (s fulfilmentRace) fulfilOrder(ctx context.Context, orderID string) error {
	orders, err := queryRows[order](ctx, s.service, `SELECT id, seller, amount FROM orders WHERE id = $1 AND status = 'open'`, orderID)
	if len(orders) == 0 {
		return err
	}
	return s.runInTransaction(ctx, func(ctx context.Context) error {
		if _, err := s.markOrderPaid(ctx, orderID); err != nil {
			return err
		}
		return s.shipAndCredit(ctx, orders[0])
	})
}
