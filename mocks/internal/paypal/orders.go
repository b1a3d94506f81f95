package paypal

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

const (
	defaultReferenceID = "default"
	merchantID         = "7KNGBPH2U58GQ"
)

// The statuses of an order. A completed order has a payment, which may be pending or declined.
const (
	orderCreated        = "CREATED"
	orderRequiresAction = "PAYER_ACTION_REQUIRED"
	orderApproved       = "APPROVED"
	orderCompleted      = "COMPLETED"
)

var (
	merchant      = jsontext.Value(`{"email_address":"merchant@example.com","merchant_id":"` + merchantID + `"}`)
	kindsByIntent = map[string]history.EffectKind{"CAPTURE": history.Charge, "AUTHORIZE": history.Hold}
)

type order struct {
	id, intent, status string
	unit               purchaseUnit
	// total is the unit's amount in minor units.
	total                int64
	source               fundingSource
	createdAt, updatedAt time.Time
	// payments holds the order's authorization, captures and refunds, oldest first.
	payments []*payment
	// tokens are those of the call that created the order.
	tokens []string
	origin origin
	// isForeign marks the order of a foreign event, which can only be retrieved.
	isForeign bool
	approvalState
}

func (o *order) getCurrency() string { return o.unit.Amount.Currency }

// setUnit validates intent and unit, and changes the order only if both are valid.
func (o *order) setUnit(intent string, unit purchaseUnit) *apiError {
	if intent == "" {
		return newMissingFieldError("/intent")
	}
	if kindsByIntent[intent] == "" {
		return newFieldError(http.StatusBadRequest, "INVALID_PARAMETER_VALUE", "/intent", "Expected CAPTURE or AUTHORIZE, got %.40q.", intent)
	}
	total, apiErr := unit.parseTotal()
	if apiErr != nil {
		return apiErr
	}
	unit.ReferenceID, unit.Amount.amount = cmp.Or(unit.ReferenceID, defaultReferenceID), formatAmount(total, unit.Amount.getCurrency())
	if unit.Payee == nil {
		unit.Payee = merchant
	}
	o.intent, o.unit, o.total = intent, unit, total
	return nil
}

// resolveNewOrder builds the order that the call would create.
func resolveNewOrder(call *apiCall) *apiError {
	body := &call.body
	if apiErr := decodeJSON(call.RawBody, body); apiErr != nil {
		return apiErr
	}
	switch {
	case len(body.PurchaseUnits) == 0:
		return newMissingFieldError("/purchase_units")
	case len(body.PurchaseUnits) > 1:
		return newFieldError(http.StatusBadRequest, "NOT_SUPPORTED", "/purchase_units", "The mock supports one purchase unit, got %d.", len(body.PurchaseUnits))
	case body.ProcessingInstruction == "ORDER_COMPLETE_ON_PAYMENT_APPROVAL":
		return newFieldError(http.StatusBadRequest, "NOT_SUPPORTED", "/processing_instruction", "The mock does not capture an order on its approval.")
	}
	o := &order{id: generateID(), status: orderCreated, source: body.PaymentSource.parseFundingSource(), tokens: call.Tokens, origin: getOrigin(call.Request.Request)}
	o.source.context = cmp.Or(o.source.context, body.Context)
	if apiErr := o.setUnit(body.Intent, body.PurchaseUnits[0]); apiErr != nil {
		return apiErr
	}
	call.setOrder(o)
	if call.Amount, call.Currency = o.total, o.getCurrency(); o.source.isChargeable {
		call.Kind = kindsByIntent[o.intent]
	}
	return nil
}

func (m *mock) createOrder(call *apiCall) (resource, *apiError) {
	o := call.order
	o.createdAt = m.Ledger.Now()
	switch {
	case o.source.isChargeable && call.Key == "":
		return nil, newAPIError(http.StatusBadRequest, "PAYPAL_REQUEST_ID_REQUIRED", "An order with a card or a vaulted payment source requires the header %s.", keyHeader)
	case o.source.isChargeable:
		if apiErr := m.payOrder(call); apiErr != nil {
			return nil, apiErr
		}
	default:
		// A card without details is entered in the browser, and has no page at PayPal.
		if o.source.methodName != "" && (!o.source.isCard() || o.source.lastDigits != "") {
			o.status = orderRequiresAction
		}
		m.openCheckout(o)
	}
	m.orders[o.id] = o
	return o, nil
}

func (m *mock) resolveOrder(call *apiCall) *apiError {
	id := call.GetRouteVar("id")
	o := m.orders[id]
	if o == nil || o.isForeign && call.Method != http.MethodGet {
		return newNotFoundError(id)
	}
	if call.setOrder(o); call.Method == http.MethodGet && len(o.payments) > 0 {
		call.Parent = m.formatEntryID(o.payments[0])
	}
	return nil
}

// newOrderPaymentResolver returns the resolver of a call that captures or authorizes an order.
func (m *mock) newOrderPaymentResolver(kind history.EffectKind) func(*apiCall) *apiError {
	return func(call *apiCall) *apiError {
		call.Kind = kind
		if apiErr := m.resolveOrder(call); apiErr != nil {
			return apiErr
		}
		call.Amount, call.Currency = call.order.total, call.order.getCurrency()
		return decodeJSON(call.RawBody, &call.body)
	}
}

