package mocks_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks"
)

const (
	itemForm = "line_items[0][quantity]=2&line_items[0][price_data][currency]=eur&line_items[0][price_data][unit_amount]=1000" +
		"&line_items[0][price_data][product_data][name]=Tea&client_reference_id=order-12345678&success_url=https://shop.example/{CHECKOUT_SESSION_ID}"
	sessionForm      = "mode=payment&" + itemForm
	subscriptionForm = "mode=subscription&line_items[0][price_data][recurring][interval]=month&" + itemForm
	transferForm     = "amount=700&currency=eur&destination=acct_seller"
)

func (f stripeFixture) sendPost(path, form string, headers ...string) response {
	return f.sendRequest("stripe", "POST /v1/"+path, form, append(headers, stripeAuth)...)
}

func (f stripeFixture) sendGet(path string) response {
	return f.sendRequest("stripe", "GET /v1/"+path, "", stripeAuth)
}

func (f stripeFixture) createObject(path, form string, headers ...string) (id string) {
	f.t.Helper()
	r := f.sendPost(path, form, headers...)
	require.Equal(f.t, http.StatusOK, r.status, r.body)
	return r.getField("$.id")
}

func (f stripeFixture) requireAction(checkoutID string, action mocks.CustomerAction) mocks.CustomerResult {
	f.t.Helper()
	result, err := f.ActAsCustomer(checkoutID, action)
	require.NoError(f.t, err)
	return result
}

func TestCustomerActsOnASession(t *testing.T) {
	const paidEvents = "charge.succeeded payment_intent.succeeded checkout.session.completed"
	const delayedEvents = "charge.pending payment_intent.processing checkout.session.completed "
	for _, test := range []struct{ form, actions, events, paymentStatus, ledger string }{
		{"", "pay", paidEvents, "paid", "charge 2000 succeeded"},
		{"", "authenticate pay", "payment_intent.requires_action " + paidEvents, "paid", "charge 2000 succeeded"},
		{"", "decline expire", "charge.failed payment_intent.payment_failed payment_intent.canceled checkout.session.expired", "unpaid", "charge 2000 failed"},
		{"", "expire", "checkout.session.expired", "unpaid", ""},
		{"", "pay-later", delayedEvents + "charge.succeeded payment_intent.succeeded checkout.session.async_payment_succeeded", "paid", "charge 2000 succeeded"},
		{"", "pay-later-fail", delayedEvents + "charge.failed payment_intent.payment_failed checkout.session.async_payment_failed", "unpaid", "charge 2000 failed"},
		{"&payment_method_types[0]=card", "pay-later", paidEvents, "paid", "charge 2000 succeeded"},
		{"&payment_intent_data[capture_method]=manual", "pay", "charge.succeeded payment_intent.amount_capturable_updated checkout.session.completed", "unpaid", "hold 2000 succeeded"},
	} {
		t.Run(test.actions+test.form, func(t *testing.T) {
			f := newStripeFixture(t)
			changeSignal := f.WatchChanges()
			id := f.createObject("checkout/sessions", sessionForm+test.form)
			<-changeSignal
			for action := range strings.FieldsSeq(test.actions) {
				checkouts := f.ListOpenCheckouts()
				require.Len(t, checkouts, 1)
				assert.EqualValues(t, 2000, checkouts[0].Call.Amount)
				assert.Subset(t, checkouts[0].Call.Tokens, []string{id, "order-12345678"})
				result := f.requireAction(id, mocks.CustomerAction(action))
				assert.Equal(t, strings.HasPrefix(action, "pay"), result.ReturnURL == "https://shop.example/"+id)
			}
			expectedEvents := strings.Fields(test.events)
			assert.Equal(t, expectedEvents, f.receiveEventTypes(len(expectedEvents)))
			_, err := f.ActAsCustomer(id, mocks.CustomerPays)
			assert.ErrorIs(t, err, mocks.ErrCheckoutClosed)
			assert.Empty(t, f.ListOpenCheckouts())
			assert.Equal(t, test.paymentStatus, f.sendGet("checkout/sessions/"+id).getField("$.payment_status"))
			assert.Equal(t, test.ledger, strings.Join(f.summarizeLedger(), ", "))
			for _, effect := range f.ListEffectsSince(0) {
				assert.Subset(t, effect.Tokens, []string{id, "order-12345678"})
				assert.Len(t, f.ListDeliveries(effect.ID), len(expectedEvents))
			}
		})
	}
}

func TestCustomerPaysAnIntentAfterADecline(t *testing.T) {
	f := newStripeFixture(t)
	id := f.createObject("payment_intents", "amount=2000&currency=eur")
	declinedResult := f.requireAction(id, mocks.CustomerIsDeclined)
	assert.Empty(t, declinedResult.ReturnURL)
	assert.Contains(t, f.requireAction(id, mocks.CustomerPays).ReturnURL, "?payment_intent="+id)
	assert.Equal(t, []string{"charge 2000 failed", "charge 2000 succeeded"}, f.summarizeLedger())
	assert.Empty(t, f.ListOpenCheckouts())
}

