package paypal

import "net/http"

// dispute is a chargeback of a capture's whole amount.
type dispute struct {
	ID           string                `json:"dispute_id"`
	CreateTime   string                `json:"create_time"`
	Transactions []disputedTransaction `json:"disputed_transactions"`
	Reason       string                `json:"reason"`
	Status       string                `json:"status"`
	Amount       amount                `json:"dispute_amount"`
	Outcome      struct {
		Code           string `json:"outcome_code"`
		RefundedAmount amount `json:"amount_refunded"`
	} `json:"dispute_outcome,omitzero"`
	Stage   string `json:"dispute_life_cycle_stage"`
	Channel string `json:"dispute_channel"`
	Links   []link `json:"links"`

	order *order
}

type disputedTransaction struct {
	CaptureID   string        `json:"seller_transaction_id"`
	GrossAmount amount        `json:"gross_amount"`
	InvoiceID   coercedString `json:"invoice_number,omitzero"`
	CustomID    coercedString `json:"custom,omitzero"`
}

func (d *dispute) buildBody(bool) any { return d }

// runDispute creates a dispute that the merchant loses, reverses the capture, and sends each event.
func (m *mock) runDispute(capture *payment) {
	o, id := capture.order, "PP-D-"+generateID()
	disputedAmount := formatAmount(capture.amount, o.getCurrency())
	d := &dispute{
		ID: id, CreateTime: formatTime(m.Ledger.Now()), Reason: "UNAUTHORISED", Status: "WAITING_FOR_SELLER_RESPONSE", Amount: disputedAmount, Stage: "CHARGEBACK", Channel: "EXTERNAL",
		Transactions: []disputedTransaction{{capture.id, disputedAmount, capture.InvoiceID, capture.CustomID}},
		Links:        []link{o.origin.buildLink("self", http.MethodGet, disputesPath+"/"+id)}, order: o,
	}
	m.disputes[id], capture.updatedAt = d, m.Ledger.Now()
	m.emitEvent(capture.entry, m.newEvent("CUSTOMER.DISPUTE.CREATED", "dispute", d, o))

	// The resource of a reversal is a refund with its own id.
	reversal := m.newChildPayment(capture, &refundType, requestBody{}, capture.amount)
	reversal.fixedStatus, m.payments[reversal.id] = refundType.successStatus, reversal
	m.emitEvent(capture.entry, m.newEvent("PAYMENT.CAPTURE.REVERSED", refundType.name, reversal, o))

	d.Status, d.Outcome.Code, d.Outcome.RefundedAmount = "RESOLVED", "RESOLVED_BUYER_FAVOUR", disputedAmount
	m.emitEvent(capture.entry, m.newEvent("CUSTOMER.DISPUTE.RESOLVED", "dispute", d, o))
}

func (m *mock) resolveDispute(call *apiCall) *apiError {
	d := m.disputes[call.GetRouteVar("id")]
	if d == nil {
		return newNotFoundError(call.GetRouteVar("id"))
	}
	call.setOrder(d.order)
	return nil
}

func (m *mock) getDispute(call *apiCall) (resource, *apiError) {
	return m.disputes[call.GetRouteVar("id")], nil
}
