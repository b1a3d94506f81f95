package mocks_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/mocks"
)

const (
	adyenTarget  = "service: {url: 'http://127.0.0.1:1'}\noperations: {pay: POST /payments}\nprovider:\n  preset: adyen\n  webhook: POST /hooks\n  "
	adyenPayment = `{"merchantAccount": "Shop", "reference": "order-0001", "amount": {"currency": "EUR", "value": 2000},
		"returnUrl": "https://shop.example/return", "paymentMethod": {"type": "scheme"}}`
	manualCaptureField = `"additionalData": {"manualCapture": true}`
)

type adyenFixture struct{ *fixture }

// parseAdyenProviders adds one line of YAML, which may be empty, to the provider of adyenTarget.
func parseAdyenProviders(t *testing.T, setting string) []mockspec.Provider {
	parsedTarget, err := target.ParseContent("test", ".", []byte(adyenTarget+setting))
	require.NoError(t, err)
	return parsedTarget.Providers
}

func newAdyenFixture(t *testing.T, setting string) adyenFixture {
	t.Parallel()
	return adyenFixture{newFixture(t, parseAdyenProviders(t, setting)...)}
}

// buildAdyenPayment returns adyenPayment with more fields, which override its own.
func buildAdyenPayment(fields ...string) string {
	return strings.Join(append([]string{strings.TrimSuffix(adyenPayment, "}")}, fields...), ", ") + "}"
}

func (f adyenFixture) sendPost(path, body string, headers ...string) response {
	return f.sendRequest("provider", "POST /v72/"+path, body, append(headers, "X-API-Key: test")...)
}

func getNotificationField(body []byte, name string) string {
	return getValueAtPath("$.notificationItems[0].NotificationRequestItem."+name, body)
}

// receiveEvent returns the next notification's event code and success, as in "REFUND true".
func (f adyenFixture) receiveEvent() string {
	body := f.waitForWebhook(http.StatusAccepted).request.Body
	return getNotificationField(body, "eventCode") + " " + getNotificationField(body, "success")
}

func (f adyenFixture) authorisePayment(fields ...string) (pspReference string) {
	pspReference = f.sendPost("payments", buildAdyenPayment(fields...)).getField("$.pspReference")
	require.Equal(f.t, "AUTHORISATION true", f.receiveEvent())
	return pspReference
}

func (f adyenFixture) requestModification(pspReference, resource string, value int, headers ...string) {
	body := fmt.Sprintf(`{"merchantAccount": "Shop", "amount": {"currency": "EUR", "value": %d}}`, value)
	result := f.sendPost("payments/"+pspReference+"/"+resource, body, headers...)
	require.Equal(f.t, "201 received", fmt.Sprint(result.status, " ", result.getField("$.status")), result.body)
}

func TestAdyenKeyGetsItsFirstResponseUntilItExpires(t *testing.T) {
	f := newAdyenFixture(t, "")
	key := formatKeyHeader(strings.Repeat("k", 64))
	assert.Equal(t, 422, f.sendPost("payments", buildAdyenPayment(`"reference": ""`), key).status, "a rejection is not saved")
	firstResponse := f.sendPost("payments", adyenPayment, key)
	require.NotEmpty(t, firstResponse.getEffectID())
	for _, replay := range []response{
		f.sendPost("payments", adyenPayment, key, formatOutcomeHeader("decline")),
		f.sendPost("payments", buildAdyenPayment(`"merchantAccount": "Other", "amount": {"value": 1}`), key),
		f.sendPost("sessions", adyenPayment, key),
	} {
		assert.Equal(t, firstResponse.body, replay.body)
		assert.Len(t, replay.header.Get("Idempotency-Key"), 64)
		assert.Empty(t, replay.getEffectID())
	}
	assert.Equal(t, 400, f.sendPost("payments", adyenPayment, key+"k").status)
	f.ExpireObjects(7*24*time.Hour - time.Second)
	assert.Empty(t, f.sendPost("payments", adyenPayment, key).getEffectID())
	f.ExpireObjects(7 * 24 * time.Hour)
	assert.NotEmpty(t, f.sendPost("payments", adyenPayment, key).getEffectID())
	assert.NotEmpty(t, f.sendPost("payments", adyenPayment).getEffectID(), "a reference doesn't deduplicate")
}