func TestSetupSessionSavesACardAndMovesNoMoney(t *testing.T) {
	f := newStripeFixture(t)
	customerID := f.createObject("customers", "")
	id := f.createObject("checkout/sessions", "mode=setup&currency=eur&success_url=https://shop.example/saved&customer="+customerID)
	assert.Empty(t, f.ListOpenCheckouts()[0].Call.Kind)
	setupID := f.requireAction(id, mocks.CustomerPays).IntentID
	assert.Equal(t, []string{"setup_intent.succeeded", "checkout.session.completed"}, f.receiveEventTypes(2))
	savedMethodID := f.sendGet("customers/" + customerID + "/payment_methods").getField("$.data[0].id")
	require.NotEmpty(t, savedMethodID)
	assert.Equal(t, savedMethodID, f.sendGet("setup_intents/"+setupID).getField("$.payment_method"))
	assert.Zero(t, f.CountEffects())
}

func TestCustomerPaysTheFirstInvoiceOfAnIncompleteSubscription(t *testing.T) {
	f := newStripeFixture(t)
	priceID := f.createObject("prices", "currency=eur&unit_amount=500&recurring[interval]=month&product=prod_tea")
	form := "customer=" + f.createObject("customers", "") + "&items[0][price]=" + priceID
	assert.Equal(t, "resource_missing", f.sendPost("subscriptions", form).getField("$.error.code"), "the customer has no card")
	id := f.createObject("subscriptions", form+"&payment_behavior=default_incomplete", "Stripe-Version: 2024-04-10")
	result := f.requireAction(f.ListOpenCheckouts()[0].ID, mocks.CustomerPays)
	subscription := f.sendGet("subscriptions/" + id + "?expand[]=latest_invoice")
	assert.Equal(t, "active", subscription.getField("$.status"))
	assert.Equal(t, result.IntentID, subscription.getField("$.latest_invoice.payment_intent"), "this version has the field")
	assert.Equal(t, []string{"charge 500 succeeded"}, f.summarizeLedger())
}

func TestOnlyAForeignSessionEventCanBeRetrieved(t *testing.T) {
	f := newStripeFixture(t)
	id := f.createObject("checkout/sessions", sessionForm)
	effectID := f.requireAction(id, mocks.CustomerIsDeclined).EffectID
	for origin, expectedStatus := range map[history.EventOrigin]int{history.ForgedEvent: http.StatusNotFound, history.ForeignEvent: http.StatusOK} {
		body := f.BuildExtraDeliveries(effectID, origin)[2].Request.Body
		assert.Equal(t, "checkout.session.completed", getValueAtPath("$.type", body))
		assert.Equal(t, origin == history.ForgedEvent, strings.Contains(string(body), "order-12345678"))
		assert.Equal(t, expectedStatus, f.sendGet("events/"+getValueAtPath("$.id", body)).status)
	}
	assert.Equal(t, "open", f.sendGet("checkout/sessions/"+id).getField("$.status"))
}

func TestStandaloneCheckoutPagePaysOnce(t *testing.T) {
	f := newStripeFixture(t)
	session := f.sendPost("checkout/sessions", sessionForm)
	for _, expectedStatus := range []int{http.StatusSeeOther, http.StatusGone} {
		recorder := httptest.NewRecorder()
		f.NewMux().ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, session.getField("$.url"), nil))
		assert.Equal(t, expectedStatus, recorder.Code)
	}
	assert.Equal(t, []string{"charge 2000 succeeded"}, f.summarizeLedger())
}

func TestStripeRefusals(t *testing.T) {
	f := newStripeFixture(t)
	const offSessionForm = "amount=2000&currency=eur&confirm=true&off_session=true&payment_method="
	customerID := f.createObject("customers", "")
	methodID := f.createObject("payment_methods/pm_card_visa/attach", "customer="+customerID)
	for _, test := range []struct{ path, form, expectedError string }{
		{"payment_intents", "amount=49&currency=eur", "amount_too_small"},
		{"payment_intents", strings.TrimSuffix(confirmedIntentForm, returnURLForm), `"param":"return_url"`},
		{"payment_intents", offSessionForm + methodID, "belongs to the customer"},
		{"payment_methods/pm_card_visa_chargeDeclinedLostCard/attach", "customer=" + customerID, "lost_card"},
		{"checkout/sessions", strings.Replace(sessionForm, "=1000", "=24", 1), "amount_too_small"},
		{"checkout/sessions", "mode=subscription&" + itemForm, "recurring price"},
	} {
		assert.Contains(t, f.sendPost(test.path, test.form).body, test.expectedError)
	}
	assert.Zero(t, f.CountEffects())
	f.createObject("payment_intents", offSessionForm+methodID+"&customer="+customerID)
	f.createObject("payment_methods/"+methodID+"/detach", "")
	assert.Contains(t, f.sendPost("payment_intents", offSessionForm+methodID+"&customer="+customerID).body, "detached")
}

