package adyen

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// The result codes.
const (
	authorised          = "Authorised"
	partiallyAuthorised = "PartiallyAuthorised"
	refused             = "Refused"
	pending             = "Pending"
	received            = "Received"
	redirectShopper     = "RedirectShopper"
)

// payment is one authorisation attempt.
type payment struct {
	pspReference string
	request      *requestBody
	// call is the call that requested the payment.
	call   history.Call
	method paymentMethod
	// entry is nil for a zero-value authorisation.
	entry *ledger.Entry
	// isRefused is the final outcome, also while entry is pending.
	isRefused bool
	createdAt time.Time
	// sessionID and storedMethodID may be empty.
	sessionID, storedMethodID string
	// pendingModification is nil unless the newest modification is still being processed.
	pendingModification *modification
	hasExpired          bool
}

// paymentResponse is the response of /payments and of /payments/details.
type paymentResponse struct {
	Action            *redirectAction   `json:"action,omitzero"`
	AdditionalData    map[string]string `json:"additionalData,omitzero"`
	Amount            amount            `json:"amount,omitzero"`
	MerchantReference string            `json:"merchantReference,omitzero"`
	PaymentMethod     paymentMethod     `json:"paymentMethod,omitzero"`
	PSPReference      string            `json:"pspReference,omitzero"`
	RefusalReason     string            `json:"refusalReason,omitzero"`
	RefusalReasonCode string            `json:"refusalReasonCode,omitzero"`
	ResultCode        string            `json:"resultCode"`
}

// getEffectKind returns the kind of a payment's ledger entry. The request's capture settings override the account's.
// A payment that Adyen captures by itself is a charge, also if that capture is delayed.
func (m *mock) getEffectKind(request *requestBody) history.EffectKind {
	delay, hasDelay := request.getCaptureDelay()
	isManualAccount := cmp.Or(m.Spec.CaptureMode, automaticCapture) != automaticCapture
	switch {
	case request.getAmount().Value == 0:
		return ""
	case request.AdditionalData.ManualCapture == "true", isManualAccount && (!hasDelay || delay != 0):
		return history.Hold
	}
	return history.Charge
}

func (m *mock) describePayment(call *apiCall) {
	if call.body.needsRedirect() {
		return
	}
	if call.Kind = m.getEffectKind(&call.body); call.Kind == "" {
		return
	}
	call.canDecline, call.canPend = true, true
	if call.Features |= history.ReportsStatus; call.Kind == history.Charge {
		// The card scheme can also reject an automatic capture.
		call.Features |= history.CanBeDisputed | history.CanFailLate
	}
	if call.body.AdditionalData.AllowPartialAuth == "true" {
		call.Features |= history.CanBePartiallyApproved
	}
}

// selectPaymentOutcome returns the outcome that the request's test values, the plan or the payment method determine, in that order.
func (c *apiCall) selectPaymentOutcome() ledger.Outcome {
	_, isTestRefusal := c.body.findTestRefusal()
	switch forcedOutcome := c.GetForcedOutcome(); {
	case isTestRefusal:
		return ledger.Declined
	case c.ForcesUnknownStatus():
		return ledger.PendingThenFailed
	case forcedOutcome == ledger.Declined || forcedOutcome.IsPending():
		return forcedOutcome
	}
	outcome := c.GetForcedOptionalOutcome(c.Features)
	if outcome == ledger.Succeeded && slices.Contains(delayedTypes, c.body.PaymentMethod.Type) {
		return ledger.PendingThenSucceeded
	}
	return outcome
}

func (m *mock) createPayment(call *apiCall) (provider.Response, *serviceError) {
	if apiErr := call.body.validatePaymentFields(call.body.needsRedirect()); apiErr != nil {
		return provider.Response{}, apiErr
	}
	if call.body.PaymentMethod == nil {
		return provider.Response{}, newValidationError("14_006", "Required object 'paymentMethod' is not provided.")
	}
	if call.body.needsRedirect() {
		return m.startRedirect(call), nil
	}
	p := &payment{request: &call.body, method: call.body.getPaymentMethod()}
	m.authorisePayment(p, call.ParsedCall, call.selectPaymentOutcome())
	call.newEntry = p.entry
	response := p.buildResponse()
	if call.ForcesUnknownStatus() {
		response.ResultCode = provider.UnknownStatus
	}
	return provider.NewJSONResponse(http.StatusOK, response), nil
}

