package stripe

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const maxKeyLength = 255

// savedResponse is the first result of an idempotency key.
type savedResponse struct {
	path     string
	digest   ledger.Digest
	response provider.Response
	entry    *ledger.Entry
}

// apiCall is the state of one request.
type apiCall struct {
	*provider.Request
	ledger.ParsedCall
	params    formParams
	requestID string
	// idName is the name of the route's first placeholder, or "".
	idName string
	// subject is the object that the path refers to, or else a parameter, or nil.
	subject resource
	// intent is the subject or the intent that it belongs to, or nil.
	intent *intent
	// newEntry is the ledger entry that the request created, or nil.
	newEntry *ledger.Entry
}

func newAPICall(r *provider.Request, idName string) *apiCall {
	call := &apiCall{Request: r, params: formParams{r.URL.Query()}, requestID: generateID("req_"), idName: idName}
	key := ""
	if r.Method == http.MethodPost {
		key = r.Header.Get("Idempotency-Key")
		// A parameter that fails to parse is later reported as missing.
		form, _ := url.ParseQuery(string(r.RawBody))
		maps.Copy(call.params.Values, form)
	}
	call.ParsedCall = r.NewCall(key)
	return call
}

func (m *mock) findSubject(call *apiCall) resource {
	id := call.GetRouteVar(call.idName)
	for _, param := range []string{"payment_intent", "charge", "source_transaction", "subscription"} {
		id = cmp.Or(id, call.params.Get(param))
	}
	if call.Method == http.MethodGet {
		return m.findReadableObject(id)
	}
	return m.objectsByID[id]
}

// resolveCall finds the call's subject and sets the fields of call.Call. The subject's tokens and reference identify the order.
func (m *mock) resolveCall(call *apiCall, describeCall describeFunc) {
	call.Account = m.getAccountIndex(call)
	call.Amount, _ = strconv.ParseInt(cmp.Or(call.params.Get("amount"), call.params.Get("amount_to_capture")), 10, 64)
	call.Currency, call.Reference = strings.ToUpper(call.params.Get("currency")), call.params.selectReference()
	if call.subject = m.findSubject(call); call.subject != nil && m.objectsByID[call.subject.getBase().ID] != nil {
		call.subject.getBase().copyIdentifiers(&call.ParsedCall)
		if payment, ok := call.subject.(interface{ getIntent() *intent }); ok {
			call.intent = payment.getIntent()
		}
	}
	if paymentIntent := call.intent; paymentIntent != nil {
		paymentIntent.copyIdentifiers(&call.ParsedCall)
		if call.Currency = strings.ToUpper(paymentIntent.Currency); paymentIntent.attempt != nil {
			call.Parent = m.Ledger.FormatID(paymentIntent.attempt)
		}
	}
	describeCall(call)
}

func (m *mock) parseRequest(call *apiCall, describeCall describeFunc) provider.ParsedRequest {
	m.Ledger.Lock()
	defer m.Ledger.Unlock()
	m.resolveCall(call, describeCall)
	call.Features = call.getFeatures()
	// A service without a webhook may never present the challenge to the customer, and then no money would move.
	canPend := m.Spec.Webhook != nil && (call.Kind == history.Refund || call.Kind == history.Payout || call.isConfirmation() && call.isCustomerPresent())
	return provider.ParsedRequest{Call: call.Call, CanDecline: call.isConfirmation() || call.canLackFunds(), CanPend: canPend}
}

func (m *mock) serveRequest(call *apiCall, describeCall describeFunc, handler handlerFunc) provider.Response {
	m.Ledger.Lock()
	defer m.Ledger.Unlock()
	m.resolveCall(call, describeCall)
	response := m.executeCallOnce(call, handler)
	response.Header = response.Header.Clone()
	response.Header.Set("Request-Id", call.requestID)
	if call.newEntry != nil {
		response.Header.Set(provider.EffectHeader, m.Ledger.FormatID(call.newEntry))
	}
	return response
}

// executeCallOnce applies Stripe's idempotency rules: the first response is saved, including an error, unless
// the parameters failed validation. Requests are serialized, so only the fault key-in-use produces a 409.
func (m *mock) executeCallOnce(call *apiCall, handler handlerFunc) provider.Response {
	savedResult, isReplay := m.responsesByKey[scopedKey{call.Account, call.Key}]
	switch {
	case call.Header.Get("Authorization") == "":
		return newAPIError(http.StatusUnauthorized, "", "There is no API key. The mock accepts any, such as sk_test_123.").buildResponse()
	case len(call.Key) > maxKeyLength:
		return newParamError("", "", "The idempotency key is longer than %d characters.", maxKeyLength).buildResponse()
	case isReplay && savedResult.path != call.URL.Path:
		return newIdempotencyError("This key was first used for %s, and can't be used for %s.", savedResult.path, call.URL.Path).buildResponse()
	case isReplay && savedResult.digest != call.Digest:
		return newIdempotencyError("This key was first used with other parameters.").buildResponse()
	case isReplay:
		m.Webhooks.ResumeDelivery(savedResult.entry)
		return savedResult.response
	}
	object, apiErr := handler(call)
	var response provider.Response
	if apiErr != nil {
		response = apiErr.buildResponse()
	} else {
		response = provider.NewJSONResponse(http.StatusOK, m.expandFields(encodeJSON(object), call.params.listStrings("expand")))
	}
	if call.Key != "" && (apiErr == nil || !apiErr.isValidationError) {
		response.Header.Set("Idempotency-Key", call.Key)
		replayResponse := provider.Response{Status: response.Status, Header: response.Header.Clone(), Body: response.Body}
		replayResponse.Header.Set("Idempotent-Replayed", "true")
		replayResponse.Header.Set("Original-Request", call.requestID)
		m.responsesByKey[scopedKey{call.Account, call.Key}] = savedResponse{call.URL.Path, call.Digest, replayResponse, call.newEntry}
	}
	return response
}

// recordCall adds the call's effect to the ledger.
func (m *mock) recordCall(call *apiCall, parent *ledger.Entry, outcome ledger.Outcome) *ledger.Entry {
	call.newEntry = m.Ledger.AddEntry(m.Spec.Name, call.ParsedCall, parent, outcome)
	return call.newEntry
}