func TestStripeTransferAndReversals(t *testing.T) {
	f := newStripeFixture(t)
	assert.Equal(t, "balance_insufficient", f.sendPost("transfers", transferForm, formatOutcomeHeader("decline")).getField("$.error.code"))
	id := f.createObject("transfers", transferForm, formatKeyHeader("k"))
	assert.Equal(t, id, f.createObject("transfers", transferForm, formatKeyHeader("k")))
	f.createObject("transfers/"+id+"/reversals", "amount=200")
	assert.Equal(t, http.StatusBadRequest, f.sendPost("transfers/"+id+"/reversals", "amount=501").status)
	f.createObject("transfers/"+id+"/reversals", "")
	f.createObject("payment_intents", confirmedIntentForm+"&transfer_data[destination]=acct_seller")
	assert.Equal(t, []string{
		"transfer 700 failed", "transfer 700 succeeded", "transfer-reversal 200 succeeded", "transfer-reversal 500 succeeded", "charge 2000 succeeded",
	}, f.summarizeLedger())
	reversal := f.ListEffectsSince(2)[0]
	assert.Equal(t, []string{id, "acct_seller"}, []string{reversal.Parent, reversal.Recipient})
}

func TestStripePayoutOutcomes(t *testing.T) {
	for outcome, expected := range map[string]struct{ events, ledger string }{
		"":             {"payout.created payout.updated payout.paid", "payout 700 succeeded"},
		"pending-fail": {"payout.created payout.updated payout.failed", "payout 700 failed"},
		"late-failure": {"payout.created payout.updated payout.paid payout.updated payout.failed", "payout 700 failed"},
	} {
		f := newStripeFixture(t)
		id := f.createObject("payouts", "amount=700&currency=eur", formatOutcomeHeader(outcome), "Stripe-Account: acct_seller")
		assert.Equal(t, strings.Fields(expected.events), f.receiveEventTypes(len(strings.Fields(expected.events))))
		assert.Equal(t, []string{expected.ledger}, f.summarizeLedger())
		assert.Equal(t, "acct_seller", f.ListEffectsSince(0)[0].Recipient)
		assert.Equal(t, http.StatusBadRequest, f.sendPost("payouts/"+id+"/cancel", "").status)
	}
}

func TestStripeSubscriptionRenews(t *testing.T) {
	f := newStripeFixture(t)
	sessionID := f.createObject("checkout/sessions", subscriptionForm)
	f.requireAction(sessionID, mocks.CustomerPays)
	assert.Subset(t, f.receiveEventTypes(8), []string{"invoice.paid", "customer.subscription.created", "checkout.session.completed"})
	id := f.sendGet("checkout/sessions/" + sessionID).getField("$.subscription")
	renewal := f.sendRequest("stripe", "POST /paytwice/subscriptions/"+id+"/renew", "", stripeAuth, formatOutcomeHeader("decline"))
	assert.Equal(t, "past_due", renewal.getField("$.status"))
	assert.Contains(t, f.receiveEventTypes(6), "invoice.payment_failed")
	assert.Equal(t, "paid", f.sendPost("invoices/"+renewal.getField("$.latest_invoice")+"/pay", "").getField("$.status"))
	assert.Equal(t, "active", f.sendGet("subscriptions/"+id).getField("$.status"))
	assert.Equal(t, []string{"charge 2000 succeeded", "charge 2000 failed", "charge 2000 succeeded"}, f.summarizeLedger())
}

func TestDescribedPayoutHasARecipient(t *testing.T) {
	f := newBankFixture(t, `effects: {payout: {request: POST /payouts, outcomes: [late-failure]}, transfer: {request: POST /transfers, recipient: $.wallet}}, webhook: POST /hooks`)
	f.requireNewEntry("/payouts", `{"amount": 5, "beneficiary": {"iban": "DE1"}}`, formatOutcomeHeader("late-failure"))
	body := f.waitForWebhook(http.StatusOK).request.Body
	assert.Equal(t, []string{"DE1", "failed"}, []string{getValueAtPath("$.recipient", body), getValueAtPath("$.status", body)})
	f.requireNewEntry("/transfers", `{"amount": 5, "wallet": "w1", "to": "w2"}`)
	assert.Equal(t, "w1", getValueAtPath("$.data[1].recipient", []byte(f.sendGet("/statement").body)))
	f.assertPostRejected("invalid_amount", "/payouts", `{"to": "w1"}`)
}
