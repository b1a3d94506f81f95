package stripe

import (
	"cmp"
	"net/http"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
)

type paymentMethod struct {
	apiObject
	BillingDetails billingDetails `json:"billing_details"`
	Card           *cardDetails   `json:"card,omitzero"`
	Customer       nullString     `json:"customer"`
	Type           string         `json:"type"`

	behavior testCard
	// token is the test token that the payment method was made from, or "".
	token string
	// isImported marks an id that the mock didn't issue. Its history is unknown, so using it never consumes it.
	isImported bool
	// isConsumed is set by a use without a customer, and by detaching.
	isConsumed bool
}

type billingDetails struct {
	Address struct {
		City       nullString `json:"city"`
		Country    nullString `json:"country"`
		Line1      nullString `json:"line1"`
		Line2      nullString `json:"line2"`
		PostalCode nullString `json:"postal_code"`
		State      nullString `json:"state"`
	} `json:"address"`
	Email nullString `json:"email"`
	Name  nullString `json:"name"`
	Phone nullString `json:"phone"`
	TaxID nullString `json:"tax_id"`
}

type cardDetails struct {
	Fingerprint    string         `json:"fingerprint"`
	Last4          string         `json:"last4"`
	ConstantFields jsontext.Value `json:",inline"`
}

var savedCardFields = buildFields(cardFields + ` display_brand="visa" generated_from networks three_d_secure_usage`)

func (pm *paymentMethod) matchesFilters(params formParams) bool {
	return params.matchesFilter("customer", pm.Customer) && params.matchesFilter("type", nullString(pm.Type))
}

func (m *mock) newCard(id string, behavior testCard) *paymentMethod {
	last4 := cmp.Or(behavior.last4, "4242")
	return &paymentMethod{
		apiObject: m.newAPIObject("payment_method", id, map[string]string{}, nil), Type: "card", behavior: behavior,
		Card: &cardDetails{Fingerprint: "fingerprint" + last4, Last4: last4, ConstantFields: savedCardFields},
	}
}

func (m *mock) addCard(id string, behavior testCard) *paymentMethod {
	method := m.newCard(id, behavior)
	addObject(m, &m.paymentMethods, method)
	return method
}

// setType turns a new card into a payment method of methodType, which must be a word.
func (pm *paymentMethod) setType(methodType string) {
	if methodType != "card" {
		pm.Type, pm.Card, pm.ConstantFields = methodType, nil, buildFields(paymentMethodFields+" "+methodType+"={}")
	}
}

// importPaymentMethod returns the payment method for an id that the mock didn't issue. Like Stripe, it makes a new one for each
// use of a test token. Any other id was made in a browser, or before the mock started.
func (m *mock) importPaymentMethod(id string) *paymentMethod {
	if isTestToken(id) || m.objectsByID[id] != nil {
		method := m.addCard(generateID("pm_"), findTestCard(id))
		method.token = id
		return method
	}
	method := m.addCard(id, findTestCard(id))
	method.isImported = true
	return method
}

func hasPaymentMethod(params formParams) bool {
	return params.Get("payment_method") != "" || params.hasNested("payment_method_data") || params.Has("confirmation_token")
}

// parsePaymentMethod returns the payment method that params refer to or describe, or nil.
func (m *mock) parsePaymentMethod(params formParams) (*paymentMethod, *apiError) {
	switch id := params.Get("payment_method"); {
	case params.hasNested("payment_method_data"):
		return m.buildPaymentMethod(params.getNested("payment_method_data"))
	case params.Has("confirmation_token"):
		return m.addCard(generateID("pm_"), testCard{}), nil
	case id == "":
		return nil, nil
	case findObject[*paymentMethod](m, id) != nil:
		return findObject[*paymentMethod](m, id), nil
	case m.objectsByID[id] != nil:
		return nil, newMissingObjectError("payment_method", id)
	default:
		return m.importPaymentMethod(id), nil
	}
}

