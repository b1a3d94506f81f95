package stripe

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// charge is one attempt of an intent. It has the id of its ledger entry, as do refunds, transfers, reversals and payouts.
type charge struct {
	moneyObject
	connectFields
	AmountCaptured       int64                `json:"amount_captured"`
	AmountRefunded       int64                `json:"amount_refunded"`
	BalanceTransaction   nullString           `json:"balance_transaction"`
	BillingDetails       billingDetails       `json:"billing_details"`
	Captured             bool                 `json:"captured"`
	Customer             nullString           `json:"customer"`
	Description          nullString           `json:"description"`
	Disputed             bool                 `json:"disputed"`
	FailureCode          nullString           `json:"failure_code"`
	FailureMessage       nullString           `json:"failure_message"`
	Outcome              chargeOutcome        `json:"outcome"`
	Paid                 bool                 `json:"paid"`
	PaymentIntent        string               `json:"payment_intent"`
	PaymentMethod        nullString           `json:"payment_method"`
	PaymentMethodDetails paymentMethodDetails `json:"payment_method_details"`
	ReceiptEmail         nullString           `json:"receipt_email"`
	ReceiptURL           nullString           `json:"receipt_url"`
	Refunded             bool                 `json:"refunded"`
	Status               string               `json:"status"`
	Transfer             string               `json:"transfer,omitzero"`
	// LegacyInvoice is set only before basilVersion.
	LegacyInvoice *nullString `json:"invoice,omitzero"`

	intent  *intent
	entry   *ledger.Entry
	refunds []*refund
	// transferredAmount sums the transfers that have the charge as their source_transaction, less their reversals.
	transferredAmount int64
}

type chargeOutcome struct {
	AdviceCode         nullString `json:"advice_code"`
	NetworkAdviceCode  nullString `json:"network_advice_code"`
	NetworkDeclineCode nullString `json:"network_decline_code"`
	NetworkStatus      string     `json:"network_status"`
	Reason             nullString `json:"reason"`
	RiskLevel          string     `json:"risk_level"`
	SellerMessage      string     `json:"seller_message"`
	Type               string     `json:"type"`
}

func (ch *charge) getIntent() *intent { return ch.intent }

func (ch *charge) matchesFilters(params formParams) bool {
	return params.matchesFilter("customer", ch.Customer) && params.matchesFilter("payment_intent", nullString(ch.PaymentIntent)) &&
		params.matchesFilter("transfer_group", ch.TransferGroup)
}

func (ch *charge) encodeIncludedField(name string) jsontext.Value {
	if name != "refunds" {
		return nil
	}
	return encodeJSON(newNewestFirstList(ch.refunds, "/v1/charges/"+ch.ID+"/refunds"))
}

// buildCharge returns a charge, with no status, for the intent's latest attempt.
func (m *mock) buildCharge(paymentIntent *intent, method *paymentMethod) *charge {
	entry := paymentIntent.attempt
	return &charge{
		moneyObject:   moneyObject{m.newAPIObject("charge", m.Ledger.FormatID(entry), paymentIntent.Metadata, paymentIntent.origin), entry.Amount, paymentIntent.Currency},
		connectFields: paymentIntent.connectFields, BillingDetails: method.BillingDetails, Customer: paymentIntent.Customer,
		Description: paymentIntent.Description, PaymentIntent: paymentIntent.ID, PaymentMethod: nullString(method.ID),
		PaymentMethodDetails: newPaymentMethodDetails(paymentIntent, method), ReceiptEmail: paymentIntent.ReceiptEmail,
		LegacyInvoice: paymentIntent.LegacyInvoice, intent: paymentIntent, entry: entry,
	}
}

// updateCharge gives the charge of the intent's latest attempt the state of that attempt. It creates the charge if there is none.
func (m *mock) updateCharge(paymentIntent *intent) *charge {
	stripeCharge := findObject[*charge](m, m.Ledger.FormatID(paymentIntent.attempt))
	if stripeCharge == nil {
		stripeCharge = m.buildCharge(paymentIntent, paymentIntent.method)
		addObject(m, &m.charges, stripeCharge)
	}
	paymentIntent.LatestCharge = nullString(stripeCharge.ID)
	stripeCharge.setStatus(paymentIntent.attempt.State.Value(), paymentIntent.card)
	return stripeCharge
}

// setStatus sets the fields that report the charge's result. card gives the reason of a failure.
func (ch *charge) setStatus(state history.EffectState, card testCard) {
	ch.Status, ch.Paid = string(state), state == history.EffectDone
	ch.Outcome = chargeOutcome{NetworkStatus: "approved_by_network", RiskLevel: "normal", SellerMessage: "Payment complete.", Type: "authorized"}
	if ch.Paid {
		// The domain is reserved, so a service that follows the link reaches no real host.
		ch.ReceiptURL = nullString("https://pay.stripe.invalid/receipts/" + ch.ID)
	}
	if state == history.EffectFailed {
		ch.FailureCode, ch.FailureMessage = nullString(card.code), nullString(card.buildError().Message)
		ch.Outcome.NetworkStatus, ch.Outcome.Type = "declined_by_network", "issuer_declined"
		ch.Outcome.Reason, ch.Outcome.SellerMessage = nullString(cmp.Or(card.declineCode, card.code)), "The bank declined the payment."
	}
}

// captureCharge moves the amount of entry, which is the charge's own entry or its capture, to the balance.
func (m *mock) captureCharge(stripeCharge *charge, entry *ledger.Entry) {
	paymentIntent := stripeCharge.intent
	stripeCharge.markCaptured(entry.Amount)
	stripeCharge.connectFields = paymentIntent.connectFields
	stripeCharge.BalanceTransaction = m.addBalanceTransaction("charge", &stripeCharge.moneyObject, entry.Amount)
	if paymentIntent.session != nil {
		paymentIntent.session.PaymentStatus = sessionPaid
	}
	m.transferToDestination(stripeCharge)
	m.Ledger.ScheduleLateOutcome(entry, m.GetReportChannel(), func() { m.runDispute(stripeCharge, entry) })
}

// markCaptured completes the charge and its intent, and releases the uncaptured amount of a hold.
func (ch *charge) markCaptured(amount int64) {
	ch.Captured, ch.AmountCaptured = true, amount
	ch.intent.Status, ch.intent.AmountReceived, ch.intent.AmountCapturable = intentSucceeded, amount, 0
}

func (ch *charge) updateRefundedAmount() {
	ch.AmountRefunded = ch.entry.GetRefundedAmount()
	ch.Refunded = ch.AmountRefunded == ch.AmountCaptured
}
