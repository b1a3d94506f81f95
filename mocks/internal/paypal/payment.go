package paypal

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// pendingDuration is the time after which a pending payment settles.
const pendingDuration = 100 * time.Millisecond

const (
	statusPending  = "PENDING"
	statusCaptured = "CAPTURED"
	statusVoided   = "VOIDED"
)

// paymentType holds what distinguishes an authorization, a capture and a refund.
type paymentType struct {
	name, path                   string
	successStatus, failureStatus string
	pendingReason                string
	// eventTypes holds the event that reports each status, if there is one.
	eventTypes map[string]string
}

var (
	authorizationType = paymentType{"authorization", authorizationsPath, "CREATED", "DENIED", "PENDING_REVIEW", map[string]string{
		"CREATED": "PAYMENT.AUTHORIZATION.CREATED", statusVoided: "PAYMENT.AUTHORIZATION.VOIDED",
	}}
	captureType = paymentType{"capture", capturesPath, "COMPLETED", "DECLINED", "PENDING_REVIEW", map[string]string{
		statusPending: "PAYMENT.CAPTURE.PENDING", "COMPLETED": "PAYMENT.CAPTURE.COMPLETED", "DECLINED": "PAYMENT.CAPTURE.DECLINED",
	}}
	refundType = paymentType{"refund", refundsPath, "COMPLETED", "FAILED", "ECHECK", map[string]string{
		statusPending: "PAYMENT.REFUND.PENDING", "COMPLETED": "PAYMENT.CAPTURE.REFUNDED", "FAILED": "PAYMENT.REFUND.FAILED",
	}}
)

// payment is an authorization, a capture or a refund.
type payment struct {
	*paymentType
	labels
	id    string
	order *order
	// parent is the authorization of a capture, or the capture of a refund. It is nil for a payment of the order itself.
	parent *payment
	// entry is nil if no call has requested the payment.
	entry *ledger.Entry
	// amount is in minor units.
	amount int64
	// fixedStatus overrides the status that follows from entry.
	fixedStatus          string
	note                 string
	isFinalCapture       bool
	isExpired            bool
	createdAt, updatedAt time.Time
}

// scopedInvoiceID identifies an invoice id. Refunds have their own.
type scopedInvoiceID struct {
	isRefund  bool
	invoiceID coercedString
}

// newOrderPayment returns the capture or the authorization that the order's intent leads to.
func (m *mock) newOrderPayment(o *order) *payment {
	p := &payment{paymentType: &captureType, labels: o.unit.labels, id: generateID(), order: o, amount: o.total, isFinalCapture: true, createdAt: m.Ledger.Now()}
	if kindsByIntent[o.intent] == history.Hold {
		p.paymentType = &authorizationType
	}
	return p
}

// newChildPayment returns the capture or the refund of parent that body requests.
func (m *mock) newChildPayment(parent *payment, childType *paymentType, body requestBody, minorUnits int64) *payment {
	return &payment{
		paymentType: childType, labels: labels{cmp.Or(body.CustomID, parent.CustomID), cmp.Or(body.InvoiceID, parent.InvoiceID)},
		id: generateID(), order: parent.order, parent: parent, amount: minorUnits, note: body.Note, isFinalCapture: body.IsFinalCapture, createdAt: m.Ledger.Now(),
	}
}

func (p *payment) isActive() bool { return p.entry != nil && p.entry.IsActive() }

func (p *payment) getStatus() string {
	switch entry := p.entry; {
	case p.fixedStatus != "":
		return p.fixedStatus
	case entry.IsPending():
		return statusPending
	case !entry.IsDone():
		return p.failureStatus
	case entry.FindActiveChild(history.Void) != nil:
		return statusVoided
	case entry.FindActiveChild(history.Capture) != nil && (entry.GetRemainingAmount(history.Capture) <= 0 || p.hasFinalCapture()):
		return statusCaptured
	case entry.FindActiveChild(history.Capture) != nil:
		return "PARTIALLY_CAPTURED"
	case p.paymentType != &captureType:
	case entry.IsDisputed() || entry.GetRunningRefundTotal() >= p.amount:
		return "REFUNDED"
	case entry.GetRunningRefundTotal() > 0:
		return "PARTIALLY_REFUNDED"
	}
	return p.successStatus
}

func (p *payment) hasFinalCapture() bool {
	for _, other := range p.order.payments {
		if other.parent == p && other.isFinalCapture && other.isActive() {
			return true
		}
	}
	return false
}

// formatEntryID returns the id of the payment's ledger entry, or "".
func (m *mock) formatEntryID(p *payment) string {
	if p.entry == nil {
		return ""
	}
	return m.Ledger.FormatID(p.entry)
}

// validateInvoiceID rejects an invoice id that a successful or pending payment has, unless that is the authorization of p.
func (m *mock) validateInvoiceID(p *payment, invoiceID coercedString) *apiError {
	other := m.paymentsByInvoice[scopedInvoiceID{p.paymentType == &refundType, invoiceID}]
	if other != nil && other != p.parent && other.isActive() && (other.getStatus() != statusVoided || other.entry.GetCapturedAmount() > 0) {
		return newBusinessError("DUPLICATE_INVOICE_ID", "The %s %s has the invoice_id %q.", other.name, other.id, invoiceID)
	}
	return nil
}

// recordPayment adds the call's effect to the ledger.
func (m *mock) recordPayment(call *apiCall, p *payment, outcome ledger.Outcome) {
	var parentEntry *ledger.Entry
	if p.parent != nil {
		parentEntry = p.parent.entry
	}
	p.entry = m.Ledger.AddEntry(m.Spec.Name, call.ParsedCall, parentEntry, outcome)
	if call.newEntry, m.paymentsByEntry[p.entry] = p.entry, p; call.ForcesUnknownStatus() && p.entry.IsPending() {
		p.fixedStatus = strings.ToUpper(provider.UnknownStatus)
	}
}

