package stripe

import (
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// handlerFunc returns the API object to encode as the response.
type handlerFunc func(*apiCall) (any, *apiError)

// describeFunc sets the kind of effect that a call requests, and the fields of the effect that depend on its route. It changes no object.
type describeFunc func(*apiCall)

func (m *mock) ListRoutes() []provider.Route {
	return []provider.Route{
		m.newEffectRoute("POST /v1/payment_intents", describeIntentCreation, m.createIntent),
		m.newRoute("GET /v1/payment_intents", newListHandler(m, &m.intents)),
		m.newRoute("GET /v1/payment_intents/search", m.searchIntents),
		m.newRoute("GET /v1/payment_intents/${intent}", newObjectHandler(returnObject[*intent])),
		m.newRoute("POST /v1/payment_intents/${intent}", newObjectHandler(m.updateIntent)),
		m.newEffectRoute("POST /v1/payment_intents/${intent}/confirm", describeConfirmation, newObjectHandler(m.confirmIntent)),
		m.newEffectRoute("POST /v1/payment_intents/${intent}/capture", newKindSetter(history.Capture), newObjectHandler(m.captureIntent)),
		m.newEffectRoute("POST /v1/payment_intents/${intent}/cancel", newKindSetter(history.Void), newObjectHandler(m.cancelIntent)),
		m.newRoute("GET /v1/charges", newListHandler(m, &m.charges)),
		m.newRoute("GET /v1/charges/${charge}", newObjectHandler(returnObject[*charge])),
		m.newEffectRoute("POST /v1/refunds", newKindSetter(history.Refund), m.createRefund),
		m.newRoute("GET /v1/refunds", m.listRefunds),
		m.newRoute("GET /v1/refunds/${refund}", newObjectHandler(returnObject[*refund])),
		m.newRoute("GET /v1/disputes", newListHandler(m, &m.disputes)),
		m.newRoute("GET /v1/disputes/${dispute}", newObjectHandler(returnObject[*dispute])),
		// Neither evidence nor closing changes a lost dispute.
		m.newRoute("POST /v1/disputes/${dispute}", newObjectHandler(returnObject[*dispute])),
		m.newRoute("POST /v1/disputes/${dispute}/close", newObjectHandler(returnObject[*dispute])),

		m.newRoute("POST /v1/checkout/sessions", m.createSession),
		m.newRoute("GET /v1/checkout/sessions", newListHandler(m, &m.sessions)),
		m.newRoute("GET /v1/checkout/sessions/${session}", newObjectHandler(returnObject[*session])),
		m.newRoute("POST /v1/checkout/sessions/${session}/expire", newObjectHandler(m.expireSession)),
		m.newRoute("GET /v1/checkout/sessions/${session}/line_items", newObjectHandler(m.listLineItems)),

		m.newRoute("POST /v1/customers", m.createCustomer),
		m.newRoute("GET /v1/customers", newListHandler(m, &m.customers)),
		m.newRoute("GET /v1/customers/search", m.searchCustomers),
		m.newRoute("GET /v1/customers/${customer}", m.importObjects(newObjectHandler(returnObject[*customer]))),
		m.newRoute("POST /v1/customers/${customer}", m.importObjects(newObjectHandler(m.updateCustomer))),
		m.newRoute("DELETE /v1/customers/${customer}", m.importObjects(newObjectHandler(m.deleteCustomer))),
		m.newRoute("GET /v1/customers/${customer}/payment_methods", m.listPaymentMethods),
		m.newRoute("POST /v1/payment_methods", m.createPaymentMethod),
		m.newRoute("GET /v1/payment_methods", m.listPaymentMethods),
		m.newRoute("GET /v1/payment_methods/${method}", m.importObjects(newObjectHandler(returnObject[*paymentMethod]))),
		m.newRoute("POST /v1/payment_methods/${method}/attach", m.importObjects(newObjectHandler(m.attachPaymentMethod))),
		m.newRoute("POST /v1/payment_methods/${method}/detach", m.importObjects(newObjectHandler(m.detachPaymentMethod))),
		m.newRoute("POST /v1/setup_intents", m.createSetupIntent),
		m.newRoute("GET /v1/setup_intents", newListHandler(m, &m.setupIntents)),
		m.newRoute("GET /v1/setup_intents/${intent}", newObjectHandler(returnObject[*setupIntent])),
		m.newRoute("POST /v1/setup_intents/${intent}/confirm", newObjectHandler(m.confirmSetupIntent)),
		m.newRoute("POST /v1/setup_intents/${intent}/cancel", newObjectHandler(m.cancelSetupIntent)),

		m.newEffectRoute("POST /v1/transfers", describeTransfer, m.createTransfer),
		m.newRoute("GET /v1/transfers", newListHandler(m, &m.transfers)),
		m.newRoute("GET /v1/transfers/${transfer}", newObjectHandler(returnObject[*transfer])),
		m.newEffectRoute("POST /v1/transfers/${transfer}/reversals", describeReversal, newObjectHandler(m.createReversal)),
		m.newRoute("GET /v1/transfers/${transfer}/reversals", newObjectHandler(m.listReversals)),
		m.newRoute("GET /v1/transfers/${transfer}/reversals/${reversal}", newObjectHandler(retrieveReversal)),
		m.newEffectRoute("POST /v1/payouts", describePayout, m.createPayout),
		m.newRoute("GET /v1/payouts", newListHandler(m, &m.payouts)),
		m.newRoute("GET /v1/payouts/${payout}", newObjectHandler(returnObject[*payout])),
		m.newRoute("POST /v1/payouts/${payout}/cancel", newObjectHandler(m.cancelPayout)),

		m.newRoute("POST /v1/products", m.createProduct),
		m.newRoute("GET /v1/products", newListHandler(m, &m.products)),
		m.newRoute("GET /v1/products/${product}", newObjectHandler(returnObject[*product])),
		m.newRoute("POST /v1/prices", m.createPrice),
		m.newRoute("GET /v1/prices", newListHandler(m, &m.prices)),
		m.newRoute("GET /v1/prices/${price}", newObjectHandler(returnObject[*price])),
		m.newEffectRoute("POST /v1/subscriptions", m.describeSubscription, m.createSubscription),
		m.newRoute("GET /v1/subscriptions", newListHandler(m, &m.subscriptions)),
		m.newRoute("GET /v1/subscriptions/${subscription}", newObjectHandler(returnObject[*subscription])),
		m.newRoute("POST /v1/subscriptions/${subscription}", newObjectHandler(m.updateSubscription)),
		m.newRoute("DELETE /v1/subscriptions/${subscription}", newObjectHandler(m.cancelSubscription)),
		// Stripe renews on its own clock. This route, which only the mock has, ends the current period.
		m.newRoute("POST /paytwice/subscriptions/${subscription}/renew", newObjectHandler(m.renewSubscription)),
		m.newRoute("GET /v1/invoices", newListHandler(m, &m.invoices)),
		m.newRoute("GET /v1/invoices/${invoice}", newObjectHandler(returnObject[*invoice])),
		m.newEffectRoute("POST /v1/invoices/${invoice}/pay", describeInvoicePayment, newObjectHandler(m.payInvoice)),

		m.newRoute("GET /v1/events", newListHandler(m, &m.events)),
		m.newRoute("GET /v1/events/${event}", newObjectHandler(returnObject[*event])),
		m.newRoute("GET /v1/balance_transactions", newListHandler(m, &m.balanceTransactions)),
		m.newRoute("GET /v1/balance_transactions/${transaction}", newObjectHandler(returnObject[*balanceTransaction])),
	}
}

// newRoute returns a route that moves no money.
func (m *mock) newRoute(pattern string, handler handlerFunc) provider.Route {
	return m.newEffectRoute(pattern, newKindSetter(""), handler)
}

func (m *mock) newEffectRoute(pattern string, describeCall describeFunc, handler handlerFunc) provider.Route {
	route, err := template.ParseRoute(pattern)
	if err != nil {
		panic(err)
	}
	var idName string
	if names := route.Path.ListPlaceholders(); len(names) > 0 {
		idName = names[0]
	}
	return provider.Route{
		Route: route,
		Parse: func(r *provider.Request) provider.ParsedRequest {
			return m.parseRequest(newAPICall(r, idName), describeCall)
		},
		Serve: func(r *provider.Request) (provider.Response, *provider.Error) {
			return m.serveRequest(newAPICall(r, idName), describeCall, handler), nil
		},
	}
}

func newKindSetter(kind history.EffectKind) describeFunc {
	return func(call *apiCall) { call.Kind = kind }
}

// newObjectHandler returns the handler of a route whose path has the id of a T.
func newObjectHandler[T resource](handler func(*apiCall, T) (any, *apiError)) handlerFunc {
	return func(call *apiCall) (any, *apiError) {
		object, ok := call.subject.(T)
		if !ok {
			return nil, newNotFoundError(call.idName, call.GetRouteVar(call.idName))
		}
		return handler(call, object)
	}
}

func returnObject[T resource](_ *apiCall, object T) (any, *apiError) { return object, nil }
