package mocks_test

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

const (
	stripeAuth          = "Authorization: Bearer sk_test_123"
	returnURLForm       = "&return_url=https://shop.example/return"
	confirmedIntentForm = "amount=2000&currency=eur&confirm=true&payment_method=pm_card_visa" + returnURLForm
)

func newStripeProvider(t *testing.T) mockspec.Provider {
	route, err := template.ParseRoute("POST /stripe")
	require.NoError(t, err)
	return mockspec.Provider{Name: "stripe", Preset: "stripe", Webhook: &mockspec.Webhook{Request: template.Request{Route: route}}}
}

type stripeFixture struct {
	*fixture
	*stripe.Client
	ctx context.Context
}

func newStripeFixture(t *testing.T) stripeFixture {
	f := newFixture(t, newStripeProvider(t))
	server := f.servers["stripe"]
	backends := stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: &server.URL, HTTPClient: server.Client(), MaxNetworkRetries: new(int64(0)),
		LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	})
	return stripeFixture{f, stripe.NewClient("sk_test_123", stripe.WithBackends(backends)), t.Context()}
}

func newIntentParams(card string) *stripe.PaymentIntentCreateParams {
	return &stripe.PaymentIntentCreateParams{
		Amount: new(int64(2000)), Currency: new("eur"), Confirm: new(true), PaymentMethod: &card,
		PaymentMethodTypes: []*string{new("card")}, Metadata: map[string]string{"order_id": "order-12345678"},
	}
}

func (f stripeFixture) createIntent(params *stripe.PaymentIntentCreateParams) *stripe.PaymentIntent {
	f.t.Helper()
	intent, err := f.V1PaymentIntents.Create(f.ctx, params)
	require.NoError(f.t, err)
	return intent
}

// receiveEventTypes acknowledges eventCount webhooks, verifies each with the SDK, and returns their types.
func (f stripeFixture) receiveEventTypes(eventCount int) (types []string) {
	f.t.Helper()
	for range eventCount {
		request := f.waitForWebhook(http.StatusOK).request
		event, err := webhook.ConstructEvent(request.Body, request.Header.Get("Stripe-Signature"), f.GetWebhookSecret("stripe"))
		require.NoError(f.t, err)
		types = append(types, string(event.Type))
	}
	return types
}

func requireStripeError(t *testing.T, err error) *stripe.Error {
	t.Helper()
	var stripeErr *stripe.Error
	require.ErrorAs(t, err, &stripeErr)
	return stripeErr
}

