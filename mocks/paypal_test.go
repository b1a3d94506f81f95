package mocks_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

const (
	paypalOrders      = "/v2/checkout/orders"
	paypalCapturePath = "$.purchase_units[0].payments.captures[0]"
	paypalVaultSource = `{"paypal": {"vault_id": "v1"}}`
	paypalCardSource  = `{"card": {"vault_id": "v1"}}`
	// paypalCredentials is Basic authentication, which doesn't expire.
	paypalCredentials = "Authorization: Basic aWQ6c2VjcmV0"
)

type paypalFixture struct{ *fixture }

func newPayPalFixture(t *testing.T) paypalFixture {
	route, err := template.ParseRoute("POST /paypal")
	require.NoError(t, err)
	return paypalFixture{newFixture(t, mockspec.Provider{Name: "paypal", Preset: "paypal", Webhook: &mockspec.Webhook{Request: template.Request{Route: route}}})}
}

func formatRequestID(key string) string { return "PayPal-Request-Id: " + key }

// formatPayPalOrder returns the body of an order of 20.00 EUR. source may be empty, and unitFields is empty or ends in a comma.
func formatPayPalOrder(intent, source, unitFields string) string {
	return fmt.Sprintf(`{"intent": %q, "payment_source": %s, "purchase_units": [{%s "custom_id": "order-0001", "amount": {"currency_code": "EUR", "value": "20.00"}}]}`,
		intent, cmp.Or(source, "null"), unitFields)
}

func formatPayPalAmount(value string) string {
	return fmt.Sprintf(`{"amount": {"currency_code": "EUR", "value": %q}}`, value)
}

func (f paypalFixture) callAPI(requestLine, body string, headers ...string) response {
	return f.sendRequest("paypal", requestLine, body, append([]string{paypalCredentials, "Content-Type: application/json"}, headers...)...)
}

// createApprovedOrder returns the path of an order at whose checkout the customer has performed action.
func (f paypalFixture) createApprovedOrder(action mocks.CustomerAction, unitFields string) (orderPath string) {
	id := f.callAPI("POST "+paypalOrders, formatPayPalOrder("CAPTURE", "", unitFields)).getField("$.id")
	_, err := f.ActAsCustomer(id, action)
	require.NoError(f.t, err)
	return paypalOrders + "/" + id
}

// createCapture charges a saved account, and returns the capture's path and the id of its ledger entry.
func (f paypalFixture) createCapture(key string, headers ...string) (capturePath, effectID string) {
	result := f.callAPI("POST "+paypalOrders, formatPayPalOrder("CAPTURE", paypalVaultSource, ""), append(headers, formatRequestID(key))...)
	require.Equal(f.t, http.StatusCreated, result.status, result.body)
	return "/v2/payments/captures/" + result.getField(paypalCapturePath+".id"), result.getEffectID()
}

func (f paypalFixture) createAuthorization(key string) (authorizationPath string) {
	result := f.callAPI("POST "+paypalOrders, formatPayPalOrder("AUTHORIZE", paypalVaultSource, ""), formatRequestID(key))
	return "/v2/payments/authorizations/" + result.getField("$.purchase_units[0].payments.authorizations[0].id")
}

func (f paypalFixture) passTime(duration time.Duration) {
	f.AdvanceClock(duration)
	f.ExpireObjects(duration)
}

// summarizeError returns the status and the issue, such as "422 ORDER_NOT_APPROVED".
func summarizeError(r response) string {
	return strings.TrimSpace(fmt.Sprint(r.status, " ", r.getField("$.details[0].issue")))
}

