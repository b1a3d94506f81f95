package paypal

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	keyHeader = "PayPal-Request-Id"
	// maxOrderKeyLength applies to the Orders API only.
	maxOrderKeyLength = 108
)

// scopedKey identifies an idempotency key. PayPal scopes a key to a type of call, and not to the object in the path.
type scopedKey struct{ pattern, key string }

// savedResult is the result of the first call with a key. Its resource is encoded again for each replay.
type savedResult struct {
	resource  resource
	apiErr    *apiError
	entry     *ledger.Entry
	expiresAt time.Time
}

// apiCall is the state of one request.
type apiCall struct {
	*provider.Request
	ledger.ParsedCall
	endpoint endpoint
	// order and payment are the objects that the call refers to, or nil.
	order   *order
	payment *payment
	// body is set by the endpoints that can move money.
	body requestBody
	// newEntry is the ledger entry that the call created, or nil.
	newEntry *ledger.Entry
}

// requestBody has the fields of the requests that can move money.
type requestBody struct {
	Intent                string            `json:"intent"`
	ProcessingInstruction string            `json:"processing_instruction"`
	PurchaseUnits         []purchaseUnit    `json:"purchase_units"`
	PaymentSource         paymentSource     `json:"payment_source"`
	Context               experienceContext `json:"application_context"`

	labels
	Amount         *amount `json:"amount"`
	IsFinalCapture bool    `json:"final_capture"`
	Note           string  `json:"note_to_payer"`
}

func newAPICall(r *provider.Request, e endpoint) *apiCall {
	key := ""
	if e.keyRetention > 0 {
		key = r.Header.Get(keyHeader)
	}
	return &apiCall{Request: r, ParsedCall: r.NewCall(key), endpoint: e}
}

func (c *apiCall) getScopedKey() scopedKey { return scopedKey{c.endpoint.pattern, c.Key} }

func (c *apiCall) isOrdersCall() bool { return strings.HasPrefix(c.URL.Path, ordersPath) }

func (c *apiCall) prefersMinimalResponse() bool {
	return c.Method == http.MethodPost && !strings.Contains(strings.Join(c.Header.Values("Prefer"), ","), "return=representation")
}

// setOrder makes the call refer to o, whose identifiers correlate the call with the service's order.
func (c *apiCall) setOrder(o *order) {
	c.order = o
	o.copyIdentifiers(&c.ParsedCall)
}

// getFeatures returns what PayPal's documentation allows for a resolved call. It saves no 500, and has no partial approval.
// It takes a completed capture back only by a reversal, which is a dispute.
func (c *apiCall) getFeatures() (features history.CallFeature) {
	if c.Key != "" {
		features |= history.RejectsDuplicates
	}
	if c.createsPayment() {
		features |= history.ReportsStatus
	}
	if c.Kind.CollectsMoney() {
		features |= history.CanBeDisputed
	}
	if c.Method == http.MethodGet {
		features |= history.QueriesState
	}
	return features
}

func (c *apiCall) createsPayment() bool { return c.Kind != "" && c.Kind != history.Void }

// selectOutcome returns the outcome that the request forces, or else ledger.Succeeded.
func (c *apiCall) selectOutcome() ledger.Outcome {
	if c.ForcesUnknownStatus() {
		return ledger.PendingThenFailed
	}
	if outcome := c.GetForcedOutcome(); outcome.GetOptionalOutcome() == 0 {
		return outcome
	}
	return c.GetForcedOptionalOutcome(c.getFeatures())
}

func (m *mock) parseRequest(call *apiCall) provider.ParsedRequest {
	m.Ledger.Lock()
	defer m.Ledger.Unlock()
	_ = call.endpoint.resolve(call) // serveRequest reports the error.
	call.Features = call.getFeatures()
	// No event reports that a pending authorization is denied.
	canPend := m.Spec.Webhook != nil && call.createsPayment() && call.Kind != history.Hold
	return provider.ParsedRequest{Call: call.Call, CanDecline: call.createsPayment(), CanPend: canPend}
}

func (m *mock) serveRequest(call *apiCall) provider.Response {
	if response, isRejected := m.authenticateRequest(call.Request); isRejected {
		return response
	}
	if apiErr := call.validateHeaders(); apiErr != nil {
		return apiErr.buildResponse()
	}
	m.latestOrigin.Store(new(getOrigin(call.Request.Request)))
	m.Ledger.Lock()
	defer m.Ledger.Unlock()
	response := m.executeCallOnce(call)
	if call.newEntry != nil {
		response.Header.Set(provider.EffectHeader, m.Ledger.FormatID(call.newEntry))
	}
	return response
}

func (c *apiCall) validateHeaders() *apiError {
	needsContentType := len(c.RawBody) > 0 || c.isOrdersCall() && c.Method == http.MethodPost
	switch {
	case needsContentType && !strings.Contains(c.Header.Get("Content-Type"), "json"):
		return newAPIError(http.StatusUnsupportedMediaType, "", "Expected the Content-Type application/json, got %.60q.", c.Header.Get("Content-Type"))
	case c.isOrdersCall() && len(c.Key) > maxOrderKeyLength:
		return newAPIError(http.StatusBadRequest, "INVALID_STRING_LENGTH", "%s is longer than %d characters.", keyHeader, maxOrderKeyLength)
	}
	return nil
}

// executeCallOnce applies PayPal's idempotency rules: a used key gets 200 and the latest state of its first result, whatever its payload.
// Of the errors, only a decline is saved. Requests are serialized, so only the fault key-in-use produces a 409.
func (m *mock) executeCallOnce(call *apiCall) provider.Response {
	if result, isReplay := m.resultsByKey[call.getScopedKey()]; isReplay {
		m.Webhooks.ResumeDelivery(result.entry)
		return call.buildResponse(result, http.StatusOK)
	}
	result := savedResult{apiErr: call.endpoint.resolve(call), expiresAt: m.Ledger.Now().Add(call.endpoint.keyRetention)}
	if result.apiErr == nil {
		result.resource, result.apiErr = call.endpoint.execute(call)
	}
	if result.entry = call.newEntry; call.Key != "" && (result.apiErr == nil || result.entry != nil) {
		m.resultsByKey[call.getScopedKey()] = result
	}
	return call.buildResponse(result, call.endpoint.status)
}

func (c *apiCall) buildResponse(result savedResult, status int) provider.Response {
	if result.apiErr != nil {
		return result.apiErr.buildResponse()
	}
	isVoid := result.entry != nil && result.entry.HasKind(history.Void)
	if result.resource == nil || isVoid && c.prefersMinimalResponse() {
		return provider.Response{Status: http.StatusNoContent, Header: http.Header{}}
	}
	return newJSONResponse(status, result.resource.buildBody(c.prefersMinimalResponse()))
}

// copyIdentifiers adds the order's tokens and reference to call. The order's own are first, because only a limited number is kept.
func (o *order) copyIdentifiers(call *ledger.ParsedCall) {
	callTokens := call.Tokens
	call.Reference, call.Tokens = cmp.Or(o.unit.selectReference(), call.Reference), nil
	call.AddTokens(strings.Join(slices.Concat([]string{o.id, call.Reference, call.Key}, o.tokens, callTokens), " "))
}
