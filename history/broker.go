package history

// BrokerDetails holds the attributes of a message on the link to a message broker.
type BrokerDetails struct {
	// IsOneWay is set if nothing waits for a response, as for a delivery, an ack, or a publish without a confirm.
	IsOneWay bool `json:"oneWay,omitempty"`
	// IsDelivery is set if the broker sent the message to the service, and IsRedelivery if the broker had delivered it before.
	IsDelivery   bool `json:"delivery,omitempty"`
	IsRedelivery bool `json:"redelivery,omitempty"`
	// UnackedDelta is the change in the number of delivered messages that the broker keeps until they are acknowledged.
	UnackedDelta int `json:"unackedDelta,omitempty"`
}

// IsPublished reports whether attempt published a message instead of sending a request to the service.
func (h *History) IsPublished(attempt Attempt) bool {
	return attempt.Operation < len(h.Operations) && h.Operations[attempt.Operation].Baseline.IsPublished
}
