package stripe

import (
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// The statuses of an invoice.
const (
	invoiceDraft = "draft"
	invoiceOpen  = "open"
	invoicePaid  = "paid"
	invoiceVoid  = "void"
)

// invoice bills one period of a subscription.
type invoice struct {
	mock *mock
	apiObject
	AmountDue       int64                   `json:"amount_due"`
	AmountPaid      int64                   `json:"amount_paid"`
	AmountRemaining int64                   `json:"amount_remaining"`
	AttemptCount    int64                   `json:"attempt_count"`
	Attempted       bool                    `json:"attempted"`
	BillingReason   string                  `json:"billing_reason"`
	Currency        string                  `json:"currency"`
	Customer        nullString              `json:"customer"`
	CustomerEmail   nullString              `json:"customer_email"`
	CustomerName    nullString              `json:"customer_name"`
	Lines           *listPage[*invoiceLine] `json:"lines"`
	Number          string                  `json:"number"`
	Parent          struct {
		QuoteDetails        nullString `json:"quote_details"`
		SubscriptionDetails struct {
			Metadata     map[string]string `json:"metadata"`
			Subscription string            `json:"subscription"`
		} `json:"subscription_details"`
		Type string `json:"type"`
	} `json:"parent"`
	PeriodEnd         int64  `json:"period_end"`
	PeriodStart       int64  `json:"period_start"`
	Status            string `json:"status"`
	StatusTransitions struct {
		FinalizedAt           *int64 `json:"finalized_at"`
		MarkedUncollectibleAt *int64 `json:"marked_uncollectible_at"`
		PaidAt                *int64 `json:"paid_at"`
		VoidedAt              *int64 `json:"voided_at"`
	} `json:"status_transitions"`
	Subtotal int64 `json:"subtotal"`
	Total    int64 `json:"total"`
	// LegacyFields is set only before basilVersion.
	LegacyFields *legacyInvoiceFields `json:",inline"`

	subscription *subscription
	// intent is nil if no money is due.
	intent *intent
}

type legacyInvoiceFields struct {
	Charge        nullString `json:"charge"`
	Paid          bool       `json:"paid"`
	PaymentIntent nullString `json:"payment_intent"`
	Subscription  string     `json:"subscription"`
}

type invoiceLine struct {
	moneyObject
	Description string `json:"description"`
	Invoice     string `json:"invoice"`
	Parent      struct {
		Details struct {
			Proration    bool   `json:"proration"`
			Subscription string `json:"subscription"`
		} `json:"subscription_item_details"`
		Type string `json:"type"`
	} `json:"parent"`
	Period struct {
		End   int64 `json:"end"`
		Start int64 `json:"start"`
	} `json:"period"`
	Pricing struct {
		Details struct {
			Price   string `json:"price"`
			Product string `json:"product"`
		} `json:"price_details"`
		Type string `json:"type"`
	} `json:"pricing"`
	Quantity     int64  `json:"quantity"`
	Subscription string `json:"subscription"`
	Subtotal     int64  `json:"subtotal"`
	// LegacyPrice is set only before basilVersion.
	LegacyPrice *price `json:"price,omitzero"`
}

// invoicePayment links an invoice with its intent.
type invoicePayment struct {
	apiObject
	AmountPaid      int64  `json:"amount_paid"`
	AmountRequested int64  `json:"amount_requested"`
	Currency        string `json:"currency"`
	Invoice         string `json:"invoice"`
	Payment         struct {
		PaymentIntent string `json:"payment_intent"`
		Type          string `json:"type"`
	} `json:"payment"`
	Status            string `json:"status"`
	StatusTransitions struct {
		CanceledAt *int64 `json:"canceled_at"`
		PaidAt     *int64 `json:"paid_at"`
	} `json:"status_transitions"`
}

func (inv *invoice) getIntent() *intent { return inv.intent }

func (inv *invoice) matchesFilters(params formParams) bool {
	return params.matchesFilter("customer", inv.Customer) && params.matchesFilter("status", nullString(inv.Status)) &&
		params.matchesFilter("subscription", nullString(inv.subscription.ID))
}

func (inv *invoice) encodeIncludedField(name string) jsontext.Value {
	switch {
	case name == "payments":
		return encodeJSON(newFirstPage(inv.listPayments(), defaultPageSize, "/v1/invoice_payments"))
	case name != "confirmation_secret":
		return nil
	case inv.intent == nil:
		return jsontext.Value("null")
	}
	return buildFields(`type="payment_intent" client_secret="` + inv.intent.ClientSecret + `"`)
}

func (inv *invoice) listPayments() []*invoicePayment {
	if inv.intent == nil {
		return nil
	}
	payment := &invoicePayment{
		apiObject:  inv.mock.newAPIObject("invoice_payment", "inpay_"+inv.Number, nil, nil),
		AmountPaid: inv.AmountPaid, AmountRequested: inv.AmountDue, Currency: inv.Currency, Invoice: inv.ID, Status: inv.Status,
	}
	payment.Created, payment.StatusTransitions.PaidAt = inv.Created, inv.StatusTransitions.PaidAt
	if payment.Payment.PaymentIntent, payment.Payment.Type = inv.intent.ID, "payment_intent"; inv.Status == invoiceVoid {
		payment.Status = intentCanceled
	}
	return []*invoicePayment{payment}
}

// draftInvoice sets the subscription's latest invoice to a new one for the current period, with an intent if money is due.
func (s *subscription) draftInvoice(billingReason string, items lineItems) {
	id := generateID("in_")
	inv := &invoice{
		mock: s.mock, apiObject: s.mock.newAPIObject("invoice", id, map[string]string{}, s.origin), BillingReason: billingReason, Currency: s.Currency,
		Lines: newFirstPage([]*invoiceLine{}, 0, "/v1/invoices/"+id+"/lines"), Number: generateID(""), Status: invoiceDraft, subscription: s,
	}
	// An invoice's own period is the one that has ended, and its lines have the one that they bill.
	if inv.PeriodStart, inv.PeriodEnd = s.period.Start, s.period.Start; s.invoice != nil {
		inv.PeriodStart = s.invoice.PeriodEnd
	}
	inv.Parent.Type, inv.Parent.SubscriptionDetails.Subscription, inv.Parent.SubscriptionDetails.Metadata = "subscription_details", s.ID, s.Metadata
	if s.origin.apiVersion < basilVersion {
		inv.LegacyFields = &legacyInvoiceFields{Subscription: s.ID}
	}
	for _, item := range items {
		inv.addLine(item)
	}
	s.invoice, s.LatestInvoice = inv, nullString(id)
	// Stripe doesn't charge less than the minimum.
	if inv.Subtotal = inv.Total; inv.Total == 0 || inv.Total < minChargeAmounts[inv.Currency] {
		return
	}
	inv.AmountDue, inv.AmountRemaining = inv.Total, inv.Total
	inv.intent = s.mock.newIntent(s.origin, inv.AmountDue, inv.Currency, newCardOnlyTypes())
	if inv.intent.invoice = inv; inv.LegacyFields != nil {
		inv.LegacyFields.PaymentIntent, *inv.intent.LegacyInvoice = nullString(inv.intent.ID), nullString(id)
	}
}

func (inv *invoice) addLine(item *lineItem) {
	s, amount := inv.subscription, item.AmountTotal
	if s.Status == subscriptionTrialing && item.Price.Recurring != nil {
		amount = 0
	}
	line := &invoiceLine{
		moneyObject: moneyObject{inv.mock.newAPIObject("line_item", generateID("il_"), s.Metadata, nil), amount, item.Currency},
		Description: item.Description, Invoice: inv.ID, Quantity: item.Quantity, Subscription: s.ID, Subtotal: amount,
	}
	line.Created, line.Period.Start, line.Period.End = 0, s.period.Start, s.period.End
	line.Parent.Type, line.Parent.Details.Subscription = "subscription_item_details", s.ID
	line.Pricing.Type, line.Pricing.Details.Price, line.Pricing.Details.Product = "price_details", item.Price.ID, item.Price.Product
	if inv.LegacyFields != nil {
		line.LegacyPrice = item.Price
	}
	inv.Lines.Data, inv.Total = append(inv.Lines.Data, line), inv.Total+amount
}

// chargeInvoice attempts to pay the invoice, which must have an intent, and returns the error of a decline.
func (m *mock) chargeInvoice(call *apiCall, inv *invoice, method *paymentMethod) *apiError {
	m.addInvoiceIntent(inv)
	inv.intent.setPaymentMethod(method)
	return m.attemptPayment(call, inv.intent)
}

func (m *mock) addInvoiceIntent(inv *invoice) {
	if inv.intent != nil && m.objectsByID[inv.intent.ID] == nil {
		inv.intent.Customer = nullString(inv.subscription.customer.ID)
		m.addIntent(inv.intent)
	}
}

// finalizeInvoice adds a draft to the mock, after any first attempt to pay it.
func (m *mock) finalizeInvoice(inv *invoice, cause *apiCall) {
	stripeCustomer, entry := inv.subscription.customer, inv.intent.getLatestEntry()
	inv.Customer, inv.CustomerEmail, inv.CustomerName = nullString(stripeCustomer.ID), stripeCustomer.Email, stripeCustomer.Name
	addObject(m, &m.invoices, inv)
	m.addInvoiceIntent(inv)
	m.emitEvent(entry, "invoice.created", inv, cause)
	inv.Status, inv.StatusTransitions.FinalizedAt = invoiceOpen, new(m.Ledger.Now().Unix())
	m.emitEvent(entry, "invoice.finalized", inv, cause)
	switch {
	case entry != nil && entry.IsPending():
		if inv.intent.Status == requiresAction {
			m.emitEvent(entry, "invoice.payment_action_required", inv, cause)
		}
	case entry != nil, inv.intent == nil, inv.subscription.Status != subscriptionIncomplete:
		// A renewal without a payment method fails with no attempt. A first invoice without an attempt waits for the customer.
		m.applyInvoiceAttempt(inv, cause)
	}
}

// applyInvoiceAttempt updates an open invoice and its subscription with the result of the latest attempt.
func (m *mock) applyInvoiceAttempt(inv *invoice, cause *apiCall) {
	s, entry := inv.subscription, inv.intent.getLatestEntry()
	isPaid := inv.intent == nil || inv.intent.Status == intentSucceeded
	for _, eventType := range inv.setResult(isPaid) {
		m.emitEvent(entry, eventType, inv, cause)
	}
	if isPaid && inv.intent != nil && s.savesPaymentMethod {
		s.DefaultPaymentMethod = inv.intent.PaymentMethod
	}
	switch {
	case s.invoice != inv || s.Status == subscriptionCanceled || s.Status == subscriptionTrialing || s.Status == subscriptionIncomplete && !isPaid:
		return
	case isPaid:
		s.Status = subscriptionActive
	default:
		s.Status = subscriptionPastDue
	}
	// A subscription that is still being created has only the event of its creation.
	if m.objectsByID[s.ID] != nil {
		m.emitEvent(entry, "customer.subscription.updated", s, cause)
	}
}

// setResult counts an attempt, and returns the types of its events.
func (inv *invoice) setResult(isPaid bool) (eventTypes []string) {
	inv.Attempted, inv.AttemptCount = true, inv.AttemptCount+1
	if inv.LegacyFields != nil {
		inv.LegacyFields = new(*inv.LegacyFields)
		if inv.LegacyFields.Paid = isPaid; inv.intent != nil {
			inv.LegacyFields.Charge = inv.intent.LatestCharge
		}
	}
	if !isPaid {
		inv.Status, inv.AmountPaid, inv.AmountRemaining, inv.StatusTransitions.PaidAt = invoiceOpen, 0, inv.AmountDue, nil
		return []string{"invoice.payment_failed"}
	}
	inv.Status, inv.AmountPaid, inv.AmountRemaining, inv.StatusTransitions.PaidAt = invoicePaid, inv.AmountDue, 0, new(inv.mock.Ledger.Now().Unix())
	return []string{"invoice.paid", "invoice.payment_succeeded"}
}

func describeInvoicePayment(call *apiCall) {
	if !call.params.Has("off_session") {
		call.params.Set("off_session", "true")
	}
	if call.intent != nil {
		call.intent.describePayment(&call.ParsedCall)
	}
}

func (m *mock) payInvoice(call *apiCall, inv *invoice) (any, *apiError) {
	if apiErr := call.params.rejectUnsupported("paid_out_of_band"); apiErr != nil {
		return nil, apiErr
	}
	if inv.Status != invoiceOpen {
		return nil, newAPIError(http.StatusBadRequest, "", "The invoice %s can't be paid, because its status is %s.", inv.ID, inv.Status)
	}
	apiErr := inv.intent.requireStatus("confirmed", requiresPaymentMethod, requiresConfirmation)
	method := m.findDefaultMethod(inv.subscription)
	if id := call.params.Get("payment_method"); id != "" && apiErr == nil {
		method, apiErr = m.requireAttachedMethod(inv.subscription.customer, id)
	}
	switch {
	case apiErr != nil:
		return nil, apiErr
	case method == nil:
		return nil, newNoDefaultMethodError()
	}
	return inv, m.chargeInvoice(call, inv, method)
}
