package mocks_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	bankCharge    = `{"amount": 100, "reference": "order-1"}`
	laggingQuery  = history.QueriesState | history.LagsBehindWrites
	keyedFeatures = history.RejectsDuplicates | history.SavesErrors | history.ReportsStatus
)

func (f *fixture) parseFeatures(providerName, requestLine, body string, headers ...string) history.CallFeature {
	parsedRequest, ok := f.ParseRequest(providerName, newRequest("", requestLine, body, headers...), []byte(body))
	require.True(f.t, ok, requestLine)
	return parsedRequest.Call.Features
}

func TestDescribedFeaturesFollowTheTargetFile(t *testing.T) {
	for _, test := range []struct {
		overrides, requestLine string
		expected               history.CallFeature
	}{
		{"", "POST /charges", history.RejectsDuplicates | history.ReportsStatus},
		{"errors-saved: true", "POST /charges", keyedFeatures},
		{"duplicates-wait: true", "POST /charges", history.ReportsStatus},
		{"deduplicates: Another-Header", "POST /charges", history.ReportsStatus},
		{"", "POST /holds/h1/capture", history.RejectsDuplicates},
		{`effects: {charge: {request: POST /charges, reply: {json: {id: "${id}"}}, decline: {}}}`, "POST /charges", history.RejectsDuplicates},
		{"", "GET /calls?reference=order-1", laggingQuery},
		{"", "GET /statement", laggingQuery},
		{"consistent-queries: true", "GET /statement", history.QueriesState},
		{`ask: {request: "GET /calls/${id}"}`, "GET /calls/c1", history.QueriesState},
		{"", "GET /customers/ada", 0},
	} {
		assert.Equal(t, test.expected, newBankFixture(t, test.overrides).parseFeatures("provider", test.requestLine, bankCharge, formatKeyHeader("k")), "%+v", test)
	}
}

func TestDescribedUnknownStatusMovesNoMoney(t *testing.T) {
	f := newBankFixture(t, `effects: {charge: {request: POST /charges, reply: {json: {resultCode: Authorised, paid: true, amount: "${amount}"}}, decline: {}}}`)
	r := f.sendPost("/charges", bankCharge, formatKeyHeader("k"), formatOutcomeHeader("unknown-status"))
	assert.Equal(t, http.StatusOK, r.status)
	assert.JSONEq(t, `{"resultCode": "`+provider.UnknownStatus+`", "paid": false, "amount": 100}`, r.body)
	assert.Equal(t, http.StatusPaymentRequired, f.sendPost("/charges", bankCharge, formatKeyHeader("k")).status)
	assert.Equal(t, []string{"charge 100 failed"}, f.summarizeLedger())

	f = newBankFixture(t, "")
	r = f.sendPost("/charges", bankCharge, formatOutcomeHeader("unknown-status"))
	assert.Equal(t, provider.UnknownStatus, r.getField("$.status"))
	assert.Equal(t, history.EffectFailed, f.waitForEffect(r.getEffectID(), isSettled).State)
	f.requireNewEntry("/charges", bankCharge, formatKeyHeader("paid"))
	r = f.sendPost("/charges", bankCharge, formatKeyHeader("paid"), formatOutcomeHeader("unknown-status"))
	assert.Equal(t, "succeeded", r.getField("$.status"), "a key that has moved money is replayed")
}

func TestDescribedStaleQueryOmitsRecentEntries(t *testing.T) {
	f := newBankFixture(t, "")
	id := f.requireNewEntry("/charges", bankCharge)
	for _, path := range []string{"/calls?reference=order-1", "/statement"} {
		assert.NotContains(t, f.sendRequest("provider", "GET "+path, "", formatOutcomeHeader("stale-query")).body, id, path)
		assert.Contains(t, f.sendGet(path).body, id, path)
	}
}

func TestStripeFeaturesFollowItsDocumentation(t *testing.T) {
	f := newStripeFixture(t)
	for requestLine, expected := range map[string]history.CallFeature{
		"POST /v1/payment_intents":              keyedFeatures | history.CanBeDisputed,
		"POST /v1/refunds":                      keyedFeatures | history.CanFailLate,
		"POST /v1/payment_intents/pi_1/capture": history.RejectsDuplicates | history.SavesErrors | history.CanBeDisputed,
		"GET /v1/payment_intents/search":        laggingQuery,
		"GET /v1/payment_intents":               history.QueriesState,
		"GET /v1/payment_intents/pi_1":          history.QueriesState,
	} {
		assert.Equal(t, expected, f.parseFeatures("stripe", requestLine, confirmedIntentForm, formatKeyHeader("k")), requestLine)
	}
	_, body := f.BuildErrorResponse("stripe", http.StatusConflict)
	assert.Equal(t, "idempotency_key_in_use", getValueAtPath("$.error.code", body))
	header, body := f.BuildSavedErrorResponse("stripe", true)
	assert.Equal(t, "api_error", getValueAtPath("$.error.type", body))
	assert.Equal(t, []string{"false", "true"}, []string{header.Get("Stripe-Should-Retry"), header.Get("Idempotent-Replayed")})
}

func TestStripeUnknownStatusFailsLater(t *testing.T) {
	f := newStripeFixture(t)
	paidIntentID := f.sendRequest("stripe", "POST /v1/payment_intents", confirmedIntentForm, stripeAuth).getField("$.id")
	for _, test := range []struct{ path, form, expectedStatus string }{
		{"/v1/payment_intents", confirmedIntentForm + "&off_session=true", "requires_payment_method"},
		{"/v1/refunds", "payment_intent=" + paidIntentID, "failed"},
	} {
		r := f.sendRequest("stripe", "POST "+test.path, test.form, stripeAuth, formatOutcomeHeader("unknown-status"))
		assert.Equal(t, http.StatusOK, r.status)
		assert.Equal(t, provider.UnknownStatus, r.getField("$.status"))
		assert.Equal(t, history.EffectFailed, f.waitForEffect(r.getEffectID(), isSettled).State)
		assert.Equal(t, test.expectedStatus, f.sendRequest("stripe", "GET "+test.path+"/"+r.getField("$.id"), "", stripeAuth).getField("$.status"))
	}
}

func TestStripeStaleSearchOmitsRecentIntents(t *testing.T) {
	f := newStripeFixture(t)
	id := f.sendRequest("stripe", "POST /v1/payment_intents", confirmedIntentForm, stripeAuth).getField("$.id")
	search := "GET /v1/payment_intents/search?query=" + url.QueryEscape("currency:'eur'")
	assert.NotContains(t, f.sendRequest("stripe", search, "", stripeAuth, formatOutcomeHeader("stale-query")).body, id)
	assert.Contains(t, f.sendRequest("stripe", search, "", stripeAuth).body, id)
	assert.Contains(t, f.sendRequest("stripe", "GET /v1/payment_intents", "", stripeAuth, formatOutcomeHeader("stale-query")).body, id)
}
