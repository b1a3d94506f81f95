package market

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
)

// sendReceipt sends the receipt unless has_receipt shows that it has been sent. That column only saves calls; the key prevents a second receipt.
func (s *service) sendReceipt(ctx context.Context, orderID string, event stripeEvent) error {
	orders, err := queryRows[order](ctx, s, `SELECT id FROM orders WHERE id = $1 AND NOT has_receipt`, orderID)
	if len(orders) == 0 {
		return err
	}
	body, _ := json.Marshal(struct {
		Order string `json:"order"`
	}{orderID})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.mailerURL+"/messages", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {s.variant.getReceiptKey(orderID, event)}}
	mailerResponse, err := s.client.Do(request)
	if err != nil {
		return err
	}
	if mailerResponse.Body.Close(); mailerResponse.StatusCode != http.StatusOK {
		return fmt.Errorf("the mailer returned HTTP status %d", mailerResponse.StatusCode)
	}
	return s.execSQL(ctx, `UPDATE orders SET has_receipt = true WHERE id = $1`, orderID)
}

// getReceiptKey depends only on the order, because one payment has events of several types.
func (s *service) getReceiptKey(orderID string, _ stripeEvent) string { return "receipt-" + orderID }