func TestPayPalTokenExpires(t *testing.T) {
	f := newPayPalFixture(t)
	const tokenRoute, grant = "POST /v1/oauth2/token", "grant_type=client_credentials"
	assert.Equal(t, "invalid_client", f.sendRequest("paypal", tokenRoute, grant).getField("$.error"))
	assert.Equal(t, "unsupported_grant_type", f.sendRequest("paypal", tokenRoute, "", paypalCredentials).getField("$.error"))
	token := f.sendRequest("paypal", tokenRoute, grant, paypalCredentials)
	require.Equal(t, "32400", token.getField("$.expires_in"))
	getStatus := func(authorization string) int {
		return f.callAPI("GET "+paypalOrders+"/X", "", "Authorization: "+authorization).status
	}
	assert.Equal(t, http.StatusUnauthorized, getStatus(""))
	assert.Equal(t, http.StatusUnauthorized, getStatus("Bearer 99999999999"))
	f.AdvanceClock(8 * time.Hour)
	assert.Equal(t, http.StatusNotFound, getStatus("Bearer "+token.getField("$.access_token")))
	f.AdvanceClock(time.Hour + time.Minute)
	assert.Equal(t, http.StatusUnauthorized, getStatus("Bearer "+token.getField("$.access_token")))
}

func TestPayPalOrderIsCapturedOnce(t *testing.T) {
	f := newPayPalFixture(t)
	orderPath := f.createApprovedOrder(mocks.CustomerPays, "")
	assert.Equal(t, []string{"approval 2000 succeeded"}, f.summarizeLedger())
	assert.Equal(t, "422 ACTION_DOES_NOT_MATCH_INTENT", summarizeError(f.callAPI("POST "+orderPath+"/authorize", "")))
	assert.Equal(t, "415", summarizeError(f.sendRequest("paypal", "POST "+orderPath+"/capture", "", paypalCredentials)))

	first := f.callAPI("POST "+orderPath+"/capture", "", formatRequestID("k1"))
	assert.Equal(t, http.StatusCreated, first.status)
	assert.Empty(t, first.getField("$.intent"), "the default response is minimal")
	replay := f.callAPI("POST "+orderPath+"/capture", "", formatRequestID("k1"), "Prefer: return=representation")
	assert.Equal(t, http.StatusOK, replay.status)
	assert.Equal(t, []string{first.getField(paypalCapturePath + ".id"), "CAPTURE", ""}, []string{replay.getField(paypalCapturePath + ".id"), replay.getField("$.intent"), replay.getEffectID()})
	assert.Equal(t, "422 ORDER_ALREADY_CAPTURED", summarizeError(f.callAPI("POST "+orderPath+"/capture", "", formatRequestID("k2"))))
	assert.Equal(t, "422 ORDER_ALREADY_COMPLETED", summarizeError(f.callAPI("PATCH "+orderPath, "[]")))
	assert.Equal(t, []string{"approval 2000 succeeded", "charge 2000 succeeded"}, f.summarizeLedger())
}

func TestPayPalKeyScopeAndRetention(t *testing.T) {
	f := newPayPalFixture(t)
	order := formatPayPalOrder("CAPTURE", paypalVaultSource, "")
	assert.Equal(t, "400 PAYPAL_REQUEST_ID_REQUIRED", summarizeError(f.callAPI("POST "+paypalOrders, order)))
	capturePath, _ := f.createCapture("k1")
	sendRefund := func(value string) int {
		return f.callAPI("POST "+capturePath+"/refund", formatPayPalAmount(value), formatRequestID("k1")).status
	}
	assert.Equal(t, http.StatusUnprocessableEntity, sendRefund("99.00"))
	assert.Equal(t, http.StatusCreated, sendRefund("1.00"), "each type of call has its own keys, and a rejection isn't saved")
	assert.Equal(t, http.StatusOK, sendRefund("2.00"), "the payload isn't compared")
	replay := f.callAPI("POST "+paypalOrders, order, formatRequestID("k1"))
	assert.Equal(t, "PARTIALLY_REFUNDED", replay.getField(paypalCapturePath+".status"), "a replay has the latest state")

	f.passTime(6 * time.Hour)
	f.createCapture("k1")
	assert.Equal(t, http.StatusOK, sendRefund("1.00"))
	f.passTime(45 * 24 * time.Hour)
	assert.Equal(t, http.StatusCreated, sendRefund("1.00"))
	assert.Equal(t, []string{"charge 2000 succeeded", "refund 100 succeeded", "charge 2000 succeeded", "refund 100 succeeded"}, f.summarizeLedger())
}