func TestStripeHoldCaptureRefund(t *testing.T) {
	f := newStripeFixture(t)
	params := newIntentParams("pm_card_visa")
	params.Confirm, params.CaptureMethod = nil, new("manual")
	intent := f.createIntent(params)
	assert.Equal(t, stripe.PaymentIntentStatusRequiresConfirmation, intent.Status)
	assert.Zero(t, f.CountEffects())

	intent, err := f.V1PaymentIntents.Confirm(f.ctx, intent.ID, nil)
	require.NoError(t, err)
	assert.EqualValues(t, 2000, intent.AmountCapturable)
	assert.Equal(t, []string{"charge.succeeded", "payment_intent.amount_capturable_updated"}, f.receiveEventTypes(2))

	refund := &stripe.RefundCreateParams{PaymentIntent: &intent.ID}
	_, err = f.V1Refunds.Create(f.ctx, refund)
	require.Error(t, err, "an uncaptured intent cannot be refunded")
	_, err = f.V1PaymentIntents.Capture(f.ctx, intent.ID, &stripe.PaymentIntentCaptureParams{AmountToCapture: new(int64(2001))})
	assert.Equal(t, stripe.ErrorCodeAmountTooLarge, requireStripeError(t, err).Code)

	capture := &stripe.PaymentIntentCaptureParams{AmountToCapture: new(int64(1500)), Expand: []*string{new("latest_charge")}}
	intent, err = f.V1PaymentIntents.Capture(f.ctx, intent.ID, capture)
	require.NoError(t, err)
	assert.Equal(t, stripe.PaymentIntentStatusSucceeded, intent.Status)
	assert.EqualValues(t, 1500, intent.LatestCharge.AmountCaptured)
	assert.Equal(t, []string{"charge.captured", "payment_intent.succeeded"}, f.receiveEventTypes(2))

	_, err = f.V1PaymentIntents.Capture(f.ctx, intent.ID, nil)
	assert.Equal(t, stripe.PaymentIntentStatusSucceeded, requireStripeError(t, err).PaymentIntent.Status)
	_, err = f.V1PaymentIntents.Cancel(f.ctx, intent.ID, nil)
	assert.Equal(t, stripe.ErrorCodePaymentIntentUnexpectedState, requireStripeError(t, err).Code)

	_, err = f.V1Refunds.Create(f.ctx, &stripe.RefundCreateParams{Charge: &intent.LatestCharge.ID, Amount: new(int64(400))})
	require.NoError(t, err)
	assert.Equal(t, []string{"refund.created", "charge.refunded"}, f.receiveEventTypes(2))
	_, err = f.V1Refunds.Create(f.ctx, &stripe.RefundCreateParams{PaymentIntent: &intent.ID, Amount: new(int64(1101))})
	require.Error(t, err)
	_, err = f.V1Refunds.Create(f.ctx, refund)
	require.NoError(t, err)
	_, err = f.V1Refunds.Create(f.ctx, refund)
	assert.Equal(t, stripe.ErrorCodeChargeAlreadyRefunded, requireStripeError(t, err).Code)

	assert.Equal(t, []string{"hold 2000 succeeded", "capture 1500 succeeded", "refund 400 succeeded", "refund 1100 succeeded"}, f.summarizeLedger())
	for i, effect := range f.ListEffectsSince(0) {
		assert.Equal(t, "order-12345678", effect.Reference)
		assert.Equal(t, "EUR", effect.Currency)
		assert.Subset(t, effect.Tokens, []string{intent.ID, "order-12345678"})
		assert.Equal(t, i > 0, effect.Parent == intent.LatestCharge.ID)
	}
}

func TestStripeIdempotencyKeyReplaysTheSavedResponse(t *testing.T) {
	f := newFixture(t, newStripeProvider(t))
	sendPost := func(path, body, key string, extraHeaders ...string) response {
		return f.sendRequest("stripe", "POST /v1/"+path, body, append(extraHeaders, stripeAuth, formatKeyHeader(key))...)
	}
	firstResponse := sendPost("payment_intents", confirmedIntentForm, "k1")
	replayResponse := sendPost("payment_intents", "currency=eur&amount=2000&confirm=true&payment_method=pm_card_visa"+returnURLForm, "k1", formatOutcomeHeader("decline"))
	assert.Equal(t, firstResponse.body, replayResponse.body)
	assert.Equal(t, "true", replayResponse.header.Get("Idempotent-Replayed"))
	assert.NotEmpty(t, firstResponse.getEffectID())
	assert.Empty(t, replayResponse.getEffectID())

	assert.Equal(t, "idempotency_error", sendPost("payment_intents", confirmedIntentForm+"&description=x", "k1").getField("$.error.type"))
	assert.Equal(t, "idempotency_error", sendPost("refunds", confirmedIntentForm, "k1").getField("$.error.type"))
	assert.Equal(t, 400, sendPost("payment_intents", confirmedIntentForm, strings.Repeat("k", 256)).status)
	assert.Equal(t, 401, f.sendRequest("stripe", "POST /v1/payment_intents", confirmedIntentForm).status)

	declinedResponse := sendPost("payment_intents", confirmedIntentForm, "k2", formatOutcomeHeader("decline"))
	assert.Equal(t, 402, declinedResponse.status)
	assert.Equal(t, declinedResponse.body, sendPost("payment_intents", confirmedIntentForm, "k2").body, "a decline is saved for its key")

	assert.Equal(t, "amount", sendPost("payment_intents", "amount=-1&currency=eur", "k3").getField("$.error.param"))
	assert.Equal(t, 200, sendPost("payment_intents", confirmedIntentForm, "k3").status, "a validation error is not saved")

	assert.Equal(t, []string{"charge 2000 succeeded", "charge 2000 failed", "charge 2000 succeeded"}, f.summarizeLedger())
}

