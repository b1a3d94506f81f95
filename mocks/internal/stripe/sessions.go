package stripe

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// The modes, statuses and payment statuses of a Checkout Session.
const (
	paymentMode      = "payment"
	setupMode        = "setup"
	subscriptionMode = "subscription"

	sessionOpen     = "open"
	sessionComplete = "complete"
	sessionExpired  = "expired"

	sessionPaid           = "paid"
	sessionUnpaid         = "unpaid"
	sessionNeedsNoPayment = "no_payment_required"
)

const (
	defaultSessionLifetime = 24 * time.Hour
	// minSessionLifetime is Stripe's 30 minutes, less a minute for a request that a fault delays.
	minSessionLifetime = 29 * time.Minute
)

type session struct {
	apiObject
	methodTypes
	AmountSubtotal    *int64           `json:"amount_subtotal"`
	AmountTotal       *int64           `json:"amount_total"`
	CancelURL         nullString       `json:"cancel_url"`
	ClientReferenceID nullString       `json:"client_reference_id"`
	ClientSecret      nullString       `json:"client_secret"`
	Currency          nullString       `json:"currency"`
	Customer          nullString       `json:"customer"`
	CustomerCreation  nullString       `json:"customer_creation"`
	CustomerDetails   *customerDetails `json:"customer_details"`
	CustomerEmail     nullString       `json:"customer_email"`
	ExpiresAt         int64            `json:"expires_at"`
	Invoice           nullString       `json:"invoice"`
	Mode              string           `json:"mode"`
	PaymentIntent     nullString       `json:"payment_intent"`
	PaymentStatus     string           `json:"payment_status"`
	ReturnURL         string           `json:"return_url,omitzero"`
	SetupIntent       nullString       `json:"setup_intent"`
	Status            string           `json:"status"`
	Subscription      nullString       `json:"subscription"`
	SuccessURL        nullString       `json:"success_url"`
	TotalDetails      *totalDetails    `json:"total_details"`
	UIMode            string           `json:"ui_mode"`
	URL               nullString       `json:"url"`

	items lineItems
	// intent is nil if no money is due. It is in its collection only after the first attempt, and subscription only after a success.
	intent       *intent
	subscription *subscription
	// setup is nil except in setupMode.
	setup *setupIntent
}

type customerDetails struct {
	Address        nullString `json:"address"`
	BusinessName   nullString `json:"business_name"`
	Email          nullString `json:"email"`
	IndividualName nullString `json:"individual_name"`
	Name           nullString `json:"name"`
	Phone          nullString `json:"phone"`
	TaxExempt      string     `json:"tax_exempt"`
	TaxIDs         []string   `json:"tax_ids"`
}

type totalDetails struct {
	AmountDiscount int64 `json:"amount_discount"`
	AmountShipping int64 `json:"amount_shipping"`
	AmountTax      int64 `json:"amount_tax"`
}

func (s *session) matchesFilters(params formParams) bool {
	return params.matchesFilter("customer", s.Customer) && params.matchesFilter("payment_intent", s.PaymentIntent) &&
		params.matchesFilter("subscription", s.Subscription) && params.matchesFilter("status", nullString(s.Status))
}

func (s *session) encodeIncludedField(name string) jsontext.Value {
	if name != "line_items" {
		return nil
	}
	return encodeJSON(newFirstPage(s.items, defaultPageSize, "/v1/checkout/sessions/"+s.ID+"/line_items"))
}

func (m *mock) createSession(call *apiCall) (any, *apiError) {
	stripeSession, apiErr := m.newSession(call)
	if apiErr != nil {
		return nil, apiErr
	}
	if stripeSession.Customer != "" {
		if _, apiErr := m.requireCustomer(string(stripeSession.Customer)); apiErr != nil {
			return nil, apiErr
		}
	}
	prepareMode := map[string]func(*session, formParams) *apiError{
		paymentMode: m.preparePaymentMode, setupMode: m.prepareSetupMode, subscriptionMode: m.prepareSubscriptionMode,
	}[stripeSession.Mode]
	if apiErr := prepareMode(stripeSession, call.params); apiErr != nil {
		return nil, apiErr
	}
	m.addItemPrices(stripeSession.items)
	addObject(m, &m.sessions, stripeSession)
	m.openCheckout(stripeSession)
	return stripeSession, nil
}