func TestPayPalDeclinedInstrumentNeedsAnotherApproval(t *testing.T) {
	f := newPayPalFixture(t)
	id := f.callAPI("POST "+paypalOrders, formatPayPalOrder("CAPTURE", "", "")).getField("$.id")
	visitCheckout := func(outcome string) (visit mocks.CustomerVisit) {
		recorder := httptest.NewRecorder()
		f.ServeCustomer(recorder, newRequest("", "POST /"+id, "", formatOutcomeHeader(outcome)))
		require.NoError(t, json.Unmarshal(recorder.Body.Bytes(), &visit))
		return visit
	}
	captureOrder := func(key string) string {
		return summarizeError(f.callAPI("POST "+paypalOrders+"/"+id+"/capture", "", formatRequestID(key)))
	}
	assert.True(t, visitCheckout("customer-after-decline").IsApproval)
	assert.Empty(t, f.ListOpenCheckouts())
	for _, key := range []string{"k1", "k1", "k2"} {
		assert.Equal(t, "422 INSTRUMENT_DECLINED", captureOrder(key))
	}
	assert.True(t, visitCheckout("").HasPaid)
	assert.Equal(t, "201", captureOrder("k1"))
	assert.Equal(t, []string{
		"approval 2000 succeeded", "charge 2000 failed", "charge 2000 failed", "approval 2000 succeeded", "charge 2000 succeeded",
	}, f.summarizeLedger())
}

func TestPayPalInvoiceIDIsPaidOnce(t *testing.T) {
	f := newPayPalFixture(t)
	const invoice = `"invoice_id": 1001,`
	declinedPath, firstPath, secondPath := f.createApprovedOrder(mocks.CustomerIsDeclined, invoice), f.createApprovedOrder(mocks.CustomerPays, invoice), f.createApprovedOrder(mocks.CustomerPays, invoice)
	assert.Equal(t, "422 INSTRUMENT_DECLINED", summarizeError(f.callAPI("POST "+declinedPath+"/capture", "")))
	refundRoute := "POST /v2/payments/captures/" + f.callAPI("POST "+firstPath+"/capture", "").getField(paypalCapturePath+".id") + "/refund"
	assert.Equal(t, "422 DUPLICATE_INVOICE_ID", summarizeError(f.callAPI("POST "+secondPath+"/capture", "")))
	const refund = `{"invoice_id": "1001", "amount": {"currency_code": "EUR", "value": 1}}`
	assert.Equal(t, "201", summarizeError(f.callAPI(refundRoute, refund)))
	assert.Equal(t, "422 DUPLICATE_INVOICE_ID", summarizeError(f.callAPI(refundRoute, refund)))
	assert.Equal(t, "201", summarizeError(f.callAPI(refundRoute, formatPayPalAmount("1"))))
}

func TestPayPalValidatesAmounts(t *testing.T) {
	f := newPayPalFixture(t)
	const item = `"items": [{"name": "Tea", "quantity": 3, "unit_amount": {"currency_code": "EUR", "value": "0.10"}}], `
	formatUnit := func(currency, value, itemTotal string) string {
		breakdown := ""
		if itemTotal != "" {
			breakdown = fmt.Sprintf(`, "breakdown": {"item_total": {"currency_code": "EUR", "value": %q}, "discount": {"currency_code": "EUR", "value": "0.05"}}`, itemTotal)
		}
		return fmt.Sprintf(`"amount": {"currency_code": %q, "value": %q%s}`, currency, value, breakdown)
	}
	for unit, expected := range map[string]string{
		formatUnit("EUR", ".5", ""):                    "201 0.50 50",
		formatUnit("JPY", "500", ""):                   "201 500 500",
		formatUnit("HUF", "500", ""):                   "201 500 50000",
		item + formatUnit("EUR", "0.25", "0.30"):       "201 0.25 25",
		formatUnit("EUR", "20.099999999999998", ""):    "422 DECIMAL_PRECISION",
		formatUnit("HUF", "500.50", ""):                "422 DECIMALS_NOT_SUPPORTED",
		formatUnit("EUR", "0.00", ""):                  "422 CANNOT_BE_ZERO_OR_NEGATIVE",
		formatUnit("EUR", "-1", ""):                    "422 CANNOT_BE_ZERO_OR_NEGATIVE",
		formatUnit("EUR", strings.Repeat("9", 30), ""): "422 MAX_VALUE_EXCEEDED",
		formatUnit("EUR", "1,50", ""):                  "400 INVALID_PARAMETER_SYNTAX",
		formatUnit("INR", "1", ""):                     "422 CURRENCY_NOT_SUPPORTED",
		formatUnit("EUR", "0.30", "0.30"):              "422 AMOUNT_MISMATCH",
		item + formatUnit("EUR", "0.30", ""):           "422 ITEM_TOTAL_REQUIRED",
		item + formatUnit("EUR", "0.35", "0.40"):       "422 ITEM_TOTAL_MISMATCH",
		`"custom_id": "no amount"`:                     "400 MISSING_REQUIRED_PARAMETER",
		`"amount": [`:                                  "400 INVALID_PARAMETER_SYNTAX",
		`,`:                                            "400 MALFORMED_REQUEST_JSON",
	} {
		result := f.callAPI("POST "+paypalOrders, `{"intent": "CAPTURE", "purchase_units": [{`+unit+`}]}`, "Prefer: return=representation")
		summary := summarizeError(result)
		if checkouts := f.ListOpenCheckouts(); result.status == http.StatusCreated {
			summary += fmt.Sprint(" ", result.getField("$.purchase_units[0].amount.value"), " ", checkouts[len(checkouts)-1].Call.Amount)
		}
		assert.Equal(t, expected, summary, unit)
	}
}

