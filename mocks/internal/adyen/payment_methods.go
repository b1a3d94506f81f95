package adyen

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	cardType        = "scheme"
	directDebitType = "sepadirectdebit"
)

var (
	// immediateTypes need no action of the shopper, and have their result in the response.
	immediateTypes = []string{"", cardType, "card", "networkToken", "applepay", "googlepay", "paywithgoogle", "samsungpay", "giftcard"}
	// delayedTypes need no action of the shopper, and have their result in a notification. Any other type redirects.
	delayedTypes = []string{directDebitType, "ach", "directdebit_GB"}
)

// paymentMethod is the payment method of a response.
type paymentMethod struct {
	Brand string `json:"brand,omitzero"`
	Type  string `json:"type"`
}

var defaultCard = paymentMethod{Brand: "visa", Type: cardType}

func (b *requestBody) getPaymentMethod() paymentMethod {
	if b.PaymentMethod == nil {
		return defaultCard
	}
	if cmp.Or(b.PaymentMethod.Type, cardType) == cardType {
		return paymentMethod{cmp.Or(b.PaymentMethod.Brand, defaultCard.Brand), cardType}
	}
	return paymentMethod{Type: b.PaymentMethod.Type}
}

// needsRedirect reports whether the shopper must act before the payment is attempted.
func (b *requestBody) needsRedirect() bool {
	method := b.PaymentMethod
	if method == nil || method.StoredPaymentMethodID != "" || method.RecurringDetailReference != "" || slices.Contains(delayedTypes, method.Type) {
		return false
	}
	return !slices.Contains(immediateTypes, method.Type) || b.AuthenticationData.AttemptAuthentication == "always"
}

// refusal is the reason for which a payment is refused.
type refusal struct{ code, reason string }

var defaultRefusal = refusal{"2", "Refused"}

// refusalsByHolderName holds the test values of paymentMethod.holderName. Each code is also a value of RequestedTestAcquirerResponseCode.
var refusalsByHolderName = map[string]refusal{
	"DECLINED": defaultRefusal, "BLOCK_CARD": {"5", "Blocked Card"}, "CARD_EXPIRED": {"6", "Expired Card"},
	"INVALID_CARD_NUMBER": {"8", "Invalid Card Number"}, "NOT_ENOUGH_BALANCE": {"12", "Not enough balance"}, "CVC_DECLINED": {"24", "CVC Declined"},
}

// findTestRefusal returns the refusal that the request's test values select, or defaultRefusal and false.
func (b *requestBody) findTestRefusal() (refusal, bool) {
	for holderName, testRefusal := range refusalsByHolderName {
		if b.PaymentMethod != nil && b.PaymentMethod.HolderName == holderName || string(b.AdditionalData.RequestedTestAcquirerResponseCode) == testRefusal.code {
			return testRefusal, true
		}
	}
	return defaultRefusal, false
}

func listPaymentMethods(call *apiCall) (provider.Response, *serviceError) {
	type availableMethod struct {
		Brands []string `json:"brands,omitzero"`
		Name   string   `json:"name"`
		Type   string   `json:"type"`
	}
	return provider.NewJSONResponse(http.StatusOK, map[string][]availableMethod{"paymentMethods": {
		{[]string{"visa", "mc", "amex"}, "Cards", cardType}, {nil, "iDEAL", "ideal"}, {nil, "SEPA Direct Debit", directDebitType},
	}}), call.body.validateCommonFields()
}