// publishPayment makes a recorded payment retrievable, reserves invoiceID, and sends the event of each of its statuses.
func (m *mock) publishPayment(p *payment, invoiceID coercedString) {
	m.payments[p.id], p.order.payments = p, append(p.order.payments, p)
	if invoiceID != "" && p.isActive() {
		m.paymentsByInvoice[scopedInvoiceID{p.paymentType == &refundType, invoiceID}] = p
	}
	m.emitStatusEvent(p.entry, p)
	m.Ledger.ScheduleLateOutcome(p.entry, m.GetReportChannel(), func() { m.runDispute(p) })
	if p.entry.IsPending() {
		m.Ledger.RunAfter(pendingDuration, func() {
			m.Ledger.SettleEntry(p.entry, p.entry.Outcome.GetFinalState())
			p.fixedStatus, p.updatedAt = "", m.Ledger.Now()
			m.emitStatusEvent(p.entry, p)
		})
	}
}

type paymentBody struct {
	ID            string `json:"id"`
	Status        string `json:"status"`
	StatusDetails struct {
		Reason string `json:"reason"`
	} `json:"status_details,omitzero"`
	Amount amount `json:"amount,omitzero"`
	labels
	Note                string           `json:"note_to_payer,omitzero"`
	IsFinalCapture      *bool            `json:"final_capture,omitzero"`
	SellerProtection    sellerProtection `json:"seller_protection,omitzero"`
	ReceivableBreakdown *feeBreakdown    `json:"seller_receivable_breakdown,omitzero"`
	PayableBreakdown    *feeBreakdown    `json:"seller_payable_breakdown,omitzero"`
	SupplementaryData   struct {
		RelatedIDs relatedIDs `json:"related_ids"`
	} `json:"supplementary_data,omitzero"`
	ExpirationTime string `json:"expiration_time,omitzero"`
	CreateTime     string `json:"create_time,omitzero"`
	UpdateTime     string `json:"update_time,omitzero"`
	Links          []link `json:"links"`
}

type sellerProtection struct {
	Status string `json:"status"`
}

type feeBreakdown struct {
	GrossAmount   amount `json:"gross_amount"`
	Fee           amount `json:"paypal_fee"`
	NetAmount     amount `json:"net_amount"`
	TotalRefunded amount `json:"total_refunded_amount,omitzero"`
}

type relatedIDs struct {
	OrderID         string `json:"order_id"`
	AuthorizationID string `json:"authorization_id,omitzero"`
}

func (p *payment) buildBody(isMinimal bool) any {
	body := p.buildNestedBody()
	if isMinimal {
		return paymentBody{ID: body.ID, Status: body.Status, StatusDetails: body.StatusDetails, Links: body.Links}
	}
	// A refund names its capture only in a link.
	if related := &body.SupplementaryData.RelatedIDs; p.paymentType != &refundType {
		if related.OrderID = p.order.id; p.parent != nil {
			related.AuthorizationID = p.parent.id
		}
	}
	return body
}

// buildNestedBody returns the payment as its order contains it.
func (p *payment) buildNestedBody() paymentBody {
	currency := p.order.getCurrency()
	body := paymentBody{
		ID: p.id, Status: p.getStatus(), Amount: formatAmount(p.amount, currency), labels: p.labels, Note: p.note,
		CreateTime: formatTime(p.createdAt), UpdateTime: formatTime(cmp.Or(p.updatedAt, p.createdAt)), Links: p.buildLinks(),
	}
	if body.Status == statusPending {
		body.StatusDetails.Reason = p.pendingReason
	}
	breakdown := &feeBreakdown{GrossAmount: body.Amount, Fee: formatAmount(0, currency), NetAmount: body.Amount}
	switch p.paymentType {
	case &authorizationType:
		body.SellerProtection.Status, body.ExpirationTime = "ELIGIBLE", formatTime(p.createdAt.Add(defaultAuthorizationLifetime))
	case &captureType:
		// A pending capture has no breakdown.
		if body.SellerProtection.Status, body.IsFinalCapture = "ELIGIBLE", &p.isFinalCapture; body.Status != statusPending {
			body.ReceivableBreakdown = breakdown
		}
	case &refundType:
		body.PayableBreakdown, breakdown.TotalRefunded = breakdown, formatAmount(p.sumRefundsToDate(), currency)
	}
	return body
}

// sumRefundsToDate sums the refund p and the earlier active refunds of its capture.
func (p *payment) sumRefundsToDate() int64 {
	total := p.amount
	for _, other := range p.order.payments {
		if other.id == p.id {
			break
		}
		if other.parent == p.parent && other.isActive() {
			total += other.amount
		}
	}
	return total
}

func (p *payment) buildLinks() []link {
	path, parentPath, base := p.path+"/"+p.id, ordersPath+"/"+p.order.id, p.order.origin
	if p.parent != nil {
		parentPath = p.parent.path + "/" + p.parent.id
	}
	links := []link{base.buildLink("self", http.MethodGet, path)}
	switch p.paymentType {
	case &authorizationType:
		links = append(links, base.buildLink("capture", http.MethodPost, path+"/capture"), base.buildLink("void", http.MethodPost, path+"/void"))
	case &captureType:
		links = append(links, base.buildLink("refund", http.MethodPost, path+"/refund"))
	}
	return append(links, base.buildLink("up", http.MethodGet, parentPath))
}
