package stripe

import (
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

type nextAction struct {
	Type     string    `json:"type"`
	UseSDK   *struct{} `json:"use_stripe_sdk,omitzero"`
	Redirect *redirect `json:"redirect_to_url,omitzero"`
}

type redirect struct {
	ReturnURL string `json:"return_url"`
	URL       string `json:"url"`
}

// requireAuthentication sets the status and the next action of a 3-D Secure challenge.
func (f *intentFields) requireAuthentication() {
	f.Status, f.NextAction = requiresAction, &nextAction{Type: "use_stripe_sdk", UseSDK: &struct{}{}}
	if f.returnURL != "" {
		f.NextAction = &nextAction{Type: "redirect_to_url", Redirect: &redirect{ReturnURL: f.returnURL, URL: f.returnURL}}
	}
}

func (in *intent) hasPendingAttempt() bool { return in.attempt != nil && in.attempt.IsPending() }

// attemptPayment confirms the intent on behalf of the service, and returns the error of a decline.
func (m *mock) attemptPayment(call *apiCall, paymentIntent *intent) *apiError {
	call.intent = paymentIntent
	m.closeCheckout(paymentIntent)
	m.startAttempt(paymentIntent, call.selectCard(), call)
	if paymentIntent.LastPaymentError == nil {
		return nil
	}
	declineError := *paymentIntent.LastPaymentError
	declineError.Intent = paymentIntent
	return &declineError
}

// startAttempt charges or authorizes the intent's payment method, and records the attempt in the ledger.
// cause is nil if the customer confirmed the intent.
func (m *mock) startAttempt(paymentIntent *intent, card testCard, cause *apiCall) {
	call := cause
	if call == nil {
		call = &apiCall{}
	}
	paymentIntent.describePayment(&call.ParsedCall)
	entry := m.recordCall(call, nil, card.getOutcome())
	m.objectsByEntry[entry] = paymentIntent
	if source := paymentIntent.origin; source.outbox != nil {
		source.outbox.AssignToEntry(entry)
		source.outbox = nil
	}
	paymentIntent.attempt, paymentIntent.card, paymentIntent.isAuthenticated = entry, card, false
	paymentIntent.LastPaymentError, paymentIntent.NextAction = nil, nil
	// After a partial authorization, the intent's amount is the authorized amount.
	paymentIntent.Amount = entry.Amount
	paymentIntent.method.markUsed()
	switch {
	case card.requiresChallenge:
		paymentIntent.requireAuthentication()
		m.openCheckout(paymentIntent)
		m.emitEvent(entry, "payment_intent.requires_action", paymentIntent, cause)
	case card.hasUnknownStatus:
		paymentIntent.Status = provider.UnknownStatus
	case card.isDelayed:
		paymentIntent.Status = intentProcessing
		m.emitEvent(entry, "charge.pending", m.updateCharge(paymentIntent), cause)
		m.emitEvent(entry, "payment_intent.processing", paymentIntent, cause)
	default:
		m.completeAttempt(paymentIntent, cause)
		return
	}
	m.Ledger.RunAfter(pendingDuration, func() {
		if entry.IsPending() {
			m.settleAttempt(paymentIntent)
		}
	})
}

// settleAttempt ends the intent's pending attempt with the result of paymentIntent.card.
func (m *mock) settleAttempt(paymentIntent *intent) {
	entry, card := paymentIntent.attempt, paymentIntent.card
	paymentIntent.NextAction, entry.Outcome = nil, card.getOutcome()
	m.closeCheckout(paymentIntent)
	if card.requiresChallenge && paymentIntent.ConfirmationMethod == "manual" && card != authenticationFailedCard {
		// No money moves until the server confirms again, which is a separate attempt.
		m.Ledger.SettleEntry(entry, history.EffectFailed)
		paymentIntent.Status, paymentIntent.isAuthenticated = requiresConfirmation, true
		return
	}
	m.Ledger.SettleEntry(entry, entry.Outcome.GetFinalState())
	m.completeAttempt(paymentIntent, nil)
}

// completeAttempt updates the intent after its attempt has become final. cause is nil unless a call of the service triggered the update.
func (m *mock) completeAttempt(paymentIntent *intent, cause *apiCall) {
	entry, stripeCharge := paymentIntent.attempt, m.updateCharge(paymentIntent)
	if entry.IsDone() && paymentIntent.SetupFutureUsage != "" {
		m.savePaymentMethod(&paymentIntent.intentFields)
	}
	chargeEventType, intentEventType := "charge.succeeded", "payment_intent.succeeded"
	switch {
	case !entry.IsDone():
		chargeEventType, intentEventType = "charge.failed", "payment_intent.payment_failed"
		paymentIntent.LastPaymentError = paymentIntent.card.buildError()
		paymentIntent.LastPaymentError.Charge = stripeCharge.ID
		paymentIntent.setPaymentMethod(nil)
	case entry.HasKind(history.Hold):
		intentEventType = "payment_intent.amount_capturable_updated"
		paymentIntent.Status, paymentIntent.AmountCapturable = requiresCapture, entry.Amount
	default:
		m.captureCharge(stripeCharge, entry)
	}
	m.emitEvent(entry, chargeEventType, stripeCharge, cause)
	m.emitEvent(entry, intentEventType, paymentIntent, cause)
	if stripeInvoice := paymentIntent.invoice; stripeInvoice != nil && stripeInvoice.Status == invoiceOpen {
		m.applyInvoiceAttempt(stripeInvoice, cause)
	}
	if paymentIntent.session != nil && paymentIntent.card.isDelayed {
		m.emitEvent(entry, getDelayedResultEventType(entry.IsDone()), paymentIntent.session, cause)
	}
}

// getLatestEntry returns the ledger entry of the intent's latest attempt, or nil. The intent may be nil.
func (in *intent) getLatestEntry() *ledger.Entry {
	if in == nil {
		return nil
	}
	return in.attempt
}
