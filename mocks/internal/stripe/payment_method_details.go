package stripe

import "github.com/go-json-experiment/json/jsontext"

const partialAuthorizationParam = "payment_method_options[card][request_partial_authorization]"

// paymentMethodDetails is the part of a charge that describes its payment method, and reports the authorized amount.
type paymentMethodDetails struct {
	Type string       `json:"type"`
	Card *cardPayment `json:"card,omitzero"`
	// OtherType holds an empty object under the name of any other type.
	OtherType jsontext.Value `json:",inline"`
}

type cardPayment struct {
	cardDetails
	AmountAuthorized     *int64 `json:"amount_authorized"`
	AmountRequested      int64  `json:"amount_requested"`
	PartialAuthorization struct {
		Status string `json:"status"`
	} `json:"partial_authorization"`
}

var cardPaymentFields = buildFields(cardFields + ` authorization_code installments mandate network="visa" network_transaction_id three_d_secure`)

// allowsPartialAuthorization reports whether params, or else an earlier call on paymentIntent, has opted in. paymentIntent may be nil.
func allowsPartialAuthorization(params formParams, paymentIntent *intent) bool {
	if params.Has(partialAuthorizationParam) {
		return params.Get(partialAuthorizationParam) == "if_available"
	}
	return paymentIntent != nil && paymentIntent.allowsPartialAuthorization
}

func newPaymentMethodDetails(paymentIntent *intent, method *paymentMethod) paymentMethodDetails {
	if method.Card == nil {
		return paymentMethodDetails{Type: method.Type, OtherType: buildFields(method.Type + "={}")}
	}
	entry := paymentIntent.attempt
	details := paymentMethodDetails{Type: method.Type, Card: &cardPayment{cardDetails: *method.Card, AmountRequested: entry.RequestedAmount}}
	details.Card.ConstantFields = cardPaymentFields
	if entry.IsDone() {
		details.Card.AmountAuthorized = new(entry.Amount)
	}
	switch authorization := &details.Card.PartialAuthorization; {
	case !paymentIntent.allowsPartialAuthorization:
		authorization.Status = "not_requested"
	case !entry.IsDone():
		authorization.Status = "declined"
	case entry.Amount < entry.RequestedAmount:
		authorization.Status = "partially_authorized"
	default:
		authorization.Status = "fully_authorized"
	}
	return details
}