func TestPayPalPatchIsAtomic(t *testing.T) {
	f := newPayPalFixture(t)
	orderPath := f.createApprovedOrder(mocks.CustomerPays, "")
	formatOperation := func(name, field, value string) string {
		return fmt.Sprintf(`{"op": %q, "path": "/purchase_units/@reference_id=='default'/%s", "value": %s}`, name, field, value)
	}
	addInvoice := formatOperation("add", "invoice_id", `"i1"`)
	for _, step := range [][2]string{
		{formatOperation("add", "custom_id", `"c"`), "400 INVALID_PATCH_OPERATION"},
		{formatOperation("replace", "amount/value", `"0"`), "422 CANNOT_BE_ZERO_OR_NEGATIVE"},
		{`{"op": "replace", "path": "/status", "value": "COMPLETED"}`, "422 NOT_PATCHABLE"},
		{formatOperation("replace", "amount", `{"currency_code": "EUR", "value": "21.50"}`), "204"},
	} {
		assert.Equal(t, step[1], summarizeError(f.callAPI("PATCH "+orderPath, "["+addInvoice+","+step[0]+"]")), step[0])
	}
	assert.Equal(t, "i1", f.callAPI("POST "+orderPath+"/capture", "").getField(paypalCapturePath+".invoice_id"))
	assert.Equal(t, "charge 2150 succeeded", f.summarizeLedger()[1])
}

func TestPayPalLimitsFollowUps(t *testing.T) {
	f := newPayPalFixture(t)
	capturePath, _ := f.createCapture("k0")
	overcapturedPath, finalPath, voidedPath := f.createAuthorization("k1"), f.createAuthorization("k2"), f.createAuthorization("k3")
	for _, step := range [][3]string{
		{overcapturedPath + "/capture", formatPayPalAmount("12.00"), "201"},
		{overcapturedPath + "/capture", "", "422 MAX_CAPTURE_AMOUNT_EXCEEDED"},
		{overcapturedPath + "/capture", formatPayPalAmount("11.01"), "422 MAX_CAPTURE_AMOUNT_EXCEEDED"},
		{overcapturedPath + "/capture", formatPayPalAmount("11.00"), "201"},
		{overcapturedPath + "/void", "", "422 PREVIOUSLY_CAPTURED"},
		{finalPath + "/capture", `{"final_capture": true, "amount": {"currency_code": "EUR", "value": "1.00"}}`, "201"},
		{finalPath + "/capture", formatPayPalAmount("1.00"), "422 AUTHORIZATION_ALREADY_CAPTURED"},
		{voidedPath + "/void", "", "204"},
		{voidedPath + "/void", "", "422 PREVIOUSLY_VOIDED"},
		{voidedPath + "/capture", "", "422 AUTHORIZATION_VOIDED"},
		{strings.Replace(voidedPath, "authorizations", "captures", 1) + "/refund", "", "404 INVALID_RESOURCE_ID"},
		{capturePath + "/refund", `{"amount": {"currency_code": "USD", "value": "1.00"}}`, "422 REFUND_CAPTURE_CURRENCY_MISMATCH"},
		{capturePath + "/refund", formatPayPalAmount("15.00"), "201"},
		{capturePath + "/refund", formatPayPalAmount("5.01"), "422 REFUND_AMOUNT_EXCEEDED"},
		{capturePath + "/refund", "{}", "201"},
		{capturePath + "/refund", "{}", "422 CAPTURE_FULLY_REFUNDED"},
	} {
		assert.Equal(t, step[2], summarizeError(f.callAPI("POST "+step[0], step[1])), step)
	}
	assert.Equal(t, []string{
		"capture 1200 succeeded", "capture 1100 succeeded", "capture 100 succeeded", "void 2000 succeeded", "refund 1500 succeeded", "refund 500 succeeded",
	}, f.summarizeLedger()[4:])
}

