package reference_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/reference/internal/coretest"
	"github.com/paytwice/paytwice/reference/payment"
)

func TestStripeAdapterSupportsEveryStep(t *testing.T) {
	env := coretest.StartEnvironment(t)
	capturedID := env.Merchant.PostPayment("a", buildPaymentBody("USD", "pm_card_visa", manualCapture)).ID
	assert.Equal(t, http.StatusOK, env.Merchant.SendPost(getActionPath(capturedID, "capture"), "b", `{"amount":1500}`).StatusCode)
	assert.Equal(t, http.StatusCreated, env.Merchant.SendPost(getActionPath(capturedID, "refunds"), "c", `{"amount":500}`).StatusCode)
	voidedID := env.Merchant.PostPayment("d", buildPaymentBody("USD", "pm_card_visa", manualCapture)).ID
	assert.Equal(t, http.StatusOK, env.Merchant.SendPost(getActionPath(voidedID, "void"), "e", "").StatusCode)
	assert.Contains(t, env.Merchant.PostPayment("f", buildPaymentBody("USD", "pm_card_chargeDeclinedInsufficientFunds")).Body, `"reason":"insufficient_funds"`)
	assert.Equal(t, []string{"stripe hold", "stripe capture", "stripe refund", "stripe hold", "stripe void"}, env.ListEffects())
	assert.JSONEq(t, `{"data":[],"next":null}`, env.Operator.SendGet("/v1/reviews").Body, "its webhooks only repeated recorded outcomes")
}

func TestPendingCallIsSettledByWebhookOrByQuery(t *testing.T) {
	for name, settings := range map[string][]string{
		"webhook": {"PAYCORE_ASK_EVERY=1h"},
		"query":   {"PAYCORE_PROVIDER_STRIPE_WEBHOOK_SECRET=", "PAYCORE_PROVIDER_ALPHA_WEBHOOK_SECRET="},
	} {
		t.Run(name, func(t *testing.T) {
			env := coretest.StartEnvironment(t, settings...)
			env.WaitForStatus(env.Merchant.PostPayment("a", buildPaymentBody("EUR", "pm_3ds")).ID, payment.Completed)
			env.WaitForStatus(env.Merchant.PostPayment("b", buildPaymentBody("USD", "pm_card_threeDSecure2Required")).ID, payment.Completed)
			env.WaitForStatus(env.Merchant.PostPayment("c", buildPaymentBody("USD", "pm_card_threeDSecureRequiredChargeDeclined")).ID, payment.Rejected)
			paymentID := env.Merchant.PostPayment("d", buildPaymentBody("USD", "pm_card_pendingRefund")).ID
			env.WaitForStatus(env.Merchant.SendPost(getActionPath(paymentID, "refunds"), "e", "").ID, payment.Completed)
			assert.Equal(t, []string{"alpha charge", "stripe charge", "stripe charge", "stripe refund"}, env.ListEffects())
		})
	}
}

func TestStripeRefundThatFailsAfterItsSuccessReleasesItsAmount(t *testing.T) {
	env := coretest.StartEnvironment(t)
	paymentID := env.Merchant.PostPayment("a", buildPaymentBody("USD", "pm_card_refundFail")).ID
	refundID := env.Merchant.SendPost(getActionPath(paymentID, "refunds"), "b", "").ID
	// WaitForStatus would stop at the refund's first final status.
	env.WaitUntil("the refund is rejected", func() bool {
		refund, _, err := env.Core.Store.LoadPayment(t.Context(), refundID)
		return err == nil && refund.Status == payment.Rejected
	})
	assert.Zero(t, env.WaitForStatus(paymentID, payment.Completed).ReservedAmount)
}

func TestStripeChargesOnceWhenEveryResponseIsLost(t *testing.T) {
	env := coretest.StartEnvironment(t, "PAYCORE_PROVIDER_STRIPE_WEBHOOK_SECRET=", "PAYCORE_MAX_ATTEMPTS=5")
	env.Merchant.PostPayment("warm", buildPaymentBody("USD", "pm_declined")) // net/http resends only on a reused connection
	keys := make(chan string, 100)
	env.SetInterceptor("stripe", func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
		keys <- r.Header.Get("Idempotency-Key")
		dropResponse(w, r, mock)
	})
	escalatedPayment := env.WaitForStatus(env.Merchant.PostPayment("k", buildPaymentBody("USD", "pm_ok")).ID, payment.NeedsReview)
	assert.Len(t, keys, 5, "one request for each attempt")
	for range len(keys) {
		assert.Equal(t, escalatedPayment.GetCallReference(), <-keys)
	}
	assert.Equal(t, []string{"stripe charge"}, env.ListEffects())
}

func TestAWebhookMayArriveBeforeItsCallHasReturned(t *testing.T) {
	env := coretest.StartEnvironment(t)
	postPayment := func() coretest.Response { return env.Merchant.PostPayment("k", buildPaymentBody("USD", "pm_ok")) }
	suspendedCall := blockCall(t, env, "stripe", "/v1/payment_intents", true)
	firstResponse := sendInBackground(postPayment)
	<-suspendedCall.blockedSignal
	response := retryUntilFinal(env, postPayment)
	assert.NoError(t, env.Mocks.RedeliverWebhooks(t.Context(), env.Mocks.ListEffectsSince(0)[0].ID))
	suspendedCall.release()
	assert.Equal(t, response.Body, (<-firstResponse).Body)
	assert.Equal(t, http.StatusCreated, response.StatusCode)
}

func TestAnUnsignedWebhookChangesNothing(t *testing.T) {
	env := coretest.StartEnvironment(t)
	injectOnce(env, "gamma", "/charges", dropRequest)
	p := env.WaitForStatus(env.Merchant.PostPayment("k", buildPaymentBody("CHF", "pm_ok")).ID, payment.Reconciling)
	for _, provider := range []string{"gamma", "alpha", "stripe"} {
		response := env.Merchant.SendPost("/v1/providers/"+provider+"/webhook", "", `{"id":"x","status":"succeeded","reference":"`+p.GetCallReference()+`"}`)
		assert.Equal(t, "signature", response.Field)
	}
	env.WaitForStatus(p.ID, payment.Reconciling)
}
