package adyen

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	keyHeader    = "Idempotency-Key"
	maxKeyLength = 64
)

// endpoint is one operation of the Checkout API.
type endpoint struct {
	method, path string
	// describeCall sets the fields of the call that depend on its route. It changes no object.
	describeCall func(*apiCall)
	executeCall  func(*apiCall) (provider.Response, *serviceError)
}

// apiCall is the state of one request.
type apiCall struct {
	*provider.Request
	ledger.ParsedCall
	body        requestBody
	decodeError error
	// payment is the payment that a modification refers to, or nil.
	payment             *payment
	canDecline, canPend bool
	// newEntry is the ledger entry that the request created, or nil.
	newEntry *ledger.Entry
}

// savedResponse is the first result of an idempotency key.
type savedResponse struct {
	response provider.Response
	entry    *ledger.Entry
}

func (m *mock) ListRoutes() (routes []provider.Route) {
	endpoints := []endpoint{
		{http.MethodPost, "/paymentMethods", func(*apiCall) {}, listPaymentMethods},
		{http.MethodPost, "/payments", m.describePayment, m.createPayment},
		{http.MethodPost, "/payments/details", m.describeResultQuery, m.getPaymentDetails},
		{http.MethodPost, "/sessions", func(*apiCall) {}, m.createSession},
		{http.MethodGet, "/sessions/${session}", m.describeResultQuery, m.getSessionResult},
		m.newModificationEndpoint("/payments/${payment}/captures", captureType),
		m.newModificationEndpoint("/payments/${payment}/cancels", cancelType),
		m.newModificationEndpoint("/payments/${payment}/refunds", refundType),
		m.newModificationEndpoint("/payments/${payment}/reversals", reversalType),
		m.newModificationEndpoint("/cancels", technicalCancelType),
	}
	// The live environment has the longer prefix.
	for _, prefix := range []string{"/v${version}", "/checkout/v${version}"} {
		for _, e := range endpoints {
			routes = append(routes, m.newRoute(prefix, e))
		}
	}
	return routes
}

func (m *mock) newRoute(prefix string, e endpoint) provider.Route {
	route, err := template.ParseRoute(e.method + " " + prefix + e.path)
	if err != nil {
		panic(err)
	}
	return provider.Route{
		Route: route,
		Parse: func(r *provider.Request) provider.ParsedRequest {
			call := newAPICall(r)
			m.Ledger.Lock()
			defer m.Ledger.Unlock()
			e.describeCall(call)
			return provider.ParsedRequest{Call: call.Call, CanDecline: call.canDecline, CanPend: call.canPend && m.Spec.Webhook != nil}
		},
		Serve: func(r *provider.Request) (provider.Response, *provider.Error) {
			call := newAPICall(r)
			m.Ledger.Lock()
			defer m.Ledger.Unlock()
			return m.executeCallOnce(call, e), nil
		},
	}
}

func newAPICall(r *provider.Request) *apiCall {
	call, key := &apiCall{Request: r}, ""
	if r.Method == http.MethodPost {
		key, call.decodeError = r.Header.Get(keyHeader), json.Unmarshal(r.RawBody, &call.body)
	}
	if call.ParsedCall = r.NewCall(key); key != "" {
		call.Features = history.RejectsDuplicates | history.RejectsDuplicatesWith422
	}
	requestedAmount := call.body.getAmount()
	call.Amount, call.Currency, call.Reference = requestedAmount.Value, requestedAmount.Currency, string(call.body.Reference)
	return call
}

// executeCallOnce applies Adyen's idempotency rules: a key belongs to the company account, and gets its first response whatever
// the credential, path and body. Requests are serialized, so only the fault key-in-use produces error 704.
func (m *mock) executeCallOnce(call *apiCall, e endpoint) provider.Response {
	savedResult, isReplay := m.responsesByKey[call.Key]
	switch {
	case call.Header.Get("X-API-Key") == "" && call.Header.Get("Authorization") == "":
		return (&serviceError{http.StatusUnauthorized, "000", "There is no X-API-Key. The mock accepts any.", "security"}).buildResponse()
	case len(call.Key) > maxKeyLength:
		return newFormatError(fmt.Sprintf("%s: expected at most %d characters, got %d", keyHeader, maxKeyLength, len(call.Key))).buildResponse()
	case call.decodeError != nil:
		return newFormatError("The body is not a valid request: " + call.decodeError.Error()).buildResponse()
	case isReplay:
		m.Webhooks.ResumeDelivery(savedResult.entry)
		return savedResult.response
	}
	e.describeCall(call)
	response, apiErr := e.executeCall(call)
	if apiErr != nil {
		return apiErr.buildResponse()
	}
	if call.Key != "" {
		response.Header.Set(keyHeader, call.Key)
		m.responsesByKey[call.Key] = savedResponse{response, call.newEntry}
	}
	if call.newEntry != nil {
		response.Header = response.Header.Clone()
		response.Header.Set(provider.EffectHeader, m.Ledger.FormatID(call.newEntry))
	}
	return response
}
