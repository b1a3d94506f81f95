// Package webhook signs the mock providers' events and delivers them at least once, in order for each effect.
package webhook

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

const maxConcurrentDeliveries = 256

// SendFunc performs one delivery attempt and returns the response status. Package mocks documents it.
type SendFunc = func(ctx context.Context, provider string, effect history.Effect, request template.RenderedRequest) (int, error)

// Dispatcher delivers the webhooks of all providers of a stack.
// The caller of any method except RedeliverEvents and WaitForWorkers must hold the ledger's lock.
type Dispatcher struct {
	ctx      context.Context
	ledger   *ledger.Ledger
	send     SendFunc
	outboxes map[*ledger.Entry]*Outbox
	// semaphore limits the deliveries in flight.
	semaphore chan struct{}
	workers   sync.WaitGroup
	// withholdCount counts the unreleased calls of WithholdEvents. withheldOutboxes have pending events and no worker.
	withholdCount    int
	withheldOutboxes []*Outbox
}

// NewDispatcher returns a dispatcher that delivers until ctx is done. A nil send disables webhooks.
func NewDispatcher(ctx context.Context, l *ledger.Ledger, send SendFunc) *Dispatcher {
	return &Dispatcher{
		ctx: ctx, ledger: l, send: send,
		outboxes:  map[*ledger.Entry]*Outbox{},
		semaphore: make(chan struct{}, maxConcurrentDeliveries),
	}
}

// WaitForWorkers blocks until all delivery goroutines have returned.
func (d *Dispatcher) WaitForWorkers() { d.workers.Wait() }

// BuildEffect returns the result of Ledger.BuildEffect with PendingWebhookCount set, unless events are withheld.
func (d *Dispatcher) BuildEffect(entry *ledger.Entry) history.Effect {
	effect := d.ledger.BuildEffect(entry)
	if o := d.outboxes[entry]; o != nil && d.withholdCount == 0 {
		effect.PendingWebhookCount = o.pendingCount
	}
	return effect
}

// ResumeDelivery retries the entry's newest event if its retries were exhausted. A service may reject the events
// of a payment until its own call has returned, and a real provider would still be retrying at that time.
func (d *Dispatcher) ResumeDelivery(entry *ledger.Entry) {
	if o := d.outboxes[entry]; o != nil && o.isExhausted && o.pendingCount == 0 {
		o.scheduleNewestEvent()
	}
}

// ReleaseOutbox frees the entry's events if no event is pending and the newest event was acknowledged.
func (d *Dispatcher) ReleaseOutbox(entry *ledger.Entry) {
	if o := d.outboxes[entry]; o != nil && !o.isExhausted && o.pendingCount == 0 {
		delete(d.outboxes, entry)
	}
}

// RedeliverEvents sends each of the entry's events again, newest first. It ignores the response status.
func (d *Dispatcher) RedeliverEvents(ctx context.Context, entry *ledger.Entry) (errs error) {
	var snapshot Outbox
	d.ledger.Lock()
	if o := d.outboxes[entry]; o != nil {
		snapshot = Outbox{endpoint: o.endpoint, events: slices.Clone(o.events)}
	}
	effect := d.BuildEffect(entry)
	d.ledger.Unlock()

	for _, event := range slices.Backward(snapshot.events) {
		_, err := snapshot.endpoint.sendEventOnce(ctx, effect, event)
		errs = errors.Join(errs, err)
	}
	return errs
}

// Outbox delivers the events of one effect in order. The ledger's lock guards it.
type Outbox struct {
	endpoint  *Endpoint
	getEffect func() history.Effect
	events    []Event
	// pendingCount is the number of events, at the end of events, whose delivery has not ended.
	// A worker runs while pendingCount is positive, unless events are withheld.
	pendingCount int
	// isExhausted is set if the last delivery ended without an acknowledgement.
	isExhausted bool
}

func (o *Outbox) scheduleNewestEvent() {
	if o.pendingCount++; o.pendingCount == 1 {
		o.startWorker()
	}
}

func (o *Outbox) startWorker() {
	d := o.endpoint.Dispatcher
	d.ledger.NotifyWatchers()
	if d.ctx.Err() == nil {
		d.workers.Go(o.deliverPendingEvents)
	}
}

func (o *Outbox) deliverPendingEvents() {
	d := o.endpoint.Dispatcher
	d.ledger.Lock()
	defer d.ledger.Unlock()
	for o.pendingCount > 0 {
		if d.withholdCount > 0 {
			d.withheldOutboxes = append(d.withheldOutboxes, o)
			return
		}
		var err error
		if event, effect := o.events[len(o.events)-o.pendingCount], o.getEffect(); !event.isAcknowledged {
			d.ledger.Unlock()
			err = o.endpoint.sendEventWithRetries(d.ctx, effect, event)
			d.ledger.Lock()
		}
		if d.ctx.Err() != nil {
			return
		}
		o.pendingCount--
		o.isExhausted = err != nil
		d.ledger.NotifyWatchers()
	}
}