// authorisePayment stores p, adds its ledger entry, and reports its outcome once that is final.
func (m *mock) authorisePayment(p *payment, call ledger.ParsedCall, outcome ledger.Outcome) {
	p.pspReference, p.call, p.createdAt = generatePSPReference(), call.Call, m.Ledger.Now()
	reference := merchantReference{p.request.MerchantAccount, call.Reference}
	m.payments, m.paymentsByReference[reference] = append(m.payments, p), append(m.paymentsByReference[reference], p)
	m.paymentsByPSPReference[p.pspReference] = p
	if call.Kind != "" {
		p.entry = m.Ledger.AddEntry(m.Spec.Name, call, nil, outcome)
	}
	if p.isRefused = outcome.GetFinalState() == history.EffectFailed; !p.isRefused && p.request.StorePaymentMethod == "true" {
		p.storedMethodID = generatePSPReference()
	}
	result := p.buildAuthorisation()
	if p.entry == nil {
		m.sendNotification(p, nil, result)
		return
	}
	if m.resultsByEntry[p.entry] = result; outcome.IsPending() {
		m.Ledger.RunAfter(pendingDuration, func() {
			m.Ledger.SettleEntry(p.entry, outcome.GetFinalState())
			m.sendNotification(p, p.entry, result)
		})
		return
	}
	m.sendNotification(p, p.entry, result)
	m.scheduleLateOutcome(p, p.entry, p.newNotification("CAPTURE_FAILED", generatePSPReference(), p.getAmount()))
}

func (p *payment) buildAuthorisation() notification {
	result := p.newNotification("AUTHORISATION", p.pspReference, p.getAmount())
	if result.OriginalReference = ""; p.isRefused {
		paymentRefusal, _ := p.request.findTestRefusal()
		result.setFailure(paymentRefusal.reason)
	} else {
		result.Operations = []string{"CANCEL", "CAPTURE", "REFUND"}
	}
	return result
}

// getAmount returns the authorised amount, which is less than the requested amount after a partial authorisation.
func (p *payment) getAmount() amount {
	if p.entry == nil {
		return amount{Currency: p.call.Currency}
	}
	return amount{p.call.Currency, p.entry.Amount}
}

// isCaptured reports whether Adyen has captured any amount by now.
func (p *payment) isCaptured(now time.Time) bool {
	delay, _ := p.request.getCaptureDelay()
	return p.entry != nil && p.entry.GetCapturedAmount() > 0 && (p.entry.HasKind(history.Hold) || now.Sub(p.createdAt) >= delay)
}

func (p *payment) buildAdditionalData() map[string]string {
	data := map[string]string{}
	for key, value := range p.request.Metadata {
		data["metadata."+key] = string(value)
	}
	if p.sessionID != "" {
		data["checkoutSessionId"] = p.sessionID
	}
	if p.storedMethodID != "" {
		data["tokenization.storedPaymentMethodId"], data["recurring.recurringDetailReference"] = p.storedMethodID, p.storedMethodID
		data["tokenization.shopperReference"], data["recurring.shopperReference"] = string(p.request.ShopperReference), string(p.request.ShopperReference)
	}
	if p.entry != nil && p.entry.Amount < p.call.Amount {
		data["authorisedAmountValue"], data["authorisedAmountCurrency"] = strconv.FormatInt(p.entry.Amount, 10), p.call.Currency
	}
	return data
}

// buildResponse returns the result of the authorisation, which no modification changes.
func (p *payment) buildResponse() paymentResponse {
	response := paymentResponse{
		AdditionalData: p.buildAdditionalData(), Amount: p.getAmount(), MerchantReference: p.call.Reference,
		PaymentMethod: p.method, PSPReference: p.pspReference, ResultCode: authorised,
	}
	switch isPending := p.entry != nil && p.entry.IsPending(); {
	case isPending && slices.Contains(delayedTypes, p.method.Type):
		response.ResultCode = received
	case isPending:
		response.ResultCode = pending
	case p.isRefused:
		paymentRefusal, _ := p.request.findTestRefusal()
		response.ResultCode, response.RefusalReason, response.RefusalReasonCode = refused, paymentRefusal.reason, paymentRefusal.code
		response.Amount = amount{}
	case response.Amount.Value < p.call.Amount:
		response.ResultCode = partiallyAuthorised
	}
	return response
}
