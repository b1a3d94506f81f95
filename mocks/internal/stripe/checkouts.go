package stripe

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// What the customer enters at a checkout.
const (
	defaultEmail = "customer@example.com"
	defaultName  = "Test Customer"
)

// checkoutResource is an object that can wait for the customer.
type checkoutResource interface {
	resource
	// getPayableIntent returns nil if no money is due.
	getPayableIntent() *intent
	// applyAction is called only while the checkout is open. It gets a delayed payment only if the checkout allows one.
	applyAction(m *mock, action provider.CustomerAction) provider.CustomerResult
}

type openCheckout struct {
	object   checkoutResource
	openedAt history.Time
}

func (m *mock) openCheckout(object checkoutResource) {
	m.openCheckouts[object.getBase().ID] = openCheckout{object, history.Now()}
	m.Ledger.NotifyWatchers()
}

func (m *mock) closeCheckout(object checkoutResource) {
	delete(m.openCheckouts, object.getBase().ID)
	m.Ledger.NotifyWatchers()
}

func (m *mock) ListOpenCheckouts() (checkouts []provider.Checkout) {
	compareAges := func(a, b openCheckout) int {
		return cmp.Or(cmp.Compare(a.openedAt, b.openedAt), a.object.getBase().index-b.object.getBase().index)
	}
	for _, checkout := range slices.SortedFunc(maps.Values(m.openCheckouts), compareAges) {
		var call ledger.ParsedCall
		paymentIntent := checkout.object.getPayableIntent()
		if paymentIntent != nil {
			paymentIntent.describePayment(&call)
		}
		checkout.object.getBase().copyIdentifiers(&call)
		checkouts = append(checkouts, provider.Checkout{
			ID: checkout.object.getBase().ID, Provider: m.Spec.Name, Call: call.Call, CreatedAt: checkout.openedAt,
			AllowsDelayedPayment: paymentIntent.allowsDelayedPayment(),
		})
	}
	return checkouts
}

// immediateActions maps each delayed payment to the card payment with the same result.
var immediateActions = map[provider.CustomerAction]provider.CustomerAction{
	provider.CustomerPaysLater: provider.CustomerPays, provider.CustomerPaysLaterAndFails: provider.CustomerIsDeclined,
}

// cardsByAction holds the actions whose payment doesn't succeed at once.
var cardsByAction = map[provider.CustomerAction]testCard{
	provider.CustomerIsDeclined:        declinedCard,
	provider.CustomerPaysLater:         {isDelayed: true},
	provider.CustomerPaysLaterAndFails: {isDelayed: true, code: "payment_intent_payment_attempt_failed", declineCode: "insufficient_funds"},
}

func (m *mock) ActAsCustomer(checkoutID string, action provider.CustomerAction) (provider.CustomerResult, error) {
	object, isCheckout := m.objectsByID[checkoutID].(checkoutResource)
	if !isCheckout {
		return provider.CustomerResult{}, provider.ErrUnknownCheckout
	}
	if _, isOpen := m.openCheckouts[checkoutID]; !isOpen {
		return provider.CustomerResult{}, provider.ErrCheckoutClosed
	}
	if !object.getPayableIntent().allowsDelayedPayment() {
		action = cmp.Or(immediateActions[action], action)
	}
	return object.applyAction(m, action), nil
}

// allowsDelayedPayment accepts a nil intent. A bank debit can't be held, and can't end a card's challenge that the service started.
func (in *intent) allowsDelayedPayment() bool {
	return in != nil && in.findDelayedType(in.Currency) != "" && in.CaptureMethod != "manual" && !in.hasPendingAttempt()
}

// enterPaymentMethod returns a new payment method of the customer. stripeSession may be nil.
func (m *mock) enterPaymentMethod(stripeSession *session) *paymentMethod {
	method := m.addCard(generateID("pm_"), testCard{})
	if method.BillingDetails.Name, method.BillingDetails.Email = defaultName, defaultEmail; stripeSession != nil {
		method.BillingDetails.Email = stripeSession.CustomerDetails.Email
	}
	return method
}

