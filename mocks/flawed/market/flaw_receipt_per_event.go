package market

// receiptPerEvent deduplicates the deliveries of one event, but not the events of one payment.
type receiptPerEvent struct{ *service }

// getReceiptKey returns the event's id, which is the same in each redelivery.
func (s receiptPerEvent) getReceiptKey(_ string, event stripeEvent) string { return event.ID }
