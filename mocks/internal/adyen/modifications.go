package adyen

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// technicalCancelPeriod is the time after its authorisation in which a payment can be cancelled by its reference.
const technicalCancelPeriod = 24 * time.Hour

// modificationType describes one modification endpoint.
type modificationType struct {
	eventCode string
	// kind is empty for a reversal, whose kind depends on the payment's state.
	kind history.EffectKind
	// hasAmount is false if the modification applies to the whole payment.
	hasAmount bool
	// usesReference means that the request has the payment's reference instead of its pspReference.
	usesReference bool
}

var (
	captureType         = modificationType{eventCode: "CAPTURE", kind: history.Capture, hasAmount: true}
	refundType          = modificationType{eventCode: "REFUND", kind: history.Refund, hasAmount: true}
	cancelType          = modificationType{eventCode: "CANCELLATION", kind: history.Void}
	technicalCancelType = modificationType{eventCode: "TECHNICAL_CANCEL", kind: history.Void, usesReference: true}
	reversalType        = modificationType{eventCode: "CANCEL_OR_REFUND"}
)

// modification is a valid request that Adyen has received and not yet processed.
type modification struct {
	entry   *ledger.Entry
	outcome ledger.Outcome
	// result reports the outcome, and lateFailure a failure after a success.
	result, lateFailure notification
}

type modificationResponse struct {
	Amount              amount `json:"amount,omitzero"`
	MerchantAccount     string `json:"merchantAccount"`
	PaymentPSPReference string `json:"paymentPspReference,omitzero"`
	PaymentReference    string `json:"paymentReference,omitzero"`
	PSPReference        string `json:"pspReference"`
	Reference           string `json:"reference,omitzero"`
	Status              string `json:"status"`
}

func (m *mock) newModificationEndpoint(path string, t modificationType) endpoint {
	return endpoint{
		http.MethodPost, path,
		func(call *apiCall) { m.describeModification(call, t) },
		func(call *apiCall) (provider.Response, *serviceError) { return m.modifyPayment(call, t) },
	}
}

// findPayment returns the payment of the call's merchant account that the call refers to, or nil.
func (m *mock) findPayment(call *apiCall, t modificationType) *payment {
	if !t.usesReference {
		if p := m.paymentsByPSPReference[call.GetRouteVar("payment")]; p != nil && p.request.MerchantAccount == call.body.MerchantAccount {
			return p
		}
		return nil
	}
	for _, p := range slices.Backward(m.paymentsByReference[merchantReference{call.body.MerchantAccount, string(call.body.PaymentReference)}]) {
		if p.entry != nil && p.entry.IsActive() && p.entry.FindActiveChild(history.Void) == nil && m.Ledger.Now().Sub(p.createdAt) < technicalCancelPeriod {
			return p
		}
	}
	return nil
}

func (m *mock) describeModification(call *apiCall, t modificationType) {
	p := m.findPayment(call, t)
	call.payment, call.Kind = p, cmp.Or(t.kind, history.Void)
	if t.usesReference {
		call.Reference = string(call.body.PaymentReference)
	}
	if p == nil || p.entry == nil {
		return
	}
	if t.kind == "" && p.isCaptured(m.Ledger.Now()) {
		call.Kind = history.Refund
	}
	call.Parent, call.Reference = m.Ledger.FormatID(p.entry), p.call.Reference
	call.AddTokens(strings.Join(p.call.Tokens, " "))
	if !t.hasAmount {
		call.Amount, call.Currency = p.entry.GetRemainingAmount(call.Kind), p.call.Currency
	}
	call.Features |= featuresByKind[call.Kind]
	call.canPend = call.Kind != history.Void
}

var featuresByKind = map[history.EffectKind]history.CallFeature{
	history.Capture: history.CanFailLate | history.CanBeDisputed,
	history.Refund:  history.CanFailLate | history.CanBeReturned,
}

func (c *apiCall) validateModification(t modificationType) *serviceError {
	switch apiErr := c.body.validateCommonFields(); {
	case apiErr != nil:
		return apiErr
	case t.usesReference && c.body.PaymentReference == "":
		return newValidationError("130", "Required field 'paymentReference' is not provided.")
	case !t.usesReference && c.payment == nil:
		return newValidationError("167", "Original pspReference required for this operation")
	case t.hasAmount:
		return c.body.validateAmount(1)
	}
	return nil
}