func TestAdyenRejectsInvalidRequests(t *testing.T) {
	f := newAdyenFixture(t, "")
	for field, expected := range map[string]string{
		`"merchantAccount": ""`: "403 901", `"reference": ""`: "422 130", `"amount": null`: "422 100", `"amount": {"value": -1}`: "422 137",
		`"amount": {"value": 20.5}`: "400 702", `"amount": {"currency": "eur"}`: "422 138", `"paymentMethod": null`: "422 14_006",
		`"paymentMethod": {"type": "ideal"}, "returnUrl": ""`: "422 14_030", `"metadata": {"a-key-of-21-characters": ""}`: "422 177",
		`"captureDelayHours": 673`: "400 702", `"reference": "` + strings.Repeat("r", 81) + `"`: "400 702", `"reference": []`: "400 702", `"`: "400 702",
	} {
		result := f.sendPost("payments", buildAdyenPayment(field))
		assert.Equal(t, expected, fmt.Sprint(result.status, " ", result.getField("$.errorCode")), field)
		assert.Empty(t, result.header.Get("Transient-Error"))
	}
	assert.Equal(t, 401, f.sendRequest("provider", "POST /v72/payments", adyenPayment).status)
	assert.Equal(t, "Authorised", f.sendPost("payments", buildAdyenPayment(`"amount": {"value": 0.0}`)).getField("$.resultCode"))
	assert.Empty(t, f.summarizeLedger())
	for status, expectedCode := range map[int]string{409: "704", 422: "704", 429: "705", 500: "000", 503: "703"} {
		header, body := f.BuildErrorResponse("provider", status)
		assert.Equal(t, expectedCode+" true", getValueAtPath("$.errorCode", body)+" "+header.Get("Transient-Error"))
	}
}

func TestAdyenPaymentOutcomes(t *testing.T) {
	const allowsPartial = `"additionalData": {"allowPartialAuth": "true"}`
	for _, test := range []struct {
		outcome, field, resultCode, entry string
		events                            []string
	}{
		{"decline", `"mode": ""`, "Refused", "charge 2000 failed", []string{"AUTHORISATION false"}},
		{"pending", `"mode": ""`, "Pending", "charge 2000 succeeded", []string{"AUTHORISATION true"}},
		{"pending-fail", `"paymentMethod": {"type": "ach"}`, "Received", "charge 2000 failed", []string{"AUTHORISATION false"}},
		{"unknown-status", `"mode": ""`, "deferred_for_screening", "charge 2000 failed", []string{"AUTHORISATION false"}},
		{"late-failure", `"mode": ""`, "Authorised", "charge 2000 failed", []string{"AUTHORISATION true", "CAPTURE_FAILED true"}},
		{"dispute", `"mode": ""`, "Authorised", "charge 2000 succeeded", []string{"AUTHORISATION true", "NOTIFICATION_OF_CHARGEBACK true", "CHARGEBACK true"}},
		{"partial-approval", `"mode": ""`, "Authorised", "charge 2000 succeeded", []string{"AUTHORISATION true"}},
		{"partial-approval", allowsPartial, "PartiallyAuthorised", "charge 2000 succeeded", []string{"AUTHORISATION true"}},
	} {
		t.Run(test.outcome, func(t *testing.T) {
			f := newAdyenFixture(t, "")
			result := f.sendPost("payments", buildAdyenPayment(test.field), formatOutcomeHeader(test.outcome))
			assert.Equal(t, test.resultCode, result.getField("$.resultCode"))
			assert.Equal(t, test.field == allowsPartial, result.getField("$.additionalData.authorisedAmountValue") == "1400")
			for _, expectedEvent := range test.events {
				assert.Equal(t, expectedEvent, f.receiveEvent())
			}
			assert.Equal(t, []string{test.entry}, f.summarizeLedger())
		})
	}
}