// newSession returns a session with the fields that don't depend on its mode.
func (m *mock) newSession(call *apiCall) (*session, *apiError) {
	params := call.params
	s := &session{
		apiObject: m.newAPIObject("checkout.session", generateID("cs_test_"), params.mergeMetadata(nil), newOrigin(call)),
		CancelURL: params.getString("cancel_url", ""), ClientReferenceID: params.getString("client_reference_id", ""),
		Customer: params.getString("customer", ""), CustomerCreation: params.getString("customer_creation", ""),
		CustomerEmail: params.getString("customer_email", ""), PaymentStatus: sessionUnpaid, ReturnURL: params.Get("return_url"), Status: sessionOpen,
		SuccessURL: params.getString("success_url", ""), UIMode: params.Get("ui_mode"),
	}
	identifiers := &s.origin.identifiers
	identifiers.Tokens = slices.Insert(identifiers.Tokens, 0, s.ID)
	if s.UIMode == "" {
		if s.UIMode = "hosted_page"; s.origin.apiVersion < dahliaVersion {
			s.UIMode = "hosted"
		}
	}
	if strings.HasPrefix(s.UIMode, "hosted") {
		s.URL = nullString("http://" + call.Host + provider.CheckoutPath + s.ID)
	} else {
		s.ClientSecret = nullString(generateID(s.ID + "_secret_"))
	}
	var modeErr, expiryErr *apiError
	s.Mode, modeErr = params.parseChoice("mode", "", paymentMode, setupMode, subscriptionMode)
	s.ExpiresAt, expiryErr = params.parseInteger("expires_at", m.Ledger.Now().Add(minSessionLifetime).Unix(), m.Ledger.Now().Add(defaultSessionLifetime).Unix())
	return s, cmp.Or(params.requireParams("mode"), modeErr, expiryErr, params.rejectUnsupported("discounts"), s.validateParams(params))
}

func (s *session) validateParams(params formParams) *apiError {
	for _, name := range []string{"success_url", "cancel_url", "return_url"} {
		if address, err := url.Parse(params.Get(name)); params.Has(name) && (err != nil || address.Scheme == "") {
			return newParamError(name, "url_invalid", "%s must be an absolute URL, not %q.", name, params.Get(name))
		}
	}
	for _, modeParam := range [][2]string{{paymentMode, "payment_intent_data"}, {setupMode, "setup_intent_data"}, {subscriptionMode, "subscription_data"}} {
		if mode, name := modeParam[0], modeParam[1]; params.hasNested(name) && s.Mode != mode {
			return newParamError(name, "", "%s is allowed only in the mode %s.", name, mode)
		}
	}
	switch {
	case s.Customer != "" && s.CustomerEmail != "":
		return newParamError("customer", "", "Only one of customer and customer_email is allowed.")
	case s.URL == "" && s.SuccessURL != "":
		return newParamError("success_url", "", "success_url isn't allowed with the ui_mode %s. Use return_url.", s.UIMode)
	}
	return nil
}

// parseSessionItems sets the session's items, currency and payment method types.
func (m *mock) parseSessionItems(s *session, params formParams) (apiErr *apiError) {
	if s.items, apiErr = m.parseLineItems(params, "line_items"); apiErr != nil {
		return apiErr
	}
	for _, itemParams := range params.listNested("line_items") {
		apiErr = cmp.Or(apiErr, itemParams.requireParams("quantity"))
	}
	if isRecurring := len(s.items.listRecurring()) > 0; isRecurring != (s.Mode == subscriptionMode) {
		return newParamError("line_items", "", "The mode subscription needs a recurring price, and the mode payment allows none.")
	}
	types, typesErr := parseMethodTypes(params, s.items[0].Currency, true)
	s.Currency, s.methodTypes = nullString(s.items[0].Currency), types
	return cmp.Or(apiErr, typesErr)
}

func (s *session) setAmounts(subtotal, shippingAmount int64) *apiError {
	s.AmountSubtotal, s.AmountTotal, s.TotalDetails = &subtotal, new(subtotal+shippingAmount), &totalDetails{AmountShipping: shippingAmount}
	if *s.AmountTotal == 0 {
		return nil
	}
	return validateChargeAmount(*s.AmountTotal, string(s.Currency))
}

func (m *mock) preparePaymentMode(s *session, params formParams) *apiError {
	// The customer keeps the first shipping option, which is preselected.
	shippingParams := params.getNested("shipping_options").getNested("0")
	shippingAmount, shippingErr := shippingParams.parseInteger("shipping_rate_data[fixed_amount][amount]", 0, 0)
	if apiErr := cmp.Or(m.parseSessionItems(s, params), shippingParams.rejectUnsupported("shipping_rate"), shippingErr,
		validateMaxAmount("shipping_options", shippingAmount)); apiErr != nil {
		return apiErr
	}
	s.CustomerCreation = cmp.Or(s.CustomerCreation, "if_required")
	if apiErr := s.setAmounts(s.items.sumAmounts(), shippingAmount); apiErr != nil || *s.AmountTotal == 0 {
		return apiErr
	}
	// The session's metadata is not copied to the intent.
	s.intent = m.newIntent(s.origin, *s.AmountTotal, string(s.Currency), methodTypes{PaymentMethodTypes: s.PaymentMethodTypes})
	s.intent.session = s
	return m.applyIntentParams(s.intent, params.getNested("payment_intent_data"))
}

