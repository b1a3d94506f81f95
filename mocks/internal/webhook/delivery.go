package webhook

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// Delivery is a webhook request that its holder sends, outside the dispatcher's order and without retries.
type Delivery struct {
	Effect  history.Effect
	Request template.RenderedRequest
	// Origin is empty for one of the effect's own events.
	Origin history.EventOrigin
	// IsPending means that the service has not acknowledged the event yet.
	IsPending bool
	// Acknowledge, if set, records a 2xx response, after which the dispatcher starts no delivery of the event.
	// The caller must not hold the ledger's lock.
	Acknowledge func()
}

// ListDeliveries returns a delivery of each of the entry's events, oldest first.
func (d *Dispatcher) ListDeliveries(entry *ledger.Entry) (deliveries []Delivery) {
	o := d.outboxes[entry]
	if o == nil {
		return nil
	}
	for i, event := range o.events {
		deliveries = append(deliveries, Delivery{
			Effect: d.BuildEffect(entry), Request: event.SignRequest(o.endpoint.Sign, d.ledger.Now()),
			IsPending: i >= len(o.events)-o.pendingCount && !event.isAcknowledged,
			Acknowledge: func() {
				d.ledger.Lock()
				defer d.ledger.Unlock()
				o.events[i].isAcknowledged = true
			},
		})
	}
	return deliveries
}

// WithholdEvents starts no delivery until release is called. release is idempotent, and takes the ledger's lock.
func (d *Dispatcher) WithholdEvents() (release func()) {
	d.withholdCount++
	return sync.OnceFunc(func() {
		d.ledger.Lock()
		defer d.ledger.Unlock()
		if d.withholdCount--; d.withholdCount > 0 {
			return
		}
		for _, o := range d.withheldOutboxes {
			o.startWorker()
		}
		d.withheldOutboxes = nil
	})
}

// IsWithholdingEvents needs the ledger's lock.
func (d *Dispatcher) IsWithholdingEvents() bool { return d.withholdCount > 0 }

// SignRequest returns a copy of the event's request with the signature that sign adds.
func (e Event) SignRequest(sign Signer, now time.Time) template.RenderedRequest {
	request := e.Request
	request.Header = http.Header{}
	maps.Copy(request.Header, e.Request.Header)
	sign(&request, e.ID, now)
	return request
}