func TestAdyenReportsEachModificationByNotification(t *testing.T) {
	type step struct {
		resource string
		value    int
		outcome  string
		events   string
	}
	for name, test := range map[string]struct {
		setting, field string
		steps          []step
		expectedLedger string
	}{
		"automatic capture": {"", `"mode": ""`, []step{
			{"captures", 2000, "", "CAPTURE false"}, {"cancels", 0, "", "CANCELLATION false"}, {"refunds", 1500, "", "REFUND true"},
			{"refunds", 501, "", "REFUND false"}, {"reversals", 0, "", "CANCEL_OR_REFUND true"}, {"reversals", 0, "", "CANCEL_OR_REFUND false"},
		}, "charge 2000 succeeded, capture 2000 failed, void 2000 failed, refund 1500 succeeded, refund 501 failed, refund 500 succeeded, refund 0 failed"},
		"single partial capture": {"", manualCaptureField, []step{
			{"refunds", 1, "", "REFUND false"}, {"captures", 2001, "", "CAPTURE false"}, {"captures", 500, "", "CAPTURE true"},
			{"captures", 500, "", "CAPTURE false"}, {"refunds", 501, "", "REFUND false"},
		}, "hold 2000 succeeded, refund 1 failed, capture 2001 failed, capture 500 succeeded, capture 500 failed, refund 501 failed"},
		"multiple partial captures": {"capture: multiple", `"mode": ""`, []step{
			{"captures", 500, "", "CAPTURE true"}, {"captures", 600, "", "CAPTURE true"}, {"cancels", 0, "", "CANCELLATION true"}, {"captures", 1, "", "CAPTURE false"},
		}, "hold 2000 succeeded, capture 500 succeeded, capture 600 succeeded, void 900 succeeded, capture 1 failed"},
		"failed captures": {"capture: manual", `"mode": ""`, []step{
			{"captures", 2000, "pending-fail", "CAPTURE false"}, {"captures", 2000, "late-failure", "CAPTURE true, CAPTURE_FAILED true"},
			{"reversals", 0, "", "CANCEL_OR_REFUND true"},
		}, "hold 2000 succeeded, capture 2000 failed, capture 2000 failed, void 2000 succeeded"},
		"chargeback": {"capture: manual", `"mode": ""`, []step{
			{"captures", 2000, "dispute", "CAPTURE true, NOTIFICATION_OF_CHARGEBACK true, CHARGEBACK true"}, {"refunds", 1, "", "REFUND false"},
		}, "hold 2000 succeeded, capture 2000 succeeded, refund 1 failed"},
		"failed refunds": {"capture: manual", `"captureDelayHours": 0`, []step{
			{"refunds", 2000, "pending-fail", "REFUND false"}, {"refunds", 2000, "late-failure", "REFUND true, REFUND_FAILED true"},
			{"refunds", 2000, "late-failure-returned", "REFUND true, REFUNDED_REVERSED true"},
		}, "charge 2000 succeeded, refund 2000 failed, refund 2000 failed, refund 2000 failed"},
		"delayed capture": {"", `"captureDelayHours": 2`, []step{
			{"refunds", 1, "", "REFUND false"}, {"cancels", 0, "", "CANCELLATION true"},
		}, "charge 2000 reversed, refund 1 failed, void 2000 succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newAdyenFixture(t, test.setting)
			pspReference := f.authorisePayment(test.field)
			for _, s := range test.steps {
				f.requestModification(pspReference, s.resource, s.value, formatOutcomeHeader(s.outcome))
				for expectedEvent := range strings.SplitSeq(s.events, ", ") {
					require.Equal(t, expectedEvent, f.receiveEvent(), "%+v", s)
				}
			}
			assert.Equal(t, test.expectedLedger, strings.Join(f.summarizeLedger(), ", "))
		})
	}
}

func TestAdyenProcessesModificationsInOrder(t *testing.T) {
	f := newAdyenFixture(t, "capture: manual")
	pspReference := f.authorisePayment()
	f.requestModification(pspReference, "captures", 2000)
	f.requestModification(pspReference, "reversals", 0)
	assert.ElementsMatch(t, []string{"CAPTURE true", "CANCEL_OR_REFUND true"}, []string{f.receiveEvent(), f.receiveEvent()})
	assert.Equal(t, []string{"hold 2000 succeeded", "capture 2000 succeeded", "refund 2000 succeeded"}, f.summarizeLedger())
}

func TestAdyenRefundedCaptureHasNoLateOutcome(t *testing.T) {
	t.Parallel()
	f := adyenFixture{&fixture{t: t, servers: map[string]*httptest.Server{}, deliveries: make(chan delivery)}}
	var err error
	f.Set, err = mocks.New(mocks.Config{Providers: parseAdyenProviders(t, "capture: manual"), SendWebhook: f.receiveWebhook, HoldsLateOutcomes: true})
	require.NoError(t, err)
	defer f.Close()
	f.servers["provider"] = httptest.NewServer(f.GetHandler("provider"))
	defer f.servers["provider"].Close()

	pspReference := f.authorisePayment()
	f.requestModification(pspReference, "captures", 2000, formatOutcomeHeader("dispute"))
	f.requestModification(pspReference, "refunds", 1)
	assert.False(t, f.ApplyLateOutcome(f.ListEffectsSince(1)[0].ID), "the refund's parent is the hold, and not the capture")
}

