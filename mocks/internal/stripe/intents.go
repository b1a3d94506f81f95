package stripe

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// The statuses of a PaymentIntent or SetupIntent.
const (
	requiresPaymentMethod = "requires_payment_method"
	requiresConfirmation  = "requires_confirmation"
	requiresAction        = "requires_action"
	requiresCapture       = "requires_capture"
	intentProcessing      = "processing"
	intentSucceeded       = "succeeded"
	intentCanceled        = "canceled"
)

// unconfirmedStatuses are those in which an intent can be confirmed or canceled.
var unconfirmedStatuses = []string{requiresPaymentMethod, requiresConfirmation, requiresAction}

// intentFields holds what a PaymentIntent and a SetupIntent share.
type intentFields struct {
	methodTypes
	AutomaticMethods   *automaticMethods `json:"automatic_payment_methods"`
	CancellationReason nullString        `json:"cancellation_reason"`
	ClientSecret       string            `json:"client_secret"`
	Customer           nullString        `json:"customer"`
	Description        nullString        `json:"description"`
	NextAction         *nextAction       `json:"next_action"`
	PaymentMethod      nullString        `json:"payment_method"`
	Status             string            `json:"status"`

	// method is the object of PaymentMethod.
	method    *paymentMethod
	returnURL string
	// session is the Checkout Session that created the intent, or nil.
	session *session
}

type intent struct {
	moneyObject
	intentFields
	connectFields
	AmountCapturable   int64      `json:"amount_capturable"`
	AmountReceived     int64      `json:"amount_received"`
	CanceledAt         *int64     `json:"canceled_at"`
	CaptureMethod      string     `json:"capture_method"`
	ConfirmationMethod string     `json:"confirmation_method"`
	LastPaymentError   *apiError  `json:"last_payment_error"`
	LatestCharge       nullString `json:"latest_charge"`
	ReceiptEmail       nullString `json:"receipt_email"`
	SetupFutureUsage   nullString `json:"setup_future_usage"`
	// LegacyInvoice is set only before basilVersion.
	LegacyInvoice *nullString `json:"invoice,omitzero"`

	// attempt is the charge or hold of its latest confirmation, and card its behaviour.
	attempt *ledger.Entry
	card    testCard
	// invoice is the invoice that the intent pays, or nil.
	invoice *invoice
	// isAuthenticated is set when the challenge has succeeded and the server must confirm again.
	isAuthenticated            bool
	allowsPartialAuthorization bool
}

func (in *intent) getIntent() *intent { return in }

func (in *intent) matchesFilters(params formParams) bool {
	return params.matchesFilter("customer", in.Customer)
}

func newIntentFields(id string, types methodTypes) intentFields {
	return intentFields{
		methodTypes: types, AutomaticMethods: types.automaticMethods, ClientSecret: generateID(id + "_secret_"), Status: requiresPaymentMethod,
	}
}

// setPaymentMethod accepts nil, which unsets the payment method.
func (f *intentFields) setPaymentMethod(method *paymentMethod) {
	if f.method, f.PaymentMethod, f.Status = method, "", requiresPaymentMethod; method != nil {
		f.PaymentMethod, f.Status = nullString(method.ID), requiresConfirmation
	}
}

// newIntent returns an intent that is not in the collection yet.
func (m *mock) newIntent(source *origin, amount int64, currency string, types methodTypes) *intent {
	id := generateID("pi_")
	paymentIntent := &intent{
		moneyObject:  moneyObject{m.newAPIObject("payment_intent", id, map[string]string{}, source), amount, currency},
		intentFields: newIntentFields(id, types), CaptureMethod: "automatic_async", ConfirmationMethod: "automatic",
	}
	if source.apiVersion < basilVersion {
		paymentIntent.LegacyInvoice = new(nullString)
	}
	return paymentIntent
}

func (m *mock) addIntent(paymentIntent *intent) {
	addObject(m, &m.intents, paymentIntent)
	m.indexMetadata(paymentIntent)
}

// describePayment sets the fields of call that an attempt to pay the intent has.
func (in *intent) describePayment(call *ledger.ParsedCall) {
	in.copyIdentifiers(call)
	call.Kind, call.Amount, call.Currency, call.Parent = getPaymentKind(in.CaptureMethod), in.Amount, strings.ToUpper(in.Currency), ""
}

func getPaymentKind(captureMethod string) history.EffectKind {
	if captureMethod == "manual" {
		return history.Hold
	}
	return history.Charge
}

func describeIntentCreation(call *apiCall) {
	if call.params.parseBool("confirm") {
		describeConfirmation(call)
	}
}

func describeConfirmation(call *apiCall) {
	if call.intent != nil {
		call.intent.describePayment(&call.ParsedCall)
	}
	if call.intent == nil || call.params.Has("capture_method") {
		call.Kind = getPaymentKind(call.params.Get("capture_method"))
	}
}

func (in *intent) requireStatus(action string, statuses ...string) *apiError {
	if !slices.Contains(statuses, in.Status) {
		return in.newStateError("This PaymentIntent can't be %s, because its status is %s.", action, in.Status)
	}
	return nil
}

