package stripe

import (
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// ledgerResource is an object whose state a ledger entry determines.
type ledgerResource interface {
	resource
	// addOppositeEvents changes only copies, so a service that retrieves the objects still gets their real state.
	addOppositeEvents(b *oppositeEventBuilder)
}

// oppositeEventBuilder collects the events that entry would have if its final outcome were the opposite.
type oppositeEventBuilder struct {
	*mock
	entry *ledger.Entry
	// isSuccessful is the entry's real outcome.
	isSuccessful, isForeign bool
	webhookEvents           []webhook.Event
}

func (m *mock) BuildOppositeEvents(entry *ledger.Entry, isForeign bool) []webhook.Event {
	b := &oppositeEventBuilder{mock: m, entry: entry, isSuccessful: entry.Outcome.GetFinalState() == history.EffectDone, isForeign: isForeign}
	if object := m.objectsByEntry[entry]; object != nil {
		object.addOppositeEvents(b)
	}
	return b.webhookEvents
}

// addEvent lets only a foreign event be retrieved, since a service may verify an event by retrieving it.
func (b *oppositeEventBuilder) addEvent(eventType string, object resource) {
	stripeEvent := b.newEvent(eventType, object, nil)
	if b.webhookEvents = append(b.webhookEvents, b.buildWebhook(stripeEvent)); b.isForeign {
		b.foreignObjects[stripeEvent.ID] = stripeEvent
	}
}

// detachCopy gives the copied object of a foreign event a new id, under which it can be retrieved. It has no metadata, like a payment
// made in the Dashboard. On a shared account it belongs to another site, whose metadata and labels have only the reference in common.
// labels are the object's other fields that can identify the order or its customer.
func (b *oppositeEventBuilder) detachCopy(object resource, labels ...*nullString) {
	if !b.isForeign {
		return
	}
	base := object.getBase()
	base.ID, base.Metadata = generateID(base.ID[:strings.LastIndex(base.ID, "_")+1]), b.buildForeignMetadata(base.Metadata)
	b.foreignObjects[base.ID] = object
	for _, label := range labels {
		if !b.Spec.IsSharedAccount || string(*label) != b.entry.Reference {
			*label = ""
		}
	}
}

func (b *oppositeEventBuilder) buildForeignMetadata(ownMetadata map[string]string) map[string]string {
	metadata := map[string]string{}
	for name, value := range ownMetadata {
		if value != b.entry.Reference {
			value = generateID("")
		}
		if b.Spec.IsSharedAccount {
			metadata[name] = value
		}
	}
	return metadata
}

// copyPayment returns copies of the intent and of its latest charge, which has succeeded and is not captured.
func (b *oppositeEventBuilder) copyPayment(original *intent) (*intent, *charge) {
	paymentIntent := new(*original)
	stripeCharge := b.buildCharge(paymentIntent, b.newCard(generateID("pm_"), testCard{}))
	b.detachCopy(paymentIntent, &paymentIntent.Customer, &paymentIntent.Description, &paymentIntent.TransferGroup)
	if b.detachCopy(stripeCharge, &stripeCharge.Customer, &stripeCharge.Description, &stripeCharge.TransferGroup); b.isForeign {
		paymentIntent.ClientSecret = generateID(paymentIntent.ID + "_secret_")
		paymentIntent.LegacyInvoice, stripeCharge.LegacyInvoice = nil, nil
	}
	paymentIntent.LatestCharge, stripeCharge.PaymentIntent = nullString(stripeCharge.ID), paymentIntent.ID
	paymentIntent.NextAction, paymentIntent.LastPaymentError, paymentIntent.AmountReceived, paymentIntent.AmountCapturable = nil, nil, 0, 0
	stripeCharge.setStatus(history.EffectDone, testCard{})
	return paymentIntent, stripeCharge
}

// addOppositeEvents handles an attempt or a void.
func (in *intent) addOppositeEvents(b *oppositeEventBuilder) {
	if in.attempt != b.entry && in.attempt != b.entry.Parent {
		return // the result of a later attempt has replaced this one
	}
	paymentIntent, stripeCharge := b.copyPayment(in)
	isPaid := !b.isSuccessful || b.entry.HasKind(history.Void)
	switch {
	case !isPaid:
		paymentIntent.Status, paymentIntent.LastPaymentError = requiresPaymentMethod, declinedCard.buildError()
		stripeCharge.setStatus(history.EffectFailed, declinedCard)
		b.addEvent("charge.failed", stripeCharge)
		b.addEvent("payment_intent.payment_failed", paymentIntent)
	case b.entry.HasKind(history.Hold):
		paymentIntent.Status, paymentIntent.AmountCapturable = requiresCapture, b.entry.Amount
		b.addEvent("charge.succeeded", stripeCharge)
		b.addEvent("payment_intent.amount_capturable_updated", paymentIntent)
	default:
		stripeCharge.markCaptured(stripeCharge.Amount)
		b.addEvent("charge.succeeded", stripeCharge)
		b.addEvent("payment_intent.succeeded", paymentIntent)
	}
	if in.invoice != nil && !b.isForeign {
		// A foreign invoice would need a foreign subscription and customer.
		stripeInvoice := new(*in.invoice)
		for _, eventType := range stripeInvoice.setResult(isPaid) {
			b.addEvent(eventType, stripeInvoice)
		}
	}
	if in.session != nil && !b.entry.HasKind(history.Void) {
		b.addSessionEvent(in.session, paymentIntent, isPaid)
	}
}

// addSessionEvent reports the result of paymentIntent, which is a copy of the session's intent.
func (b *oppositeEventBuilder) addSessionEvent(original *session, paymentIntent *intent, isPaid bool) {
	s := new(*original)
	b.detachCopy(s, &s.ClientReferenceID, &s.Customer, &s.CustomerEmail, &s.SuccessURL, &s.CancelURL, &s.ClientSecret, &s.Subscription, &s.Invoice)
	if s.Status, s.PaymentStatus, s.URL = sessionComplete, sessionUnpaid, ""; s.Mode == paymentMode {
		s.PaymentIntent = nullString(paymentIntent.ID)
	}
	if paymentIntent.Status == intentSucceeded {
		s.PaymentStatus = sessionPaid
	}
	switch {
	case paymentIntent.card.isDelayed:
		b.addEvent(getDelayedResultEventType(isPaid), s)
	case isPaid:
		b.addEvent("checkout.session.completed", s)
	default:
		s.Status = sessionExpired
		b.addEvent("checkout.session.expired", s)
	}
}

// addOppositeEvents handles a capture.
func (ch *charge) addOppositeEvents(b *oppositeEventBuilder) {
	paymentIntent, _ := b.copyPayment(ch.intent)
	paymentIntent.Status = intentCanceled
	b.addEvent("payment_intent.canceled", paymentIntent)
}

func (r *refund) addOppositeEvents(b *oppositeEventBuilder) {
	paymentIntent, stripeCharge := b.copyPayment(r.charge.intent)
	stripeCharge.markCaptured(stripeCharge.Amount)
	stripeRefund := new(*r)
	stripeRefund.Charge, stripeRefund.PaymentIntent = stripeCharge.ID, paymentIntent.ID
	if b.detachCopy(stripeRefund, &stripeRefund.Customer); b.isSuccessful {
		stripeRefund.Status, stripeRefund.FailureReason = string(history.EffectFailed), refundFailureReason
		b.addEvent("refund.updated", stripeRefund)
		b.addEvent("refund.failed", stripeRefund)
		return
	}
	stripeRefund.Status, stripeRefund.FailureReason = string(history.EffectDone), ""
	stripeCharge.AmountRefunded, stripeCharge.Refunded = r.Amount, r.Amount == stripeCharge.Amount
	b.addEvent("refund.updated", stripeRefund)
	b.addEvent("charge.refunded", stripeCharge)
}

func (t *transfer) addOppositeEvents(b *oppositeEventBuilder) {
	stripeTransfer := new(*t)
	if b.detachCopy(stripeTransfer, &stripeTransfer.Description, &stripeTransfer.TransferGroup, &stripeTransfer.SourceTransaction); b.isSuccessful {
		stripeTransfer.AmountReversed, stripeTransfer.Reversed = t.Amount, true
		b.addEvent("transfer.reversed", stripeTransfer)
		return
	}
	b.addEvent("transfer.created", stripeTransfer)
}

func (p *payout) addOppositeEvents(b *oppositeEventBuilder) {
	stripePayout := new(*p)
	b.detachCopy(stripePayout, &stripePayout.Description)
	b.addEvent(stripePayout.setResult(!b.isSuccessful), stripePayout)
}
