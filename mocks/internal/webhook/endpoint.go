package webhook

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// A real provider retries for days. These values scale its schedule to the duration of a plan.
const (
	initialRetryInterval = 20 * time.Millisecond
	maxRetryInterval     = 400 * time.Millisecond
	retryTimeout         = 2 * time.Minute
	// maxRejectionCount ends the delivery of an event that the service repeatedly rejects, after about three seconds.
	maxRejectionCount = 12
)

// Event is one webhook request without its signature.
type Event struct {
	ID      string
	Request template.RenderedRequest
	// isAcknowledged is set by Delivery.Acknowledge.
	isAcknowledged bool
}

// Endpoint is the destination of one provider's webhooks.
type Endpoint struct {
	*Dispatcher
	ProviderName string
	// Spec is nil if the provider has no webhook.
	Spec *mockspec.Webhook
	// Vars holds the placeholder values that all events share.
	Vars template.Values
	Sign Signer
}

// IsEnabled reports whether events are delivered. If it returns false, the provider must not enqueue events.
func (ep *Endpoint) IsEnabled() bool { return ep.Spec != nil && ep.send != nil }

// NewEvent builds the request of Spec with a new event id.
func (ep *Endpoint) NewEvent(eventVars template.Values) (Event, error) {
	return ep.NewEventWithID("evt_"+rand.Text(), eventVars)
}

// NewEventWithID builds the request of Spec for the event with id.
func (ep *Endpoint) NewEventWithID(id string, eventVars template.Values) (Event, error) {
	vars := template.Values{"event": template.NewString(id)}
	maps.Copy(vars, ep.Vars)
	maps.Copy(vars, eventVars)
	request, err := ep.Spec.Request.RenderRequest(vars)
	return Event{ID: id, Request: request}, err
}

// EnqueueEvent delivers event after the entry's earlier events. The caller must hold the ledger's lock.
func (ep *Endpoint) EnqueueEvent(entry *ledger.Entry, event Event) {
	if ep.outboxes[entry] == nil {
		(&Outbox{endpoint: ep}).AssignToEntry(entry)
	}
	ep.outboxes[entry].EnqueueEvent(event)
}

// NewOutbox returns an outbox for the events about a call that has no ledger entry.
func (ep *Endpoint) NewOutbox(call history.Call) *Outbox {
	return &Outbox{endpoint: ep, getEffect: func() history.Effect { return history.Effect{Call: call, Provider: ep.ProviderName} }}
}

// AssignToEntry makes the outbox's events the first events of entry, which must have none. The caller must hold the ledger's lock.
func (o *Outbox) AssignToEntry(entry *ledger.Entry) {
	o.getEffect = func() history.Effect { return o.endpoint.BuildEffect(entry) }
	o.endpoint.outboxes[entry] = o
}

// EnqueueEvent delivers event after the outbox's earlier events. The caller must hold the ledger's lock.
func (o *Outbox) EnqueueEvent(event Event) {
	o.events = append(o.events, event)
	o.scheduleNewestEvent()
}

// sendEventWithRetries sends event until the service acknowledges it, or until retryTimeout or maxRejectionCount is reached.
func (ep *Endpoint) sendEventWithRetries(ctx context.Context, effect history.Effect, event Event) error {
	backoffPolicy := backoff.NewExponentialBackOff()
	backoffPolicy.InitialInterval, backoffPolicy.MaxInterval, backoffPolicy.Multiplier = initialRetryInterval, maxRetryInterval, 2
	rejectionCount := 0
	_, err := backoff.Retry(ctx, func() (int, error) {
		status, err := ep.sendEventOnce(ctx, effect, event)
		if err != nil || status/100 == 2 {
			return status, err
		}
		err = fmt.Errorf("the service responded with status %d", status)
		if status < http.StatusInternalServerError && !slices.Contains(transientStatuses, status) {
			if rejectionCount++; rejectionCount == maxRejectionCount {
				err = backoff.Permanent(err)
			}
		}
		return status, err
	}, backoff.WithBackOff(backoffPolicy), backoff.WithMaxElapsedTime(retryTimeout))
	return err
}

// transientStatuses are the statuses below 500 that do not count towards maxRejectionCount.
var transientStatuses = []int{
	http.StatusRequestTimeout, http.StatusConflict, http.StatusLocked, http.StatusTooEarly, http.StatusTooManyRequests,
}

func (ep *Endpoint) sendEventOnce(ctx context.Context, effect history.Effect, event Event) (int, error) {
	select {
	case ep.semaphore <- struct{}{}:
		defer func() { <-ep.semaphore }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	return ep.send(ctx, ep.ProviderName, effect, event.SignRequest(ep.Sign, ep.ledger.Now()))
}
