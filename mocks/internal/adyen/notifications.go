package adyen

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// dateLayout always has a numeric offset.
const dateLayout = "2006-01-02T15:04:05-07:00"

// notification is a NotificationRequestItem.
type notification struct {
	AdditionalData      map[string]string `json:"additionalData"`
	Amount              amount            `json:"amount"`
	EventCode           string            `json:"eventCode"`
	EventDate           string            `json:"eventDate"`
	MerchantAccountCode string            `json:"merchantAccountCode"`
	MerchantReference   string            `json:"merchantReference"`
	Operations          []string          `json:"operations,omitzero"`
	OriginalReference   string            `json:"originalReference,omitzero"`
	PaymentMethod       string            `json:"paymentMethod,omitzero"`
	PSPReference        string            `json:"pspReference"`
	Reason              string            `json:"reason"`
	// IsSuccessful is also true if the event code itself reports a failure, as REFUND_FAILED does.
	IsSuccessful bool `json:"success,string"`
}

// notificationRequest is the body of a webhook. In JSON it always has one item.
type notificationRequest struct {
	IsLive bool `json:"live,string"`
	Items  [1]struct {
		Item notification `json:"NotificationRequestItem"`
	} `json:"notificationItems"`
}

// newNotification returns a successful notification whose original reference is p.
func (p *payment) newNotification(eventCode, pspReference string, eventAmount amount) notification {
	return notification{
		AdditionalData: p.buildAdditionalData(), Amount: eventAmount, EventCode: eventCode, MerchantAccountCode: p.request.MerchantAccount,
		MerchantReference: p.call.Reference, OriginalReference: p.pspReference, PaymentMethod: cmp.Or(p.method.Brand, p.method.Type),
		PSPReference: pspReference, IsSuccessful: true,
	}
}

func (n *notification) setFailure(reason string) {
	n.IsSuccessful, n.Reason, n.Operations = false, reason, nil
}

// reportResult sends the notification that has the outcome of entry.
func (m *mock) reportResult(p *payment, entry *ledger.Entry, result notification) {
	m.resultsByEntry[entry] = result
	m.sendNotification(p, entry, result)
}

// sendNotification sends item after the earlier notifications of entry, which may be nil.
func (m *mock) sendNotification(p *payment, entry *ledger.Entry, item notification) {
	switch {
	case !m.Webhooks.IsEnabled():
	case entry == nil:
		m.Webhooks.NewOutbox(p.call).EnqueueEvent(m.buildEvent(item))
	default:
		m.Webhooks.EnqueueEvent(entry, m.buildEvent(item))
	}
}

func (m *mock) buildEvent(item notification) webhook.Event {
	var body notificationRequest
	item.EventDate = m.Ledger.Now().Format(dateLayout)
	body.Items[0].Item = item
	// mocks.New has validated this request, which is the same for every event.
	event, _ := m.Webhooks.NewEvent(m.BuildDefaultVars(nil))
	event.Request.Body, _ = json.Marshal(body)
	event.Request.Header.Set("Content-Type", "application/json; charset=utf-8")
	return event
}

// scheduleLateOutcome sends lateFailure, or the notifications of a chargeback, when the late outcome of entry occurs.
func (m *mock) scheduleLateOutcome(p *payment, entry *ledger.Entry, lateFailure notification) {
	m.Ledger.ScheduleLateOutcome(entry, m.GetReportChannel(), func() {
		if entry.Outcome == ledger.SucceededThenFailed {
			lateFailure.Reason = "Rejected by the card scheme or the bank"
			m.sendNotification(p, entry, lateFailure)
			return
		}
		chargeback := p.newNotification("", generatePSPReference(), amount{p.call.Currency, entry.Amount})
		chargeback.Reason, chargeback.AdditionalData["chargebackReasonCode"] = "Other Fraud-Card Absent Environment", "10.4"
		for _, chargeback.EventCode = range []string{"NOTIFICATION_OF_CHARGEBACK", "CHARGEBACK"} {
			m.sendNotification(p, entry, chargeback)
		}
	})
}

func (m *mock) BuildOppositeEvents(entry *ledger.Entry, isForeign bool) []webhook.Event {
	item, isFound := m.resultsByEntry[entry]
	if !isFound {
		return nil
	}
	if item.IsSuccessful {
		item.setFailure(defaultRefusal.reason)
	} else {
		item.IsSuccessful, item.Reason = true, ""
	}
	if !isForeign {
		return []webhook.Event{m.buildEvent(item)}
	}
	item.PSPReference, item.AdditionalData = generatePSPReference(), maps.Clone(item.AdditionalData)
	maps.DeleteFunc(item.AdditionalData, func(key, _ string) bool { return key != "modification.action" })
	if item.OriginalReference != "" {
		item.OriginalReference = generatePSPReference()
	}
	// A company's webhook also receives the events of its other merchant accounts, whose references can equal the service's.
	if m.Spec.IsSharedAccount {
		item.MerchantAccountCode = "OtherMerchantAccount"
	} else {
		item.MerchantReference = generatePSPReference()
	}
	return []webhook.Event{m.buildEvent(item)}
}

// GenerateSecret returns an HMAC key of 256 bits.
func (m *mock) GenerateSecret() string { return fmt.Sprintf("%X", sha256.Sum256([]byte(rand.Text()))) }

// NewSigner returns a signer that puts the HMAC of eight fields into additionalData.
func (m *mock) NewSigner(secret string) (webhook.Signer, error) {
	key, err := hex.DecodeString(secret)
	if err != nil || len(key) == 0 {
		return nil, errors.New("an Adyen HMAC key must be an even number of hexadecimal digits; omit the secret to get one in ${provider.secret}")
	}
	return func(request *template.RenderedRequest, _ string, _ time.Time) {
		var body notificationRequest
		_ = json.Unmarshal(request.Body, &body) // buildEvent has encoded it
		item, mac := &body.Items[0].Item, hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "%s:%s:%s:%s:%d:%s:%s:%t", item.PSPReference, item.OriginalReference, item.MerchantAccountCode, item.MerchantReference,
			item.Amount.Value, item.Amount.Currency, item.EventCode, item.IsSuccessful)
		item.AdditionalData["hmacSignature"] = base64.StdEncoding.EncodeToString(mac.Sum(nil))
		request.Body, _ = json.Marshal(body)
	}, nil
}