func (m *mock) prepareSetupMode(s *session, params formParams) (apiErr *apiError) {
	s.Currency, s.PaymentStatus = nullString(strings.ToLower(params.Get("currency"))), sessionNeedsNoPayment
	if s.methodTypes, apiErr = parseMethodTypes(params, "", true); apiErr != nil {
		return apiErr
	}
	if s.automaticMethods != nil && s.Currency == "" {
		return params.requireParams("currency")
	}
	s.setup = m.newSetupIntent(s.origin, params.getNested("setup_intent_data"), methodTypes{PaymentMethodTypes: s.PaymentMethodTypes})
	s.setup.session, s.setup.Customer, s.SetupIntent = s, s.Customer, nullString(s.setup.ID)
	addObject(m, &m.setupIntents, s.setup)
	return nil
}

func (m *mock) prepareSubscriptionMode(s *session, params formParams) (apiErr *apiError) {
	if apiErr = m.parseSessionItems(s, params); apiErr != nil {
		return apiErr
	}
	if s.subscription, apiErr = m.newSubscription(s.origin, s.items, params.getNested("subscription_data")); apiErr != nil {
		return apiErr
	}
	if s.intent = s.subscription.invoice.intent; s.intent != nil {
		s.intent.session, s.intent.SetupFutureUsage = s, "off_session"
	}
	return s.setAmounts(s.subscription.invoice.AmountDue, 0)
}

func (m *mock) expireSession(call *apiCall, stripeSession *session) (any, *apiError) {
	if stripeSession.Status != sessionOpen {
		return nil, newAPIError(http.StatusBadRequest, "", "Only an open Checkout Session can be expired. This one is %s.", stripeSession.Status)
	}
	m.markSessionExpired(stripeSession, call)
	return stripeSession, nil
}

func (m *mock) markSessionExpired(s *session, cause *apiCall) {
	s.Status, s.URL = sessionExpired, ""
	m.closeCheckout(s)
	if s.intent != nil && m.objectsByID[s.intent.ID] != nil {
		m.markIntentCanceled(s.intent, "automatic", cause)
	}
	if s.setup != nil {
		m.markSetupCanceled(s.setup, "abandoned", cause)
	}
	m.emitEvent(s.intent.getLatestEntry(), "checkout.session.expired", s, cause)
}

// identifyCustomer sets what the customer enters before paying, and creates a Customer if the session needs one.
func (m *mock) identifyCustomer(s *session) {
	if s.CustomerDetails != nil {
		return
	}
	s.CustomerDetails = &customerDetails{Email: cmp.Or(s.CustomerEmail, defaultEmail), Name: defaultName, TaxExempt: "none"}
	savesCard := s.intent != nil && s.intent.SetupFutureUsage != ""
	if stripeCustomer := findObject[*customer](m, string(s.Customer)); stripeCustomer != nil {
		s.CustomerDetails.Email = cmp.Or(stripeCustomer.Email, defaultEmail)
	} else if s.CustomerCreation == "always" || s.Mode == subscriptionMode || savesCard {
		stripeCustomer = m.newCustomer(generateID("cus_"), s.CustomerDetails.Email)
		stripeCustomer.Name, s.Customer = defaultName, nullString(stripeCustomer.ID)
		addObject(m, &m.customers, stripeCustomer)
	}
	if s.setup != nil {
		s.setup.Customer = s.Customer
	}
	if s.intent != nil {
		s.intent.Customer = s.Customer
		if m.addIntent(s.intent); s.Mode == paymentMode {
			s.PaymentIntent = nullString(s.intent.ID)
		}
	}
}

// completeSession requires that the customer has submitted method, and that no attempt with it has failed.
func (m *mock) completeSession(s *session, method *paymentMethod) {
	s.Status, s.URL = sessionComplete, ""
	m.closeCheckout(s)
	if stripeSubscription := s.subscription; stripeSubscription != nil {
		stripeCustomer := findObject[*customer](m, string(s.Customer))
		stripeCustomer.attachMethod(method)
		stripeSubscription.DefaultPaymentMethod = nullString(method.ID)
		m.startSubscription(stripeSubscription, stripeCustomer, nil)
		s.Subscription, s.Invoice, s.PaymentStatus = nullString(stripeSubscription.ID), stripeSubscription.LatestInvoice, sessionPaid
	} else if s.intent == nil {
		s.PaymentStatus = sessionNeedsNoPayment
	}
	m.emitEvent(s.intent.getLatestEntry(), "checkout.session.completed", s, nil)
}

func getDelayedResultEventType(isSuccessful bool) string {
	if isSuccessful {
		return "checkout.session.async_payment_succeeded"
	}
	return "checkout.session.async_payment_failed"
}
