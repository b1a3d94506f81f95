package timeline

import (
	"github.com/paytwice/paytwice/history"
)

// brokerLinkName is the name of the store to which operations are published.
const brokerLinkName = "amqp"

// setBrokerDetails draws a delivery from the broker to the service. It doesn't change the exchange of another store's message.
func (e *exchange) setBrokerDetails(m history.Message) {
	if e.isOneWay = m.IsOneWay; m.IsDelivery {
		e.sourceLane, e.destinationLane = e.destinationLane, e.sourceLane
	}
	if m.IsRedelivery {
		e.requestText += ", redelivered"
	}
}

// setPublishDetails draws an attempt of an operation with `publish-to` from the client to the broker.
func (b *builder) setPublishDetails(e *exchange, attempt history.Attempt) {
	e.destinationLane, e.requestText = b.getPeerLane(history.Store, brokerLinkName), "publish "+e.requestText
	if attempt.Class == history.Accepted {
		e.responseText = "confirmed"
	}
}