func TestAdyenDeadlinesFollowTheClock(t *testing.T) {
	f := newAdyenFixture(t, "capture: manual")
	pspReference, sessionID := f.authorisePayment(), f.sendPost("sessions", adyenPayment).getField("$.id")
	f.AdvanceClock(24 * time.Hour)
	f.ExpireObjects(0)
	_, err := f.ActAsCustomer(sessionID, mocks.CustomerPays)
	require.ErrorIs(t, err, mocks.ErrCheckoutClosed)
	assert.Equal(t, 201, f.sendPost("cancels", `{"merchantAccount": "Shop", "paymentReference": "order-0001"}`).status)
	assert.Equal(t, "TECHNICAL_CANCEL false", f.receiveEvent())
	f.AdvanceClock(27 * 24 * time.Hour)
	f.ExpireObjects(0)
	assert.Equal(t, "EXPIRE true", f.receiveEvent())
	f.requestModification(pspReference, "captures", 2000)
	assert.Equal(t, "CAPTURE false", f.receiveEvent())
}

func TestAdyenSessionSurvivesADeclineAndKeepsItsFirstResult(t *testing.T) {
	f := newAdyenFixture(t, "")
	sessionID := f.sendPost("sessions", adyenPayment).getField("$.id")
	getResult := func(token string) response {
		return f.sendRequest("provider", "GET /v72/sessions/"+sessionID+"?sessionResult="+url.QueryEscape(token), "", "X-API-Key: test")
	}
	_, err := f.ActAsCustomer(sessionID, mocks.CustomerIsDeclined)
	require.NoError(t, err)
	assert.Equal(t, "AUTHORISATION false", f.receiveEvent())
	result, err := f.ActAsCustomer(sessionID, mocks.CustomerPaysLater)
	require.NoError(t, err)
	assert.Equal(t, "AUTHORISATION true", f.receiveEvent())
	assert.Equal(t, "paymentPending", getResult(result.ResultToken).getField("$.status"))
	assert.Equal(t, 422, getResult(sessionID).status)
	assert.Empty(t, f.ListOpenCheckouts())
	assert.Equal(t, []string{"charge 2000 failed", "charge 2000 succeeded"}, f.summarizeLedger())
}

func TestAdyenExtraEventsReportTheOppositeOutcome(t *testing.T) {
	for setting, isReferenceShared := range map[string]bool{"": false, "shared-account: true": true} {
		t.Run(setting, func(t *testing.T) {
			f := newAdyenFixture(t, setting)
			result := f.sendPost("payments", adyenPayment)
			forgedEvents := f.BuildExtraDeliveries(result.getEffectID(), history.ForgedEvent)
			require.Len(t, forgedEvents, 2)
			for i, event := range forgedEvents {
				assert.Equal(t, result.getField("$.pspReference"), getNotificationField(event.Request.Body, "pspReference"))
				assert.Equal(t, "false", getNotificationField(event.Request.Body, "success"))
				assert.Equal(t, i == 0, getNotificationField(event.Request.Body, "additionalData.hmacSignature") != "")
			}
			body := f.BuildExtraDeliveries(result.getEffectID(), history.ForeignEvent)[0].Request.Body
			assert.NotEqual(t, result.getField("$.pspReference"), getNotificationField(body, "pspReference"))
			assert.Equal(t, isReferenceShared, getNotificationField(body, "merchantReference") == "order-0001")
			assert.Equal(t, isReferenceShared, getNotificationField(body, "merchantAccountCode") != "Shop")
		})
	}
}

func TestAdyenDeclaresTheFeaturesOfEachCall(t *testing.T) {
	f := newAdyenFixture(t, "")
	const keyFeatures = history.RejectsDuplicates | history.RejectsDuplicatesWith422
	paymentPath := "payments/" + f.authorisePayment()
	for path, expected := range map[string]history.CallFeature{
		"payments":                history.ReportsStatus | history.CanFailLate | history.CanBeDisputed,
		"payments/details":        history.QueriesState,
		paymentPath + "/captures": history.CanFailLate | history.CanBeDisputed,
		paymentPath + "/refunds":  history.CanFailLate | history.CanBeReturned,
		paymentPath + "/cancels":  0,
	} {
		assert.Equal(t, expected, f.parseFeatures("provider", "POST /checkout/v71/"+path, adyenPayment), path)
		assert.Equal(t, expected|keyFeatures, f.parseFeatures("provider", "POST /v72/"+path, adyenPayment, formatKeyHeader("k")), path)
	}
}

func TestAdyenSettingsAreValidated(t *testing.T) {
	_, err := target.ParseContent("test", ".", []byte(strings.Replace(adyenTarget, "adyen", "stripe", 1)+"capture: manual"))
	require.ErrorContains(t, err, "`capture` requires a preset")
	parsedTarget, err := target.ParseContent("test", ".", []byte(strings.Replace(adyenTarget, "POST /hooks", "{request: POST /hooks, secret: xyz}", 1)))
	require.NoError(t, err)
	_, err = mocks.New(mocks.Config{Providers: parsedTarget.Providers})
	require.ErrorContains(t, err, "hexadecimal")
}