func TestStripeDeclinedIntentAcceptsANewPaymentMethod(t *testing.T) {
	f := newStripeFixture(t)
	_, err := f.V1PaymentIntents.Create(f.ctx, newIntentParams("pm_card_visa_chargeDeclinedInsufficientFunds"))
	declineError := requireStripeError(t, err)
	assert.Equal(t, stripe.ErrorTypeCard, declineError.Type)
	assert.Equal(t, stripe.DeclineCodeInsufficientFunds, declineError.DeclineCode)
	assert.Equal(t, stripe.PaymentIntentStatusRequiresPaymentMethod, declineError.PaymentIntent.Status)
	assert.Equal(t, []string{"charge.failed", "payment_intent.payment_failed"}, f.receiveEventTypes(2))

	id := declineError.PaymentIntent.ID
	_, err = f.V1PaymentIntents.Confirm(f.ctx, id, nil)
	require.Error(t, err, "the declined card is detached from the intent")
	_, err = f.V1PaymentIntents.Update(f.ctx, id, &stripe.PaymentIntentUpdateParams{Amount: new(int64(1000))})
	require.NoError(t, err)
	intent, err := f.V1PaymentIntents.Confirm(f.ctx, id, &stripe.PaymentIntentConfirmParams{PaymentMethod: new("pm_card_visa")})
	require.NoError(t, err)
	assert.Nil(t, intent.LastPaymentError)

	_, err = f.V1PaymentIntents.Confirm(f.ctx, id, nil)
	assert.Equal(t, stripe.ErrorCodePaymentIntentUnexpectedState, requireStripeError(t, err).Code)
	_, err = f.V1PaymentIntents.Update(f.ctx, id, &stripe.PaymentIntentUpdateParams{Amount: new(int64(5))})
	require.Error(t, err)
	assert.Equal(t, []string{"charge 2000 failed", "charge 1000 succeeded"}, f.summarizeLedger())
}

func TestStripeChallenge(t *testing.T) {
	for _, tc := range []struct{ card, forcedOutcome, lastEventType, status, summary string }{
		{"pm_card_threeDSecure2Required", "", "payment_intent.succeeded", "succeeded", "charge 2000 succeeded"},
		{"pm_card_threeDSecureRequiredChargeDeclined", "", "payment_intent.payment_failed", "requires_payment_method", "charge 2000 failed"},
		{"pm_card_visa", "pending", "payment_intent.succeeded", "succeeded", "charge 2000 succeeded"},
		{"pm_card_visa", "pending-fail", "payment_intent.payment_failed", "requires_payment_method", "charge 2000 failed"},
	} {
		t.Run(tc.card+" "+tc.forcedOutcome, func(t *testing.T) {
			f := newStripeFixture(t)
			params := newIntentParams(tc.card)
			params.Headers = http.Header{mocks.OutcomeHeader: {tc.forcedOutcome}}
			intent := f.createIntent(params)
			assert.Equal(t, stripe.PaymentIntentStatusRequiresAction, intent.Status)
			assert.NotNil(t, intent.NextAction)

			events := f.receiveEventTypes(3)
			assert.Equal(t, []string{"payment_intent.requires_action", tc.lastEventType}, []string{events[0], events[2]})
			intent, err := f.V1PaymentIntents.Retrieve(f.ctx, intent.ID, nil)
			require.NoError(t, err)
			assert.EqualValues(t, tc.status, intent.Status)
			assert.Equal(t, []string{tc.summary}, f.summarizeLedger())
		})
	}
}

func TestStripeOffSessionPaymentStartsNoChallenge(t *testing.T) {
	f := newStripeFixture(t)
	params := newIntentParams("pm_card_authenticationRequired")
	params.OffSession = new(true)
	_, err := f.V1PaymentIntents.Create(f.ctx, params)
	assert.Equal(t, stripe.ErrorCodeAuthenticationRequired, requireStripeError(t, err).Code)

	params.PaymentMethod, params.Headers = new("pm_card_visa"), http.Header{mocks.OutcomeHeader: {"pending"}}
	assert.Equal(t, stripe.PaymentIntentStatusSucceeded, f.createIntent(params).Status)
}