// modifyPayment responds "received" to each well-formed request. Only a notification reports whether the payment allows it.
func (m *mock) modifyPayment(call *apiCall, t modificationType) (provider.Response, *serviceError) {
	if apiErr := call.validateModification(t); apiErr != nil {
		return provider.Response{}, apiErr
	}
	if call.payment != nil && call.payment.pendingModification != nil {
		// Adyen processes the modifications of a payment in order, so this one depends on the outcome of the previous one.
		m.processModification(call.payment)
		m.describeModification(call, t)
	}
	p := cmp.Or(call.payment, &payment{request: &call.body, call: call.Call})
	result := p.newNotification(t.eventCode, generatePSPReference(), amount{cmp.Or(call.Currency, "EUR"), call.Amount})
	response := modificationResponse{
		MerchantAccount: call.body.MerchantAccount, PSPReference: result.PSPReference, Reference: string(call.body.Reference), Status: "received",
	}
	if t.usesReference {
		response.PaymentReference = call.Reference
	} else {
		response.PaymentPSPReference, result.MerchantReference = p.pspReference, cmp.Or(response.Reference, result.MerchantReference)
	}
	if t.hasAmount {
		response.Amount = result.Amount
	}
	if t.kind == "" {
		result.AdditionalData["modification.action"] = reversalActions[call.Kind]
	}
	if reason := m.findFailureReason(call, p); reason != "" {
		call.newEntry = m.Ledger.AddEntry(m.Spec.Name, call.ParsedCall, p.entry, ledger.Declined)
		result.setFailure(reason)
		m.reportResult(p, call.newEntry, result)
	} else {
		m.startModification(call, result)
	}
	return provider.NewJSONResponse(http.StatusCreated, response), nil
}

var reversalActions = map[history.EffectKind]string{history.Void: "cancel", history.Refund: "refund"}

// findFailureReason returns the reason for which the state of p doesn't allow the call, or "".
func (m *mock) findFailureReason(call *apiCall, p *payment) string {
	const insufficientBalance = "Insufficient balance on payment"
	if p.entry == nil || !p.entry.IsDone() {
		return "Transaction not found"
	}
	isCaptured, remainingAmount := p.isCaptured(m.Ledger.Now()), p.entry.GetRemainingAmount(call.Kind)
	// Unless the account has multiple partial captures, the first capture releases the rest of the authorisation.
	isOpen := !isCaptured || p.entry.HasKind(history.Hold) && m.Spec.CaptureMode == multipleCaptures
	switch {
	case call.Currency != p.call.Currency:
		return "The currency differs from that of the payment"
	case call.Kind != history.Refund && p.hasExpired:
		return "Operation maximum period allowed has expired"
	case call.Kind != history.Refund && (!isOpen || remainingAmount == 0 || call.Amount > remainingAmount):
		return insufficientBalance
	case call.Kind == history.Capture && !p.entry.HasKind(history.Hold):
		return insufficientBalance
	case call.Kind != history.Refund:
		return ""
	case !isCaptured:
		return "Transaction hasn't been captured, refund not possible"
	case p.entry.IsDisputed() || remainingAmount == 0 || call.Amount > remainingAmount:
		return insufficientBalance
	}
	return ""
}

// startModification adds a pending entry, which settles after pendingDuration.
func (m *mock) startModification(call *apiCall, result notification) {
	newModification := &modification{outcome: call.GetForcedOptionalOutcome(call.Features), result: result, lateFailure: result}
	switch newModification.lateFailure.EventCode = "REFUND_FAILED"; {
	case call.canPend && call.GetForcedOutcome() == ledger.PendingThenFailed:
		newModification.outcome = ledger.PendingThenFailed
		newModification.result.setFailure("The modification was rejected")
	case call.Kind == history.Capture:
		newModification.lateFailure.EventCode = "CAPTURE_FAILED"
	case call.Kind == history.Refund && call.ForcesReturn():
		newModification.outcome, newModification.lateFailure.EventCode = ledger.SucceededThenFailed, "REFUNDED_REVERSED"
	}
	p := call.payment
	call.newEntry = m.Ledger.AddEntry(m.Spec.Name, call.ParsedCall, p.entry, ledger.PendingThenSucceeded)
	newModification.entry, p.pendingModification = call.newEntry, newModification
	m.resultsByEntry[call.newEntry] = newModification.result
	m.Ledger.RunAfter(pendingDuration, func() {
		if p.pendingModification == newModification {
			m.processModification(p)
		}
	})
}

// processModification settles the pending modification of p, and reports its outcome.
func (m *mock) processModification(p *payment) {
	pendingModification, entry := p.pendingModification, p.pendingModification.entry
	p.pendingModification, entry.Outcome = nil, pendingModification.outcome
	m.Ledger.SettleEntry(entry, entry.Outcome.GetFinalState())
	if entry.HasKind(history.Void) && p.entry.HasKind(history.Charge) {
		m.Ledger.SettleEntry(p.entry, history.EffectReversed)
	}
	m.sendNotification(p, entry, pendingModification.result)
	m.scheduleLateOutcome(p, entry, pendingModification.lateFailure)
}
