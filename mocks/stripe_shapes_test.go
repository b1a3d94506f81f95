package mocks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"

	"github.com/paytwice/paytwice/internal/testenv"
	"github.com/paytwice/paytwice/mocks"
)

var (
	interfacePattern   = regexp.MustCompile(`(?ms)^export interface \w+ \{$.*?^\}`)
	declarationPattern = regexp.MustCompile(`(?m)^    (\w+)(\??): (.*?)( \| null)?[;{]$`)
)

// listShapeErrors compares the top-level fields of body with the first interface in one of stripe-node's declaration files.
func listShapeErrors(t *testing.T, fileName, body string) (shapeErrors []string) {
	source, err := os.ReadFile(filepath.Join("testdata/stripe-node/node_modules/stripe/esm/resources", fileName+".d.ts"))
	require.NoError(t, err)
	var fields map[string]jsontext.Value
	require.NoError(t, json.Unmarshal([]byte(body), &fields))
	for _, match := range declarationPattern.FindAllStringSubmatch(interfacePattern.FindString(string(source)), -1) {
		name, isOptional, isNullable := match[1], match[2] != "", match[4] != ""
		if value, isPresent := fields[name]; !isPresent && !isOptional || isPresent && value.Kind() == 'n' && !isNullable {
			shapeErrors = append(shapeErrors, fmt.Sprintf("%s is missing or null", name))
		}
		delete(fields, name)
	}
	for name := range fields {
		shapeErrors = append(shapeErrors, fmt.Sprintf("%s is not declared", name))
	}
	return shapeErrors
}

func TestStripeObjectsHaveTheFieldsOfTheSDKTypes(t *testing.T) {
	testenv.RequireNodeModules(t, "testdata/stripe-node")
	f := newStripeFixture(t)
	sessionID := f.createObject("checkout/sessions", subscriptionForm)
	payment := f.requireAction(sessionID, mocks.CustomerPays)
	session, charge := f.sendGet("checkout/sessions/"+sessionID), f.sendGet("charges/"+payment.EffectID)
	transfer, price := f.sendPost("transfers", transferForm), f.sendPost("prices", "currency=eur&unit_amount=500&product_data[name]=Tea")
	for fileName, r := range map[string]response{
		"Checkout/Sessions": session, "Charges": charge, "Transfers": transfer, "Prices": price,
		"PaymentIntents":      f.sendGet("payment_intents/" + payment.IntentID),
		"Customers":           f.sendGet("customers/" + session.getField("$.customer")),
		"Invoices":            f.sendGet("invoices/" + session.getField("$.invoice")),
		"Subscriptions":       f.sendGet("subscriptions/" + session.getField("$.subscription")),
		"PaymentMethods":      f.sendGet("payment_methods/" + charge.getField("$.payment_method")),
		"BalanceTransactions": f.sendGet("balance_transactions/" + charge.getField("$.balance_transaction")),
		"Products":            f.sendGet("products/" + price.getField("$.product")),
		"SetupIntents":        f.sendPost("setup_intents", "confirm=true&payment_method=pm_card_visa"+returnURLForm),
		"Refunds":             f.sendPost("refunds", "charge="+payment.EffectID),
		"TransferReversals":   f.sendPost("transfers/"+transfer.getField("$.id")+"/reversals", ""),
		"Payouts":             f.sendPost("payouts", "amount=700&currency=eur"),
	} {
		assert.Empty(t, listShapeErrors(t, fileName, r.body), fileName)
	}
	assert.Subset(t, listShapeErrors(t, "Charges", `{"id": null, "colour": 1}`), []string{"id is missing or null", "amount is missing or null", "colour is not declared"})
}

func TestStripeGoDecodesExpandedObjects(t *testing.T) {
	f := newStripeFixture(t)
	sessionID := f.createObject("checkout/sessions", subscriptionForm)
	payment := f.requireAction(sessionID, mocks.CustomerPays)
	session, err := f.V1CheckoutSessions.Retrieve(f.ctx, sessionID, &stripe.CheckoutSessionRetrieveParams{
		Expand: stripe.StringSlice([]string{"line_items.data.price.product", "subscription.latest_invoice.payments", "customer"}),
	})
	require.NoError(t, err)
	assert.Equal(t, "Tea", session.LineItems.Data[0].Price.Product.Name)
	assert.Equal(t, session.CustomerDetails.Email, session.Customer.Email)
	assert.Equal(t, payment.IntentID, session.Subscription.LatestInvoice.Payments.Data[0].Payment.PaymentIntent.ID)

	f.createObject("refunds", "amount=300&charge="+payment.EffectID)
	intent, err := f.V1PaymentIntents.Retrieve(f.ctx, payment.IntentID, &stripe.PaymentIntentRetrieveParams{
		Expand: stripe.StringSlice([]string{"payment_method", "latest_charge.refunds", "latest_charge.balance_transaction"}),
	})
	require.NoError(t, err)
	assert.Equal(t, "4242", intent.PaymentMethod.Card.Last4)
	assert.Equal(t, []int64{300, 2000}, []int64{intent.LatestCharge.Refunds.Data[0].Amount, intent.LatestCharge.BalanceTransaction.Net})
}