func (in *intent) newStateError(format string, args ...any) *apiError {
	apiErr := newAPIError(http.StatusBadRequest, "payment_intent_unexpected_state", format, args...)
	apiErr.Intent = in
	return apiErr
}

// rejectSessionIntent refuses a change that only the intent's Checkout Session may make.
func (f *intentFields) rejectSessionIntent() *apiError {
	if f.session != nil {
		return newAPIError(http.StatusBadRequest, "", "This action isn't allowed on an intent that Checkout created. Expire the Checkout Session instead.")
	}
	return nil
}

func (m *mock) createIntent(call *apiCall) (any, *apiError) {
	source := newOrigin(call)
	types, typesErr := parseMethodTypes(call.params, strings.ToLower(call.Currency), source.apiVersion >= automaticMethodsVersion)
	confirmationMethod, methodErr := call.params.parseChoice("confirmation_method", "automatic", "automatic", "manual")
	if apiErr := cmp.Or(call.params.requireParams("amount", "currency"), typesErr, methodErr); apiErr != nil {
		return nil, apiErr
	}
	paymentIntent := m.newIntent(source, 0, "", types)
	paymentIntent.ConfirmationMethod = confirmationMethod
	if apiErr := m.applyIntentParams(paymentIntent, call.params); apiErr != nil {
		return nil, apiErr
	}
	if call.Kind == "" {
		// With manual confirmation, the browser's publishable key can't confirm.
		if m.addIntent(paymentIntent); confirmationMethod != "manual" {
			m.openCheckout(paymentIntent)
		}
		return paymentIntent, nil
	}
	if paymentIntent.method == nil {
		return nil, newParamError("payment_method", "payment_intent_unexpected_state", "A PaymentIntent can't be confirmed without a payment method.")
	}
	if apiErr := types.validateConfirmation(call); apiErr != nil {
		return nil, apiErr
	}
	m.addIntent(paymentIntent)
	return paymentIntent, m.attemptPayment(call, paymentIntent)
}

// applyIntentParams applies the parameters that create, update and confirm share. It changes nothing if it returns an error.
func (m *mock) applyIntentParams(paymentIntent *intent, params formParams) *apiError {
	amount, amountErr := params.parseAmount("amount", paymentIntent.Amount)
	currency, currencyErr := params.parseCurrency(paymentIntent.Currency)
	captureMethod, captureErr := params.parseChoice("capture_method", paymentIntent.CaptureMethod, "automatic", "automatic_async", "manual")
	connect, connectErr := paymentIntent.mergeConnectParams(params, amount)
	if apiErr := cmp.Or(amountErr, currencyErr, captureErr, connectErr); apiErr != nil {
		return apiErr
	}
	// A partial authorization may have left an amount below the minimum.
	if apiErr := validateChargeAmount(amount, currency); apiErr != nil && (params.Has("amount") || params.Has("currency")) {
		return apiErr
	}
	previousMethod := paymentIntent.method
	if apiErr := m.applyCustomerParams(&paymentIntent.intentFields, params); apiErr != nil {
		return apiErr
	}
	paymentIntent.isAuthenticated = paymentIntent.isAuthenticated && paymentIntent.method == previousMethod
	paymentIntent.Amount, paymentIntent.Currency, paymentIntent.CaptureMethod, paymentIntent.connectFields = amount, currency, captureMethod, connect
	paymentIntent.allowsPartialAuthorization = allowsPartialAuthorization(params, paymentIntent)
	paymentIntent.ReceiptEmail = params.getString("receipt_email", paymentIntent.ReceiptEmail)
	paymentIntent.SetupFutureUsage = params.getString("setup_future_usage", paymentIntent.SetupFutureUsage)
	paymentIntent.Metadata = params.mergeMetadata(paymentIntent.Metadata)
	identifiers := &paymentIntent.origin.identifiers
	identifiers.AddTokens(string(paymentIntent.Description))
	if reference := selectReference(paymentIntent.Metadata, string(paymentIntent.Description)); paymentIntent.session == nil || identifiers.Reference == "" {
		identifiers.Reference = cmp.Or(reference, identifiers.Reference)
	}
	return nil
}

// applyCustomerParams sets the customer, the payment method and the description. It changes nothing if it returns an error.
func (m *mock) applyCustomerParams(fields *intentFields, params formParams) *apiError {
	customerID := params.getString("customer", fields.Customer)
	if params.Get("customer") != "" {
		if _, apiErr := m.requireCustomer(string(customerID)); apiErr != nil {
			return apiErr
		}
	}
	method, apiErr := m.parsePaymentMethod(params)
	if apiErr == nil && method != nil && method != fields.method {
		apiErr = method.validateUse(customerID)
	}
	if apiErr != nil {
		return apiErr
	}
	if method != nil {
		fields.setPaymentMethod(method)
		fields.NextAction = nil
	}
	fields.Customer, fields.Description = customerID, params.getString("description", fields.Description)
	fields.returnURL = cmp.Or(params.Get("return_url"), fields.returnURL)
	return nil
}

