package reference_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/reference/internal/coretest"
	"github.com/paytwice/paytwice/reference/internal/review"
	"github.com/paytwice/paytwice/reference/payment"
)

// replaceInResponse returns an interceptor that replaces original with replacement in a provider's response body.
func replaceInResponse(original, replacement string) coretest.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
		response := httptest.NewRecorder()
		mock.ServeHTTP(response, r)
		w.WriteHeader(response.Code)
		fmt.Fprint(w, strings.ReplaceAll(response.Body.String(), original, replacement))
	}
}

func TestStripeGetsAmountsInItsOwnUnits(t *testing.T) {
	env := coretest.StartEnvironment(t, "PAYCORE_PROVIDER_STRIPE_CURRENCIES=")
	// The amounts that Stripe must receive for a hold of 2000, a capture of 1500 and a refund of 500, in ISO 4217 minor units.
	for currency, expectedAmounts := range map[string][]int64{
		"ISK": {200000, 150000, 50000}, "UGX": {200000, 150000, 50000}, "MGA": {20, 15, 5},
		"JPY": {2000, 1500, 500}, "KWD": {2000, 1500, 500},
	} {
		ledgerStart := env.Mocks.CountEffects()
		id := env.Merchant.PostPayment(currency, buildPaymentBody(currency, "pm_ok", manualCapture)).ID
		require.Equal(t, http.StatusOK, env.Merchant.SendPost(getActionPath(id, "capture"), currency+"capture", `{"amount":1500}`).StatusCode)
		require.Equal(t, http.StatusCreated, env.Merchant.SendPost(getActionPath(id, "refunds"), currency+"refund", `{"amount":500}`).StatusCode)
		var actualAmounts []int64
		for _, effect := range env.Mocks.ListEffectsSince(ledgerStart) {
			actualAmounts = append(actualAmounts, effect.Amount)
		}
		assert.Equal(t, expectedAmounts, actualAmounts, currency)
	}
	env.Operator.SendPost("/v1/books/provider:stripe/cycles", "cycle", "")
	env.WaitUntil("the cycle has finished", func() bool {
		return env.CountRows("books WHERE id = 'provider:stripe' AND due_at > now() + interval '30m'") == 1
	})
	assert.Equal(t, 10, env.CountRows("statement_lines"))
	assert.Zero(t, env.CountRows("findings"))

	// HUF keeps its two decimals, and Stripe's minimum is 175.00.
	ledgerStart := env.Mocks.CountEffects()
	env.Merchant.PostPayment("HUF", strings.Replace(buildPaymentBody("HUF", "pm_ok"), "2000", "20000", 1))
	effects := env.Mocks.ListEffectsSince(ledgerStart)
	require.Len(t, effects, 1)
	assert.EqualValues(t, 20000, effects[0].Amount)
}

func TestAnAmountThatStripeCannotRepresentIsNeverRounded(t *testing.T) {
	env := coretest.StartEnvironment(t, "PAYCORE_PROVIDER_STRIPE_CURRENCIES=")
	for _, currency := range []string{"MGA", "KWD"} {
		assert.Equal(t, "amount", env.Merchant.PostPayment("k", strings.Replace(buildPaymentBody(currency, "pm_ok"), "2000", "2001", 1)).Field)
	}
	id := env.Merchant.PostPayment("k", buildPaymentBody("MGA", "pm_ok")).ID
	assert.Equal(t, "declined", env.Merchant.SendPost(getActionPath(id, "refunds"), "refund", `{"amount":150}`).ProblemCode)
	assert.Equal(t, []string{"stripe charge"}, env.ListEffects())
}

func TestASuccessWithAnotherAmountGoesToReview(t *testing.T) {
	for name, testCase := range map[string]struct{ provider, currency, original, replacement string }{
		"amount":          {"alpha", "EUR", "2000,", "1500,"},
		"zero amount":     {"gamma", "CHF", "2000,", "0,"},
		"currency":        {"beta", "GBP", "GBP", "USD"},
		"Stripe amount":   {"stripe", "USD", "2000,", "1500,"},
		"Stripe currency": {"stripe", "USD", `"usd"`, `"eur"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := coretest.StartEnvironment(t, "PAYCORE_PROVIDER_STRIPE_WEBHOOK_SECRET=")
			env.SetInterceptor(testCase.provider, replaceInResponse(testCase.original, testCase.replacement))
			response := env.Merchant.PostPayment("k", buildPaymentBody(testCase.currency, "pm_ok"))
			require.Equal(t, http.StatusAccepted, response.StatusCode, response.Body)
			require.NoError(t, env.Core.Engine.SettleCall(t.Context(), testCase.provider, response.ID+"-charge-1", payment.Result{Outcome: payment.Succeeded}))
			p := env.WaitForStatus(response.ID, payment.NeedsReview)
			assert.Equal(t, payment.ReasonAmountMismatch, p.Reason)
			assert.Zero(t, p.CapturedAmount)

			path := review.GetResolutionsPath(p.ID)
			assert.Equal(t, "not_retryable", env.Operator.SendPost(path, "retry", `{"decision":"retry","note":"n"}`).ProblemCode)
			env.Operator.SendPost(path, "corrected", `{"decision":"succeeded","note":"n","provider_id":"ch_1","call_reference":"`+p.GetCallReference()+`"}`)
			assert.EqualValues(t, 2000, env.WaitForStatus(p.ID, payment.Completed).CapturedAmount)
			assert.Len(t, env.ListEffects(), 1)
		})
	}
}