func (m *mock) buildPaymentMethod(params formParams) (*paymentMethod, *apiError) {
	if apiErr := params.requireParams("type"); apiErr != nil {
		return nil, apiErr
	}
	if !methodTypePattern.MatchString(params.Get("type")) {
		return nil, newParamError("type", "", "Invalid type: %q.", params.Get("type"))
	}
	behavior := findTestCard(params.Get("card[token]"))
	if number := params.Get("card[number]"); number != "" {
		behavior = findTestCardByNumber(number)
	}
	method, billingParams := m.addCard(generateID("pm_"), behavior), params.getNested("billing_details")
	method.setType(params.Get("type"))
	method.Metadata, method.BillingDetails.Email = params.mergeMetadata(nil), billingParams.getString("email", "")
	method.BillingDetails.Name, method.BillingDetails.Phone = billingParams.getString("name", ""), billingParams.getString("phone", "")
	return method, nil
}

var methodTypePattern = regexp.MustCompile(`^[a-z0-9_]+$`)

// validateUse returns the error of using the payment method on behalf of the customer with customerID, which may be empty.
func (pm *paymentMethod) validateUse(customerID nullString) *apiError {
	switch {
	case pm.isConsumed:
		return newParamError("payment_method", "", "The payment method %s was used without a customer or was detached, and can't be used again.", pm.ID)
	case pm.Customer != "" && pm.Customer != customerID:
		return newParamError("payment_method", "", "The payment method %s belongs to the customer %s. Pass that id as the parameter customer.", pm.ID, pm.Customer)
	}
	return nil
}

func (pm *paymentMethod) markUsed() {
	pm.isConsumed = pm.isConsumed || pm.Customer == "" && !pm.isImported
}

// validateAttachment also declines a card that fails the verification which precedes saving it.
func (pm *paymentMethod) validateAttachment(stripeCustomer *customer) *apiError {
	if apiErr := pm.validateUse(nullString(stripeCustomer.ID)); apiErr != nil || !pm.behavior.failsVerification() {
		return apiErr
	}
	return pm.behavior.buildError()
}

func (c *customer) attachMethod(method *paymentMethod) {
	method.Customer, method.isConsumed = nullString(c.ID), false
	c.paymentMethods = insertObject(c.paymentMethods, method)
}

// savePaymentMethod attaches the intent's payment method to its customer, if it has one.
func (m *mock) savePaymentMethod(fields *intentFields) {
	if stripeCustomer := findObject[*customer](m, string(fields.Customer)); stripeCustomer != nil {
		stripeCustomer.attachMethod(fields.method)
	} else {
		// It can still be attached later.
		fields.method.isConsumed = false
	}
}

func (m *mock) createPaymentMethod(call *apiCall) (any, *apiError) {
	if call.params.Has("payment_method") {
		// A platform clones a payment method for a connected account.
		original, apiErr := m.parsePaymentMethod(call.params)
		if original == nil {
			return nil, cmp.Or(apiErr, call.params.requireParams("payment_method"))
		}
		return m.addCard(generateID("pm_"), original.behavior), nil
	}
	return m.buildPaymentMethod(call.params)
}

func (m *mock) attachPaymentMethod(call *apiCall, method *paymentMethod) (any, *apiError) {
	stripeCustomer, customerErr := m.requireCustomer(call.params.Get("customer"))
	if apiErr := cmp.Or(call.params.requireParams("customer"), customerErr); apiErr != nil {
		return nil, apiErr
	}
	if apiErr := method.validateAttachment(stripeCustomer); apiErr != nil {
		return nil, apiErr
	}
	stripeCustomer.attachMethod(method)
	return method, nil
}

func (m *mock) detachPaymentMethod(_ *apiCall, method *paymentMethod) (any, *apiError) {
	if method.Customer == "" && (method.isConsumed || !method.isImported) {
		return nil, newAPIError(http.StatusBadRequest, "", "The payment method %s isn't attached to a customer.", method.ID)
	}
	if owner := findObject[*customer](m, string(method.Customer)); owner != nil && string(owner.InvoiceSettings.DefaultPaymentMethod) == method.ID {
		owner.InvoiceSettings.DefaultPaymentMethod = ""
	}
	method.Customer, method.isConsumed = "", true
	return method, nil
}

func (m *mock) listPaymentMethods(call *apiCall) (any, *apiError) {
	var methods []*paymentMethod
	if id := cmp.Or(call.GetRouteVar("customer"), call.params.Get("customer")); id != "" {
		stripeCustomer, apiErr := m.requireCustomer(id)
		if apiErr != nil {
			return nil, apiErr
		}
		call.params.Set("customer", id)
		methods = stripeCustomer.paymentMethods
	}
	return buildFilteredPage(m, call, methods)
}