// buildReturnURL returns the address to which Stripe.js sends the browser. idParam is payment_intent or setup_intent.
func (f *intentFields) buildReturnURL(idParam, id string) string {
	redirectStatus := intentSucceeded
	switch f.Status {
	case requiresPaymentMethod, requiresAction:
		return ""
	case intentProcessing:
		redirectStatus = intentProcessing
	}
	address, fragment, hasFragment := strings.Cut(f.returnURL, "#")
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	address += separator + url.Values{idParam: {id}, idParam + "_client_secret": {f.ClientSecret}, "redirect_status": {redirectStatus}}.Encode()
	if hasFragment {
		address += "#" + fragment
	}
	return address
}

func (in *intent) getPayableIntent() *intent { return in }

func (in *intent) applyAction(m *mock, action provider.CustomerAction) provider.CustomerResult {
	result, card := provider.CustomerResult{IntentID: in.ID}, cardsByAction[action]
	switch {
	case action == provider.CheckoutExpires:
		m.closeCheckout(in)
		return result
	case action == provider.CustomerStartsAuthentication:
		if in.Status != requiresAction {
			in.setPaymentMethod(m.enterPaymentMethod(in.session))
			in.requireAuthentication()
			in.LastPaymentError = nil
			m.emitEvent(nil, "payment_intent.requires_action", in, nil)
		}
		return result
	case in.hasPendingAttempt():
		// The service has confirmed with a card of its choice, which may be declined after the challenge.
		if action == provider.CustomerIsDeclined {
			in.card = authenticationFailedCard
		}
		m.settleAttempt(in)
	default:
		if in.Status != requiresAction || card.isDelayed {
			in.setPaymentMethod(m.enterPaymentMethod(in.session))
		}
		if card.isDelayed {
			in.method.setType(in.findDelayedType(in.Currency))
		}
		if m.startAttempt(in, card, nil); action != provider.CustomerIsDeclined {
			m.closeCheckout(in)
		}
	}
	result.EffectID, result.ReturnURL = m.Ledger.FormatID(in.attempt), in.buildReturnURL("payment_intent", in.ID)
	return result
}

func (si *setupIntent) getPayableIntent() *intent { return nil }

func (si *setupIntent) applyAction(m *mock, action provider.CustomerAction) provider.CustomerResult {
	result := provider.CustomerResult{IntentID: si.ID}
	if action == provider.CheckoutExpires {
		m.closeCheckout(si)
		return result
	}
	if si.Status != requiresAction {
		si.setPaymentMethod(m.enterPaymentMethod(si.session))
	}
	switch {
	case action == provider.CustomerPays:
		m.completeSetup(si, nil)
	case action == provider.CustomerIsDeclined:
		m.failSetup(si, declinedCard, nil)
	case si.Status != requiresAction:
		m.startSetupChallenge(si, nil)
	}
	result.ReturnURL = si.buildReturnURL("setup_intent", si.ID)
	return result
}

func (s *session) getPayableIntent() *intent { return s.intent }

func (s *session) applyAction(m *mock, action provider.CustomerAction) (result provider.CustomerResult) {
	if action == provider.CheckoutExpires {
		m.markSessionExpired(s, nil)
		return provider.CustomerResult{SessionID: s.ID, IntentID: string(cmp.Or(s.PaymentIntent, s.SetupIntent))}
	}
	m.identifyCustomer(s)
	var method *paymentMethod
	switch {
	case s.intent != nil:
		result = s.intent.applyAction(m, action)
		method = s.intent.method
	case s.setup != nil:
		result = s.setup.applyAction(m, action)
		method = s.setup.method
	default:
		method = m.enterPaymentMethod(s)
	}
	result.SessionID, result.ReturnURL = s.ID, ""
	if action != provider.CustomerIsDeclined && action != provider.CustomerStartsAuthentication {
		m.completeSession(s, method)
		result.ReturnURL = strings.ReplaceAll(cmp.Or(string(s.SuccessURL), s.ReturnURL), "{CHECKOUT_SESSION_ID}", s.ID)
	}
	return result
}
