package stripe

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

type customer struct {
	apiObject
	Description     nullString `json:"description"`
	Email           nullString `json:"email"`
	InvoiceSettings struct {
		CustomFields         nullString `json:"custom_fields"`
		DefaultPaymentMethod nullString `json:"default_payment_method"`
		Footer               nullString `json:"footer"`
		RenderingOptions     nullString `json:"rendering_options"`
	} `json:"invoice_settings"`
	Name  nullString `json:"name"`
	Phone nullString `json:"phone"`

	// paymentMethods holds those that were ever attached, in the order of their collection.
	paymentMethods []*paymentMethod
	subscriptions  []*subscription
	isDeleted      bool
}

// MarshalJSON encodes a deleted customer as Stripe does, with its id alone.
func (c *customer) MarshalJSON() ([]byte, error) {
	type customerFields customer
	if !c.isDeleted {
		return encodeJSON((*customerFields)(c)), nil
	}
	return encodeJSON(apiObject{ID: c.ID, Object: c.Object, ConstantFields: buildFields("deleted=true")}), nil
}

func (c *customer) matchesFilters(params formParams) bool {
	return !c.isDeleted && params.matchesFilter("email", c.Email)
}

func (c *customer) encodeIncludedField(name string) jsontext.Value {
	if name != "subscriptions" {
		return nil
	}
	subscriptions := slices.DeleteFunc(slices.Clone(c.subscriptions), func(s *subscription) bool { return s.Status == subscriptionCanceled })
	return encodeJSON(newNewestFirstList(subscriptions, "/v1/customers/"+c.ID+"/subscriptions"))
}

func (m *mock) newCustomer(id string, email nullString) *customer {
	return &customer{apiObject: m.newAPIObject("customer", id, map[string]string{}, nil), Email: email}
}

// importCustomer creates the customer with id, with a default card, unless it exists. A service's seed data refers to
// customers that were created before the mock started.
func (m *mock) importCustomer(id string) {
	if !strings.HasPrefix(id, "cus_") || m.findReadableObject(id) != nil {
		return
	}
	stripeCustomer, method := m.newCustomer(id, ""), m.addCard(generateID("pm_"), testCard{})
	addObject(m, &m.customers, stripeCustomer)
	stripeCustomer.attachMethod(method)
	stripeCustomer.InvoiceSettings.DefaultPaymentMethod = nullString(method.ID)
}

// importObjects makes the customer or payment method in the path of handler's route exist.
func (m *mock) importObjects(handler handlerFunc) handlerFunc {
	return func(call *apiCall) (any, *apiError) {
		id := call.GetRouteVar(call.idName)
		m.importCustomer(call.GetRouteVar("customer"))
		if call.subject = m.objectsByID[id]; call.subject == nil && call.idName == "method" {
			call.subject = m.importPaymentMethod(id)
		}
		return handler(call)
	}
}

// requireCustomer returns the customer that a parameter refers to.
func (m *mock) requireCustomer(id string) (*customer, *apiError) {
	m.importCustomer(id)
	if stripeCustomer := findObject[*customer](m, id); stripeCustomer != nil && !stripeCustomer.isDeleted {
		return stripeCustomer, nil
	}
	return nil, newMissingObjectError("customer", id)
}

func (m *mock) createCustomer(call *apiCall) (any, *apiError) {
	stripeCustomer := m.newCustomer(generateID("cus_"), "")
	method, apiErr := m.parsePaymentMethod(call.params)
	if method != nil {
		apiErr = method.validateAttachment(stripeCustomer)
	}
	if apiErr != nil {
		return nil, apiErr
	}
	if apiErr := m.applyCustomerFields(stripeCustomer, call.params, method); apiErr != nil {
		return nil, apiErr
	}
	if addObject(m, &m.customers, stripeCustomer); method != nil {
		stripeCustomer.attachMethod(method)
	}
	return stripeCustomer, nil
}

func (m *mock) updateCustomer(call *apiCall, stripeCustomer *customer) (any, *apiError) {
	if stripeCustomer.isDeleted {
		return nil, newNotFoundError("customer", stripeCustomer.ID)
	}
	return stripeCustomer, m.applyCustomerFields(stripeCustomer, call.params, nil)
}

// applyCustomerFields changes nothing if it returns an error. newMethod is the payment method that the call attaches, or nil.
func (m *mock) applyCustomerFields(stripeCustomer *customer, params formParams, newMethod *paymentMethod) *apiError {
	const defaultMethodParam = "invoice_settings[default_payment_method]"
	defaultMethodID := params.getString(defaultMethodParam, stripeCustomer.InvoiceSettings.DefaultPaymentMethod)
	if id := params.Get(defaultMethodParam); newMethod != nil && id == params.Get("payment_method") {
		defaultMethodID = nullString(newMethod.ID)
	} else if id != "" {
		method, apiErr := m.requireAttachedMethod(stripeCustomer, id)
		if apiErr != nil {
			return apiErr
		}
		defaultMethodID = nullString(method.ID)
	}
	stripeCustomer.InvoiceSettings.DefaultPaymentMethod, stripeCustomer.Metadata = defaultMethodID, params.mergeMetadata(stripeCustomer.Metadata)
	stripeCustomer.Description, stripeCustomer.Email = params.getString("description", stripeCustomer.Description), params.getString("email", stripeCustomer.Email)
	stripeCustomer.Name, stripeCustomer.Phone = params.getString("name", stripeCustomer.Name), params.getString("phone", stripeCustomer.Phone)
	return nil
}

// requireAttachedMethod returns the customer's saved payment method with id.
func (m *mock) requireAttachedMethod(stripeCustomer *customer, id string) (*paymentMethod, *apiError) {
	method := findObject[*paymentMethod](m, id)
	if method == nil {
		// A test token stands for the newest card that was made from it.
		for _, savedMethod := range stripeCustomer.paymentMethods {
			if savedMethod.token == id {
				method = savedMethod
			}
		}
	}
	if method == nil {
		method = m.importPaymentMethod(id)
	}
	// An imported payment method may have been attached before the mock started.
	if string(method.Customer) != stripeCustomer.ID && (!method.isImported || method.Customer != "") {
		return nil, newAPIError(http.StatusBadRequest, "", "The payment method %s must be attached to the customer %s.", id, stripeCustomer.ID)
	}
	return method, nil
}

func (m *mock) deleteCustomer(call *apiCall, stripeCustomer *customer) (any, *apiError) {
	if stripeCustomer.isDeleted {
		return nil, newNotFoundError("customer", stripeCustomer.ID)
	}
	stripeCustomer.isDeleted = true
	for _, stripeSubscription := range stripeCustomer.subscriptions {
		if stripeSubscription.Status != subscriptionCanceled {
			m.endSubscription(stripeSubscription, call)
		}
	}
	return stripeCustomer, nil
}