func TestStripeManualConfirmationRequiresASecondConfirm(t *testing.T) {
	f := newStripeFixture(t)
	params := newIntentParams("pm_card_threeDSecure2Required")
	params.ConfirmationMethod = new("manual")
	intent := f.createIntent(params)
	f.waitForEffect(f.ListEffectsSince(0)[0].ID, isSettled)
	_, err := f.V1PaymentIntents.Confirm(f.ctx, intent.ID, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"charge 2000 failed", "charge 2000 succeeded"}, f.summarizeLedger())
}

func TestStripeCancel(t *testing.T) {
	f := newStripeFixture(t)
	params := newIntentParams("pm_card_visa")
	params.Confirm, params.CaptureMethod = nil, new("manual")
	_, err := f.V1PaymentIntents.Cancel(f.ctx, f.createIntent(params).ID, nil)
	require.NoError(t, err)
	assert.Equal(t, "order-12345678", f.waitForWebhook(http.StatusOK).effect.Reference)
	assert.Zero(t, f.CountEffects(), "an unconfirmed intent has no hold to release")

	params.Confirm = new(true)
	intent, err := f.V1PaymentIntents.Cancel(f.ctx, f.createIntent(params).ID, nil)
	require.NoError(t, err)
	assert.Equal(t, stripe.PaymentIntentStatusCanceled, intent.Status)
	assert.Contains(t, f.receiveEventTypes(3), "payment_intent.canceled")
	_, err = f.V1PaymentIntents.Capture(f.ctx, intent.ID, nil)
	require.Error(t, err)
	assert.Equal(t, []string{"hold 2000 succeeded", "void 2000 succeeded"}, f.summarizeLedger())
}

func TestStripeFailedRefundReleasesItsAmount(t *testing.T) {
	f := newStripeFixture(t)
	intent := f.createIntent(newIntentParams("pm_card_refundFail"))
	f.receiveEventTypes(2)
	refund, err := f.V1Refunds.Create(f.ctx, &stripe.RefundCreateParams{PaymentIntent: &intent.ID})
	require.NoError(t, err)
	assert.Equal(t, stripe.RefundStatusSucceeded, refund.Status)
	assert.Equal(t, []string{"refund.created", "charge.refunded", "refund.updated", "refund.failed", "charge.refund.updated"}, f.receiveEventTypes(5))

	refund, err = f.V1Refunds.Retrieve(f.ctx, refund.ID, nil)
	require.NoError(t, err)
	assert.Equal(t, stripe.RefundStatusFailed, refund.Status)
	charge, err := f.V1Charges.Retrieve(f.ctx, refund.Charge.ID, nil)
	require.NoError(t, err)
	assert.Zero(t, charge.AmountRefunded)
}

