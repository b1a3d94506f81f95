package stripe

import (
	"path"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

type event struct {
	apiObject
	Account    string `json:"account,omitzero"`
	APIVersion string `json:"api_version"`
	Data       struct {
		// Object is a snapshot, which later changes of the object don't affect.
		Object jsontext.Value `json:"object"`
	} `json:"data"`
	Request struct {
		ID  nullString `json:"id"`
		Key nullString `json:"idempotency_key"`
	} `json:"request"`
	Type string `json:"type"`
}

func (e *event) matchesFilters(params formParams) bool {
	types := params.listStrings("types")
	isMatch, _ := path.Match(string(params.getString("type", "*")), e.Type)
	return isMatch && (len(types) == 0 || slices.Contains(types, e.Type))
}

// newEvent returns an event with the object's current state. cause is nil unless a call of the service caused the event.
func (m *mock) newEvent(eventType string, object resource, cause *apiCall) *event {
	source := object.getBase().origin
	stripeEvent := &event{
		apiObject: m.newAPIObject("event", generateID("evt_"), nil, source), Account: source.connectedAccount, APIVersion: source.apiVersion, Type: eventType,
	}
	stripeEvent.Data.Object = encodeJSON(object)
	if cause != nil {
		stripeEvent.Request.ID, stripeEvent.Request.Key = nullString(cause.requestID), nullString(cause.Key)
	}
	return stripeEvent
}

// emitEvent stores an event and sends it after the earlier events of entry, which may be nil.
func (m *mock) emitEvent(entry *ledger.Entry, eventType string, object resource, cause *apiCall) {
	stripeEvent := m.newEvent(eventType, object, cause)
	if addObject(m, &m.events, stripeEvent); !m.Webhooks.IsEnabled() {
		return
	}
	if entry != nil {
		m.Webhooks.EnqueueEvent(entry, m.buildWebhook(stripeEvent))
		return
	}
	source := stripeEvent.origin
	if source.outbox == nil {
		var call ledger.ParsedCall
		object.getBase().copyIdentifiers(&call)
		source.outbox = m.Webhooks.NewOutbox(call.Call)
	}
	source.outbox.EnqueueEvent(m.buildWebhook(stripeEvent))
}

func (m *mock) buildWebhook(stripeEvent *event) webhook.Event {
	// mocks.New has validated this request, which is the same for every event.
	webhookEvent, _ := m.Webhooks.NewEventWithID(stripeEvent.ID, m.BuildDefaultVars(nil))
	// Stripe indents its JSON, which exposes a service that verifies the signature of a re-encoded body.
	body := encodeJSON(stripeEvent)
	_ = body.Indent(jsonOptions, jsontext.WithIndent("  "))
	webhookEvent.Request.Body = body
	webhookEvent.Request.Header.Set("Content-Type", "application/json; charset=utf-8")
	return webhookEvent
}
