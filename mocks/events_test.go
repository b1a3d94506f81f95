package mocks_test

import (
	"net/http"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/paytwice/paytwice/history"
)

func TestWithheldWebhooksAreSentOnReleaseUnlessAcknowledged(t *testing.T) {
	f := newBankFixture(t, "webhook: POST /hooks")
	release := f.WithholdWebhooks()
	id := f.requireNewEntry("/charges", pendingChargeBody)
	assert.Zero(t, f.waitForEffect(id, isSettled).PendingWebhookCount)
	deliveries := f.ListDeliveries(id)
	require.Len(t, deliveries, 2)
	deliveries[0].Acknowledge()
	assert.Equal(t, []bool{false, true}, []bool{f.ListDeliveries(id)[0].IsPending, f.ListDeliveries(id)[1].IsPending})

	release()
	assert.Equal(t, deliveries[1].Request.Body, f.waitForWebhook(http.StatusOK).request.Body)
	f.waitForEffect(id, isAcknowledged)
}

func TestExtraEventsOfADescribedProviderContradictTheLedger(t *testing.T) {
	f := newBankFixture(t, "webhook: POST /hooks")
	verifier, err := standardwebhooks.NewWebhook(f.GetWebhookSecret("provider"))
	require.NoError(t, err)
	for outcome, expectedStatus := range map[string]string{"decline": "succeeded", "": "failed"} {
		id := f.sendPost("/charges", `{"amount":1,"reference":"r"}`, formatOutcomeHeader(outcome)).getEffectID()
		for origin, expectedCount := range map[history.EventOrigin]int{history.ForgedEvent: 2, history.ForeignEvent: 1} {
			deliveries := f.BuildExtraDeliveries(id, origin)
			require.Len(t, deliveries, expectedCount)
			for _, d := range deliveries {
				assert.Equal(t, expectedStatus, getValueAtPath("$.status", d.Request.Body))
				assert.Equal(t, "r", getValueAtPath("$.reference", d.Request.Body))
				assert.Equal(t, origin == history.ForgedEvent, getValueAtPath("$.id", d.Request.Body) == id, origin)
				assert.Equal(t, origin == history.ForeignEvent, verifier.Verify(d.Request.Body, d.Request.Header) == nil, origin)
			}
		}
	}
}

func TestForgedStripeEventsLeaveTheRealObjectsUnchanged(t *testing.T) {
	f := newFixture(t, newStripeProvider(t))
	post := func(path, form string, headers ...string) response {
		return f.sendRequest("stripe", "POST /v1/"+path, form, append(headers, stripeAuth)...)
	}
	const holdForm = confirmedIntentForm + "&capture_method=manual"
	payment, hold := post("payment_intents", confirmedIntentForm), post("payment_intents", holdForm)
	for _, test := range []struct {
		call         response
		expectedType string
	}{
		{payment, "payment_intent.payment_failed"},
		{post("payment_intents", confirmedIntentForm, formatOutcomeHeader("decline")), "payment_intent.succeeded"},
		{post("payment_intents", holdForm, formatOutcomeHeader("decline")), "payment_intent.amount_capturable_updated"},
		{post("payment_intents/"+hold.getField("$.id")+"/capture", ""), "payment_intent.canceled"},
		{post("payment_intents/"+post("payment_intents", holdForm).getField("$.id")+"/cancel", ""), "payment_intent.succeeded"},
		{post("refunds", "amount=1&payment_intent="+payment.getField("$.id")), "refund.failed"},
		{post("refunds", "amount=1&payment_intent="+payment.getField("$.id"), formatOutcomeHeader("pending-fail")), "charge.refunded"},
	} {
		deliveries := f.BuildExtraDeliveries(test.call.getEffectID(), history.ForgedEvent)
		require.NotEmpty(t, deliveries, test.expectedType)
		assert.Equal(t, test.expectedType, getValueAtPath("$.type", deliveries[len(deliveries)-1].Request.Body))
		for _, d := range deliveries {
			assert.Error(t, webhook.ValidatePayload(d.Request.Body, d.Request.Header.Get("Stripe-Signature"), f.GetWebhookSecret("stripe")))
		}
	}
	assert.Equal(t, payment.body, f.sendRequest("stripe", "GET /v1/payment_intents/"+payment.getField("$.id"), "", stripeAuth).body)
}

func TestForeignStripeObjectHasTheReferenceOnlyOnASharedAccount(t *testing.T) {
	for isShared, expectedReference := range map[bool]string{false: "", true: "1001"} {
		spec := newStripeProvider(t)
		spec.IsSharedAccount = isShared
		f := newFixture(t, spec)
		payment := f.sendRequest("stripe", "POST /v1/payment_intents", confirmedIntentForm+"&metadata[order]=1001&metadata[site]=ours", stripeAuth)
		request := f.BuildExtraDeliveries(payment.getEffectID(), history.ForeignEvent)[1].Request
		require.NoError(t, webhook.ValidatePayload(request.Body, request.Header.Get("Stripe-Signature"), f.GetWebhookSecret("stripe")))
		foreignID := getValueAtPath("$.data.object.id", request.Body)
		assert.NotEqual(t, payment.getField("$.id"), foreignID)
		foreignIntent := f.sendRequest("stripe", "GET /v1/payment_intents/"+foreignID, "", stripeAuth)
		assert.Equal(t, "requires_payment_method", foreignIntent.getField("$.status"))
		assert.Equal(t, expectedReference, foreignIntent.getField("$.metadata.order"))
		assert.NotEqual(t, "ours", foreignIntent.getField("$.metadata.site"))
	}
}