func TestStripeListsAndSearch(t *testing.T) {
	f := newStripeFixture(t)
	var ids []string
	for _, order := range []string{"a", "it's", "a", "c", "a"} {
		params := newIntentParams("pm_card_visa")
		params.Metadata["order_id"] = order
		ids = append(ids, f.createIntent(params).ID)
	}
	listIDs := func(params stripe.PaymentIntentListParams) (actualIDs []string) {
		params.Limit = new(int64(2))
		for intent, err := range f.V1PaymentIntents.List(f.ctx, &params).All(f.ctx) {
			require.NoError(t, err)
			actualIDs = append(actualIDs, intent.ID)
		}
		return actualIDs
	}
	assert.Equal(t, []string{ids[4], ids[3], ids[2], ids[1], ids[0]}, listIDs(stripe.PaymentIntentListParams{}))
	assert.Equal(t, ids[2:], listIDs(stripe.PaymentIntentListParams{ListParams: stripe.ListParams{EndingBefore: &ids[1]}}))
	assert.Len(t, listIDs(stripe.PaymentIntentListParams{CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: 1}}), 5)
	assert.Empty(t, listIDs(stripe.PaymentIntentListParams{CreatedRange: &stripe.RangeQueryParams{LesserThan: 1}}))

	searchIDs := func(query string) (actualIDs []string, err error) {
		params := &stripe.PaymentIntentSearchParams{SearchParams: stripe.SearchParams{Query: query, Limit: new(int64(2))}}
		for intent, err := range f.V1PaymentIntents.Search(f.ctx, params).All(f.ctx) {
			if err != nil {
				return nil, err
			}
			actualIDs = append(actualIDs, intent.ID)
		}
		return actualIDs, nil
	}
	for query, expected := range map[string][]string{
		`metadata['order_id']:'a'`:                       {ids[4], ids[2], ids[0]},
		`amount:2000 AND metadata["order_id"]:'it\'s'`:   {ids[1]},
		`metadata['order_id']:'a' AND status:'canceled'`: nil,
	} {
		actualIDs, err := searchIDs(query)
		require.NoError(t, err)
		assert.Equal(t, expected, actualIDs, query)
	}
	_, err := searchIDs(`status:'canceled' OR amount:2000`)
	assert.Equal(t, "query", requireStripeError(t, err).Param)

	for _, id := range ids[:2] {
		_, err := f.V1Refunds.Create(f.ctx, &stripe.RefundCreateParams{PaymentIntent: &id})
		require.NoError(t, err)
	}
	assert.Len(t, f.V1Refunds.List(f.ctx, &stripe.RefundListParams{}).Data(), 2)
	assert.Len(t, f.V1Refunds.List(f.ctx, &stripe.RefundListParams{PaymentIntent: &ids[0]}).Data(), 1)
}

func TestStripeParsedRequestIdentifiesItsOrder(t *testing.T) {
	f := newStripeFixture(t)
	params := newIntentParams("pm_card_visa")
	params.Confirm = nil
	intent := f.createIntent(params)
	parseRequest := func(requestLine, body string) mocks.ParsedRequest {
		parsedRequest, ok := f.ParseRequest("stripe", newRequest("", requestLine, body), []byte(body))
		require.True(t, ok)
		return parsedRequest
	}
	parsedRequest := parseRequest("POST /v1/payment_intents/"+intent.ID+"/confirm", "")
	assert.Equal(t, "POST /v1/payment_intents/{intent}/confirm", parsedRequest.Name)
	assert.Equal(t, history.Charge, parsedRequest.Call.Kind)
	assert.EqualValues(t, 2000, parsedRequest.Call.Amount)
	assert.Contains(t, parsedRequest.Call.Tokens, "order-12345678")
	assert.True(t, parsedRequest.CanDecline && parsedRequest.CanPend)
	assert.False(t, parseRequest("POST /v1/payment_intents", confirmedIntentForm+"&off_session=true").CanPend)
	assert.Empty(t, parseRequest("POST /v1/payment_intents", "amount=1&currency=eur").Call.Kind)
	assert.Zero(t, f.CountEffects())

	header, body := f.BuildErrorResponse("stripe", http.StatusServiceUnavailable)
	assert.Regexp(t, "^req_", header.Get("Request-Id"))
	assert.Equal(t, "api_error", getValueAtPath("$.error.type", body))
}

func TestStripeKeysAreScopedToAnAccount(t *testing.T) {
	f := newFixture(t, newStripeProvider(t))
	for _, testCase := range []struct {
		headers             []string
		expectedEffectCount int
	}{
		{[]string{stripeAuth}, 1},
		{[]string{"Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("sk_test_123:"))}, 1},
		{[]string{"Authorization: Bearer sk_test_456"}, 2},
		{[]string{stripeAuth, "Stripe-Account: acct_a"}, 3},
		{[]string{"Authorization: Bearer sk_test_456", "Stripe-Context: acct_platform/acct_a"}, 3},
		{[]string{stripeAuth, "Stripe-Account: acct_b"}, 4},
	} {
		f.sendRequest("stripe", "POST /v1/payment_intents", confirmedIntentForm, append(testCase.headers, "Idempotency-Key: k")...)
		assert.Len(t, f.summarizeLedger(), testCase.expectedEffectCount, testCase.headers)
	}
}
