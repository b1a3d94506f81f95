package stripe

import (
	"time"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// evidencePeriod is the time that a merchant has to respond to a dispute.
const evidencePeriod = 14 * 24 * time.Hour

// dispute is a chargeback of a charge's captured amount. It doesn't inherit the charge's metadata.
type dispute struct {
	moneyObject
	BalanceTransactions []*balanceTransaction `json:"balance_transactions"`
	Charge              string                `json:"charge"`
	EvidenceDetails     struct {
		DueBy int64 `json:"due_by"`
	} `json:"evidence_details"`
	PaymentIntent string `json:"payment_intent"`
	Status        string `json:"status"`

	charge *charge
}

func (d *dispute) getIntent() *intent { return d.charge.intent }

func (d *dispute) matchesFilters(params formParams) bool {
	return params.matchesFilter("charge", nullString(d.Charge)) && params.matchesFilter("payment_intent", nullString(d.PaymentIntent))
}

// runDispute creates a dispute that the merchant loses, and sends each of its events. entry is the one that captured the charge.
func (m *mock) runDispute(stripeCharge *charge, entry *ledger.Entry) {
	base := m.newAPIObject("dispute", generateID("du_"), map[string]string{}, stripeCharge.origin)
	stripeDispute := &dispute{
		moneyObject: moneyObject{base, stripeCharge.AmountCaptured, stripeCharge.Currency},
		Charge:      stripeCharge.ID, PaymentIntent: stripeCharge.PaymentIntent, Status: "needs_response", charge: stripeCharge,
	}
	withdrawalID := m.addBalanceTransaction("adjustment", &stripeDispute.moneyObject, -stripeDispute.Amount)
	stripeDispute.BalanceTransactions = []*balanceTransaction{findObject[*balanceTransaction](m, string(withdrawalID))}
	stripeDispute.EvidenceDetails.DueBy = m.Ledger.Now().Add(evidencePeriod).Unix()
	addObject(m, &m.disputes, stripeDispute)
	stripeCharge.Disputed = true
	m.emitEvent(entry, "charge.dispute.created", stripeDispute, nil)
	m.emitEvent(entry, "charge.dispute.funds_withdrawn", stripeDispute, nil)
	stripeDispute.Status = "lost"
	m.emitEvent(entry, "charge.dispute.closed", stripeDispute, nil)
}