func TestPayPalOrdersAndAuthorizationsExpire(t *testing.T) {
	f := newPayPalFixture(t)
	approvedPath, authorizationPath := f.createApprovedOrder(mocks.CustomerPays, ""), f.createAuthorization("k1")
	openID := f.callAPI("POST "+paypalOrders, formatPayPalOrder("CAPTURE", "", "")).getField("$.id")
	f.passTime(2 * time.Hour)
	assert.Equal(t, "APPROVED", f.callAPI("GET "+approvedPath, "").getField("$.status"))
	f.passTime(8 * 24 * time.Hour)
	assert.Equal(t, "404 INVALID_RESOURCE_ID", summarizeError(f.callAPI("POST "+approvedPath+"/capture", "")))
	_, err := f.ActAsCustomer(openID, mocks.CustomerPays)
	require.ErrorIs(t, err, mocks.ErrCheckoutClosed)
	assert.Equal(t, "CREATED", f.callAPI("GET "+authorizationPath, "").getField("$.status"))
	f.passTime(21 * 24 * time.Hour)
	assert.Equal(t, "422 AUTHORIZATION_EXPIRED", summarizeError(f.callAPI("POST "+authorizationPath+"/capture", "")))
	assert.Equal(t, []string{"approval 2000 succeeded", "hold 2000 succeeded", "void 2000 succeeded"}, f.summarizeLedger())
}

func TestPayPalDeclaresFeaturesAndErrors(t *testing.T) {
	f := newPayPalFixture(t)
	parseCall := func(requestLine, body string, headers ...string) history.Call {
		parsedRequest, isKnown := f.ParseRequest("paypal", newRequest("", requestLine, body, headers...), []byte(body))
		require.True(t, isKnown)
		return parsedRequest.Call
	}
	orderPath := f.createApprovedOrder(mocks.CustomerPays, "")
	call := parseCall("POST "+orderPath+"/capture", "", formatRequestID("k1"))
	assert.Equal(t, history.RejectsDuplicates|history.ReportsStatus|history.CanBeDisputed, call.Features)
	assert.Equal(t, "charge 2000 order-0001", fmt.Sprint(call.Kind, " ", call.Amount, " ", call.Reference))
	assert.Equal(t, history.QueriesState, parseCall("GET "+orderPath, "").Features)
	assert.Empty(t, parseCall("POST "+paypalOrders, formatPayPalOrder("CAPTURE", "", "")).Kind)
	assert.Equal(t, history.Hold, parseCall("POST "+paypalOrders, formatPayPalOrder("AUTHORIZE", paypalCardSource, "")).Kind)

	for status, expected := range map[int]string{409: "RESOURCE_CONFLICT PREVIOUS_REQUEST_IN_PROGRESS", 429: "RATE_LIMIT_REACHED ", 503: "SERVICE_UNAVAILABLE "} {
		_, body := f.BuildErrorResponse("paypal", status)
		assert.Equal(t, expected, getValueAtPath("$.name", body)+" "+getValueAtPath("$.details[0].issue", body))
	}
}