func getOrder(call *apiCall) (resource, *apiError) { return call.order, nil }

// completeOrder captures or authorizes an order that the payer has approved, or for which the call has a payment source.
func (m *mock) completeOrder(call *apiCall) (resource, *apiError) {
	o, source := call.order, call.body.PaymentSource.parseFundingSource()
	switch {
	case call.Kind != kindsByIntent[o.intent]:
		return nil, newBusinessError("ACTION_DOES_NOT_MATCH_INTENT", "The order's intent is %s.", o.intent)
	case o.status == orderCompleted && call.Kind == history.Hold:
		return nil, newBusinessError("ORDER_ALREADY_AUTHORIZED", "An order can be authorized only once.")
	case o.status == orderCompleted:
		return nil, newBusinessError("ORDER_ALREADY_CAPTURED", "An order can be captured only once.")
	case source.isChargeable:
		o.source, o.fundingOutcome = source, ledger.Succeeded
	case o.status != orderApproved:
		return nil, newBusinessError("ORDER_NOT_APPROVED", "The payer has not approved the order, and the request has no payment source.")
	}
	return o, m.payOrder(call)
}

// payOrder charges or authorizes the order's funding source. A card's decline completes the order, and any other is an error.
func (m *mock) payOrder(call *apiCall) *apiError {
	o := call.order
	p := m.newOrderPayment(o)
	if apiErr := m.validateInvoiceID(p, p.InvoiceID); apiErr != nil {
		return apiErr
	}
	outcome := cmp.Or(o.fundingOutcome, call.selectOutcome())
	if o.source.isDeclined {
		outcome = ledger.Declined
	}
	if m.recordPayment(call, p, outcome); outcome == ledger.Declined && !o.source.isCard() {
		if o.status == orderApproved {
			m.requireNewApproval(o, call.getScopedKey())
		}
		return newBusinessError("INSTRUMENT_DECLINED", "The payer's funding source was declined. The payer can approve the order again with another.")
	}
	o.status, o.updatedAt = orderCompleted, m.Ledger.Now()
	m.closeCheckout(o)
	m.publishPayment(p, p.InvoiceID)
	return nil
}

type orderBody struct {
	ID            string                 `json:"id"`
	Intent        string                 `json:"intent,omitzero"`
	Status        string                 `json:"status"`
	PaymentSource map[string]accountBody `json:"payment_source,omitzero"`
	PurchaseUnits []purchaseUnit         `json:"purchase_units,omitzero"`
	Payer         *accountBody           `json:"payer,omitzero"`
	CreateTime    string                 `json:"create_time,omitzero"`
	UpdateTime    string                 `json:"update_time,omitzero"`
	Links         []link                 `json:"links"`
}

type paymentCollection struct {
	Authorizations []paymentBody `json:"authorizations,omitzero"`
	Captures       []paymentBody `json:"captures,omitzero"`
	Refunds        []paymentBody `json:"refunds,omitzero"`
}

// buildBody includes the payments in a minimal response too, as PayPal does.
func (o *order) buildBody(isMinimal bool) any {
	body, unit := orderBody{ID: o.id, Status: o.status, Links: o.buildLinks()}, o.unit
	if o.status == orderApproved || o.status == orderCompleted {
		body.PaymentSource, body.Payer = o.source.buildBodies(slices.ContainsFunc(o.payments, (*payment).isActive))
		if unit.Shipping == nil && body.Payer != nil && o.source.context.ShippingPreference != "NO_SHIPPING" {
			unit.Shipping = payerShipping
		}
	}
	if isMinimal {
		unit = purchaseUnit{ReferenceID: unit.ReferenceID, Shipping: unit.Shipping}
	} else {
		body.Intent, body.CreateTime, body.UpdateTime = o.intent, formatTime(o.createdAt), formatTime(cmp.Or(o.updatedAt, o.createdAt))
	}
	if unit.Payments = nil; len(o.payments) > 0 {
		unit.Payments = &paymentCollection{o.buildPaymentBodies(&authorizationType), o.buildPaymentBodies(&captureType), o.buildPaymentBodies(&refundType)}
	}
	if !isMinimal || unit.Payments != nil {
		body.PurchaseUnits = []purchaseUnit{unit}
	}
	return body
}

func (o *order) buildPaymentBodies(bodyType *paymentType) (bodies []paymentBody) {
	for _, p := range o.payments {
		if p.paymentType == bodyType {
			bodies = append(bodies, p.buildNestedBody())
		}
	}
	return bodies
}

func (o *order) buildLinks() []link {
	path, action := ordersPath+"/"+o.id, "capture"
	if kindsByIntent[o.intent] == history.Hold {
		action = "authorize"
	}
	links := []link{o.origin.buildLink("self", http.MethodGet, path)}
	switch o.status {
	case orderCompleted:
		return links
	case orderRequiresAction:
		return append(links, o.origin.buildApprovalLink("payer-action", o.id))
	case orderCreated:
		links = append(links, o.origin.buildApprovalLink("approve", o.id))
	}
	return append(links, o.origin.buildLink("update", http.MethodPatch, path), o.origin.buildLink(action, http.MethodPost, path+"/"+action))
}