func (m *mock) updateIntent(call *apiCall, paymentIntent *intent) (any, *apiError) {
	if slices.ContainsFunc([]string{"amount", "currency", "capture_method"}, call.params.Has) || hasPaymentMethod(call.params) {
		statuses := unconfirmedStatuses
		if paymentIntent.hasPendingAttempt() {
			// The ledger already has the attempt's amount.
			statuses = nil
		}
		if apiErr := cmp.Or(paymentIntent.rejectSessionIntent(), paymentIntent.requireStatus("updated with these parameters", statuses...)); apiErr != nil {
			return nil, apiErr
		}
	}
	apiErr := m.applyIntentParams(paymentIntent, call.params)
	m.indexMetadata(paymentIntent)
	return paymentIntent, apiErr
}

func (m *mock) confirmIntent(call *apiCall, paymentIntent *intent) (any, *apiError) {
	if apiErr := cmp.Or(paymentIntent.rejectSessionIntent(), paymentIntent.requireStatus("confirmed", unconfirmedStatuses...)); apiErr != nil {
		return nil, apiErr
	}
	if paymentIntent.Status == requiresAction {
		// No second challenge is started, so one intent is never paid twice.
		return paymentIntent, nil
	}
	if paymentIntent.method == nil && !hasPaymentMethod(call.params) {
		return nil, paymentIntent.newStateError("This PaymentIntent can't be confirmed, because it has no payment method.")
	}
	if apiErr := paymentIntent.validateConfirmation(call); apiErr != nil && !paymentIntent.isAuthenticated {
		return nil, apiErr
	}
	if apiErr := m.applyIntentParams(paymentIntent, call.params); apiErr != nil {
		return nil, apiErr
	}
	m.indexMetadata(paymentIntent)
	return paymentIntent, m.attemptPayment(call, paymentIntent)
}

func (m *mock) captureIntent(call *apiCall, paymentIntent *intent) (any, *apiError) {
	amount, amountErr := call.params.parseAmount("amount_to_capture", paymentIntent.AmountCapturable)
	connect, connectErr := paymentIntent.mergeConnectParams(call.params, paymentIntent.Amount)
	if apiErr := cmp.Or(paymentIntent.requireStatus("captured", requiresCapture), amountErr, connectErr); apiErr != nil {
		return nil, apiErr
	}
	if amount > paymentIntent.AmountCapturable {
		return nil, newAPIError(http.StatusBadRequest, "amount_too_large", "Only %d can be captured.", paymentIntent.AmountCapturable)
	}
	call.Amount, paymentIntent.connectFields, paymentIntent.Metadata = amount, connect, call.params.mergeMetadata(paymentIntent.Metadata)
	m.indexMetadata(paymentIntent)
	outcome := cmp.Or(paymentIntent.method.behavior.getCaptureOutcome(), call.GetForcedOptionalOutcome(call.getOptionalOutcomes()))
	entry, stripeCharge := m.recordCall(call, paymentIntent.attempt, outcome), findObject[*charge](m, string(paymentIntent.LatestCharge))
	m.objectsByEntry[entry] = stripeCharge
	m.captureCharge(stripeCharge, entry)
	m.emitEvent(entry, "charge.captured", stripeCharge, call)
	m.emitEvent(entry, "payment_intent.succeeded", paymentIntent, call)
	return paymentIntent, nil
}

func (m *mock) cancelIntent(call *apiCall, paymentIntent *intent) (any, *apiError) {
	if paymentIntent.Status != requiresCapture {
		if apiErr := cmp.Or(paymentIntent.requireStatus("canceled", unconfirmedStatuses...), paymentIntent.rejectSessionIntent()); apiErr != nil {
			return nil, apiErr
		}
	}
	if attempt := paymentIntent.attempt; attempt != nil && attempt.IsActive() {
		call.Amount = attempt.Amount
		m.objectsByEntry[m.recordCall(call, attempt, ledger.Succeeded)] = paymentIntent
		if attempt.IsPending() {
			m.Ledger.SettleEntry(attempt, history.EffectReversed)
		}
	}
	m.markIntentCanceled(paymentIntent, call.params.Get("cancellation_reason"), call)
	return paymentIntent, nil
}

// markIntentCanceled requires that the intent has no active attempt, or that cause has released it. cause may be nil.
func (m *mock) markIntentCanceled(paymentIntent *intent, reason string, cause *apiCall) {
	entry := paymentIntent.attempt
	if cause != nil {
		entry = cmp.Or(cause.newEntry, entry)
	}
	paymentIntent.Status, paymentIntent.AmountCapturable, paymentIntent.NextAction = intentCanceled, 0, nil
	paymentIntent.CanceledAt, paymentIntent.CancellationReason = new(m.Ledger.Now().Unix()), nullString(reason)
	m.closeCheckout(paymentIntent)
	m.emitEvent(entry, "payment_intent.canceled", paymentIntent, cause)
}
