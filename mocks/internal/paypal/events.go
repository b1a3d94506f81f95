package paypal

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

type event struct {
	ID              string `json:"id"`
	Version         string `json:"event_version"`
	CreateTime      string `json:"create_time"`
	ResourceType    string `json:"resource_type"`
	ResourceVersion string `json:"resource_version"`
	Type            string `json:"event_type"`
	Summary         string `json:"summary"`
	// Resource is a snapshot, which later changes of the object don't affect.
	Resource jsontext.Value `json:"resource"`
	Links    []link         `json:"links"`

	order *order
}

func (e *event) buildBody(bool) any { return e }

func (m *mock) newEvent(eventType, resourceType string, subject resource, o *order) *event {
	id := "WH-" + generateID() + "-" + generateID()
	return &event{
		ID: id, Version: "1.0", CreateTime: formatTime(m.Ledger.Now()), ResourceType: resourceType, ResourceVersion: "2.0", Type: eventType, Summary: eventType,
		Resource: encodeJSON(subject.buildBody(false)), Links: []link{o.origin.buildLink("self", http.MethodGet, eventsPath+"/"+id)}, order: o,
	}
}

// newStatusEvent returns the event that reports the payment's status, or nil if PayPal has none.
func (m *mock) newStatusEvent(p *payment) *event {
	status := p.getStatus()
	eventType := p.eventTypes[status]
	if eventType == "" {
		return nil
	}
	// PayPal has a separate event for the decline of a capture that was pending.
	if isDeclinedAtOnce := p.entry != nil && p.entry.Outcome == ledger.Declined; status == captureType.failureStatus && !isDeclinedAtOnce {
		eventType = "PAYMENT.CAPTURE.DENIED"
	}
	return m.newEvent(eventType, p.name, p, p.order)
}

func (m *mock) emitStatusEvent(entry *ledger.Entry, p *payment) {
	if statusEvent := m.newStatusEvent(p); statusEvent != nil {
		m.emitEvent(entry, statusEvent)
	}
}

// emitEvent stores an event, and sends it after the earlier events of entry.
func (m *mock) emitEvent(entry *ledger.Entry, e *event) {
	if m.events[e.ID] = e; m.Webhooks.IsEnabled() {
		m.Webhooks.EnqueueEvent(entry, m.buildWebhook(e))
	}
}

func (m *mock) buildWebhook(e *event) webhook.Event {
	// mocks.New has validated this request, which is the same for every event.
	webhookEvent, _ := m.Webhooks.NewEventWithID(e.ID, m.BuildDefaultVars(nil))
	webhookEvent.Request.Body = encodeJSON(e)
	webhookEvent.Request.Header.Set("Content-Type", "application/json")
	return webhookEvent
}

func (m *mock) resolveEvent(call *apiCall) *apiError {
	e := m.events[call.GetRouteVar("id")]
	if e == nil {
		return newNotFoundError(call.GetRouteVar("id"))
	}
	call.setOrder(e.order)
	return nil
}

func (m *mock) getEvent(call *apiCall) (resource, *apiError) {
	return m.events[call.GetRouteVar("id")], nil
}
