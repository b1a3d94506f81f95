package paypal

import (
	"net/http"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	ordersPath         = "/v2/checkout/orders"
	authorizationsPath = "/v2/payments/authorizations"
	capturesPath       = "/v2/payments/captures"
	refundsPath        = "/v2/payments/refunds"
	disputesPath       = "/v1/customer/disputes"
	eventsPath         = "/v1/notifications/webhooks-events"
	certificatesPath   = "/v1/notifications/certs"
)

// resource is an object that a response can contain.
type resource interface {
	// buildBody returns the object's current representation.
	buildBody(isMinimal bool) any
}

// endpoint is a route that requires an access token.
type endpoint struct {
	pattern string
	// resolve sets the objects that the call refers to, and its effect. It changes no object. Its error is the call's response.
	resolve func(*apiCall) *apiError
	// execute returns a nil resource if the response has no body.
	execute func(*apiCall) (resource, *apiError)
	// status is the status of a success that is no replay.
	status int
	// keyRetention is 0 if the endpoint ignores PayPal-Request-Id.
	keyRetention time.Duration
}

func (m *mock) ListRoutes() []provider.Route {
	orderKeyRetention := m.GetKeyRetention()
	endpoints := []endpoint{
		{"POST " + ordersPath, resolveNewOrder, m.createOrder, http.StatusCreated, orderKeyRetention},
		{"GET " + ordersPath + "/${id}", m.resolveOrder, getOrder, http.StatusOK, 0},
		{"PATCH " + ordersPath + "/${id}", m.resolveOrder, m.patchOrder, http.StatusNoContent, 0},
		{"POST " + ordersPath + "/${id}/capture", m.newOrderPaymentResolver(history.Charge), m.completeOrder, http.StatusCreated, orderKeyRetention},
		{"POST " + ordersPath + "/${id}/authorize", m.newOrderPaymentResolver(history.Hold), m.completeOrder, http.StatusCreated, orderKeyRetention},

		{"GET " + authorizationsPath + "/${id}", m.newPaymentResolver(&authorizationType, ""), getPayment, http.StatusOK, 0},
		{"POST " + authorizationsPath + "/${id}/capture", m.newPaymentResolver(&authorizationType, history.Capture), m.captureAuthorization, http.StatusCreated, paymentKeyRetention},
		{"POST " + authorizationsPath + "/${id}/void", m.newPaymentResolver(&authorizationType, history.Void), m.voidAuthorization, http.StatusOK, paymentKeyRetention},
		{"GET " + capturesPath + "/${id}", m.newPaymentResolver(&captureType, ""), getPayment, http.StatusOK, 0},
		{"POST " + capturesPath + "/${id}/refund", m.newPaymentResolver(&captureType, history.Refund), m.refundCapture, http.StatusCreated, paymentKeyRetention},
		{"GET " + refundsPath + "/${id}", m.newPaymentResolver(&refundType, ""), getPayment, http.StatusOK, 0},

		{"GET " + disputesPath + "/${id}", m.resolveDispute, m.getDispute, http.StatusOK, 0},
		{"GET " + eventsPath + "/${id}", m.resolveEvent, m.getEvent, http.StatusOK, 0},
		{"POST /v1/notifications/verify-webhook-signature", m.resolveVerification, verifySignature, http.StatusOK, 0},
	}
	routes := []provider.Route{newPublicRoute("POST /v1/oauth2/token", m.issueToken), newPublicRoute("GET "+certificatesPath+"/${id}", serveCertificate)}
	for _, e := range endpoints {
		routes = append(routes, provider.Route{
			Route: parseRoute(e.pattern),
			Parse: func(r *provider.Request) provider.ParsedRequest { return m.parseRequest(newAPICall(r, e)) },
			Serve: func(r *provider.Request) (provider.Response, *provider.Error) {
				return m.serveRequest(newAPICall(r, e)), nil
			},
		})
	}
	return routes
}

// newPublicRoute returns a route that needs no access token, and belongs to no order.
func newPublicRoute(pattern string, serve func(*provider.Request) provider.Response) provider.Route {
	return provider.Route{
		Route: parseRoute(pattern),
		Parse: func(*provider.Request) provider.ParsedRequest { return provider.ParsedRequest{} },
		Serve: func(r *provider.Request) (provider.Response, *provider.Error) { return serve(r), nil },
	}
}

func parseRoute(pattern string) template.Route {
	route, err := template.ParseRoute(pattern)
	if err != nil {
		panic(err)
	}
	return route
}
