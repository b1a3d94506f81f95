package paypal

import (
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// BuildOppositeEvents changes only copies, so a service that retrieves its own objects still gets their real state.
// The opposite of an approval is a payment that fails, and the opposite of a void is a capture.
func (m *mock) BuildOppositeEvents(entry *ledger.Entry, isForeign bool) []webhook.Event {
	p := new(*m.paymentsByEntry[entry])
	switch p.entry = nil; {
	case entry.HasKind(history.Void) || entry.Outcome.GetFinalState() != history.EffectDone:
		p.fixedStatus = p.successStatus
	case p.paymentType == &authorizationType:
		p.fixedStatus = statusVoided
	default:
		p.fixedStatus = p.failureStatus
	}
	if isForeign {
		p = m.addForeignPayment(p, m.addForeignOrder(p.order))
	}
	// A service may verify an event by retrieving it.
	oppositeEvent := m.newStatusEvent(p)
	if isForeign {
		m.events[oppositeEvent.ID] = oppositeEvent
	}
	return []webhook.Event{m.buildWebhook(oppositeEvent)}
}

// addForeignOrder adds a completed order with the amount of original. On a shared account it has the same reference, and otherwise no labels.
func (m *mock) addForeignOrder(original *order) *order {
	o := &order{
		id: generateID(), intent: original.intent, status: orderCompleted, total: original.total, createdAt: original.createdAt, origin: original.origin, isForeign: true,
		unit: purchaseUnit{ReferenceID: defaultReferenceID, Amount: original.unit.Amount, Payee: merchant},
	}
	// An invoice id is unique within the account.
	if m.Spec.IsSharedAccount {
		o.unit.ReferenceID, o.unit.CustomID = original.unit.ReferenceID, original.unit.CustomID
	}
	m.orders[o.id] = o
	return o
}

// addForeignPayment adds a copy of original and of its ancestors to foreignOrder.
func (m *mock) addForeignPayment(original *payment, foreignOrder *order) *payment {
	p := new(*original)
	p.id, p.order, p.labels, p.note, p.entry, p.fixedStatus = generateID(), foreignOrder, foreignOrder.unit.labels, "", nil, original.getStatus()
	if p.parent != nil {
		p.parent = m.addForeignPayment(p.parent, foreignOrder)
	}
	m.payments[p.id], foreignOrder.payments = p, append(foreignOrder.payments, p)
	return p
}
