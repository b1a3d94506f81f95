package mocks_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks"
)

const outcomesProvider = `provider:
  deduplicates: Idempotency-Key
  effects:
    charge: {request: POST /charges, outcomes: [late-failure, dispute, partial-approval]}
    refund: {request: "POST /charges/${parent}/refunds"}
  ask: {request: "GET /calls/${id}"}
`

func hasLateOutcome(effect history.Effect) bool { return effect.LateOutcomeAt != 0 }

func TestDescribedLateOutcomes(t *testing.T) {
	for outcome, expected := range map[string]struct{ status, refundError string }{
		"late-failure": {"failed", "parent_failed"}, "dispute": {"disputed", "parent_disputed"},
	} {
		t.Run(outcome, func(t *testing.T) {
			f := newFixture(t, parseProviders(t, outcomesProvider+"  webhook: POST /events")...)
			sendCharge := func() response {
				return f.sendRequest("provider", "POST /charges", `{"amount": 2000}`, formatKeyHeader("k"), formatOutcomeHeader(outcome))
			}
			charge := sendCharge()
			assert.Equal(t, "succeeded", charge.getField("$.status"))
			assert.Equal(t, expected.status, getValueAtPath("$.status", f.waitForWebhook(http.StatusOK).request.Body))
			assert.Equal(t, history.ByWebhook, f.waitForEffect(charge.getEffectID(), hasLateOutcome).ReportedBy)
			assert.Equal(t, charge.body, sendCharge().body, "the replay doesn't change")
			assert.Equal(t, expected.status, f.sendRequest("provider", "GET /calls/"+charge.getEffectID(), "").getField("$.status"))
			assert.Equal(t, expected.refundError, f.sendRequest("provider", "POST /charges/"+charge.getEffectID()+"/refunds", "{}").getField("$.error.code"))
		})
	}
}

func TestHeldLateOutcomeAppliesOnceAndOnlyToAnUnrefundedCharge(t *testing.T) {
	set, err := mocks.New(mocks.Config{Providers: parseProviders(t, outcomesProvider), HoldsLateOutcomes: true})
	require.NoError(t, err)
	t.Cleanup(set.Close)
	sendRequest := func(requestLine string) (effectID string) {
		recorder := httptest.NewRecorder()
		set.GetHandler("provider").ServeHTTP(recorder, newRequest("", requestLine, `{"amount": 2000}`, formatOutcomeHeader("dispute")))
		return recorder.Header().Get(mocks.EffectHeader)
	}
	chargeID, refundedChargeID := sendRequest("POST /charges"), sendRequest("POST /charges")
	refundID := sendRequest("POST /charges/" + refundedChargeID + "/refunds")
	assert.False(t, set.ApplyLateOutcome(refundedChargeID))
	assert.False(t, set.ApplyLateOutcome(refundID), "the refund's route doesn't have this outcome")
	assert.True(t, set.ApplyLateOutcome(chargeID))
	assert.False(t, set.ApplyLateOutcome(chargeID))
	effect, _ := set.GetEffect(chargeID)
	assert.True(t, effect.IsDisputed())
	assert.Empty(t, effect.ReportedBy, "the provider has no webhook and no statement")
}

func TestDescribedPartialApproval(t *testing.T) {
	f := newFixture(t, parseProviders(t, outcomesProvider)...)
	charge := f.sendRequest("provider", "POST /charges", `{"amount": 2001}`, formatOutcomeHeader("partial-approval"))
	assert.Equal(t, "1400", charge.getField("$.amount"))
	assert.Equal(t, "1400", f.sendRequest("provider", "GET /calls/"+charge.getEffectID(), "").getField("$.amount"))
	effect, _ := f.GetEffect(charge.getEffectID())
	assert.Equal(t, []int64{2001, 1400}, []int64{effect.Amount, effect.ApprovedAmount})
	assert.Equal(t, "amount_too_large", f.sendRequest("provider", "POST /charges/"+effect.ID+"/refunds", `{"amount": 1401}`).getField("$.error.code"))
}

func TestStripeDispute(t *testing.T) {
	f := newStripeFixture(t)
	intent := f.createIntent(newIntentParams("pm_card_createDispute"))
	assert.Equal(t, []string{
		"charge.succeeded", "payment_intent.succeeded", "charge.dispute.created", "charge.dispute.funds_withdrawn", "charge.dispute.closed",
	}, f.receiveEventTypes(5))

	disputes := f.V1Disputes.List(f.ctx, &stripe.DisputeListParams{PaymentIntent: &intent.ID}).Data()
	require.Len(t, disputes, 1)
	dispute, err := f.V1Disputes.Retrieve(f.ctx, disputes[0].ID, nil)
	require.NoError(t, err)
	assert.Equal(t, stripe.DisputeStatusLost, dispute.Status)
	assert.EqualValues(t, 2000, dispute.Amount)
	charge, err := f.V1Charges.Retrieve(f.ctx, dispute.Charge.ID, nil)
	require.NoError(t, err)
	assert.True(t, charge.Disputed)

	_, err = f.V1Refunds.Create(f.ctx, &stripe.RefundCreateParams{PaymentIntent: &intent.ID})
	assert.Equal(t, stripe.ErrorCodeChargeDisputed, requireStripeError(t, err).Code)
}

func TestStripeApprovesAPartOnlyAfterOptIn(t *testing.T) {
	f := newStripeFixture(t)
	const optIn = "&payment_method_options[card][request_partial_authorization]=if_available&expand[]=latest_charge"
	createIntent := func(form string, outcome string) response {
		return f.sendRequest("stripe", "POST /v1/payment_intents", form, stripeAuth, formatOutcomeHeader(outcome))
	}
	assert.Equal(t, "2000", createIntent(confirmedIntentForm, "partial-approval").getField("$.amount_received"))
	assert.Equal(t, "insufficient_funds",
		createIntent("amount=2000&currency=eur&confirm=true&payment_method=pm_card_debit_partialAuthorization"+returnURLForm, "").getField("$.error.decline_code"))

	hold := createIntent(confirmedIntentForm+optIn+"&capture_method=manual", "partial-approval")
	for path, expected := range map[string]string{
		"$.amount": "1400", "$.amount_capturable": "1400",
		"$.latest_charge.payment_method_details.card.amount_requested":             "2000",
		"$.latest_charge.payment_method_details.card.partial_authorization.status": "partially_authorized",
	} {
		assert.Equal(t, expected, hold.getField(path), path)
	}
	capture := f.sendRequest("stripe", "POST /v1/payment_intents/"+hold.getField("$.id")+"/capture", "amount_to_capture=2000", stripeAuth)
	assert.Equal(t, "amount_too_large", capture.getField("$.error.code"))
}
