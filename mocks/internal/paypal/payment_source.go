package paypal

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// declinedNamePrefix starts the cardholder names that PayPal's sandbox declines.
	declinedNamePrefix = "CCREJECT-"
	payerID            = "QYR5Z8XDVJNXQ"
	payerEmail         = "customer@example.com"
)

// What the payer's PayPal account supplies.
var (
	payerName     = jsontext.Value(`{"given_name":"Test","surname":"Customer"}`)
	payerAddress  = jsontext.Value(`{"country_code":"US"}`)
	payerShipping = jsontext.Value(`{"name":{"full_name":"Test Customer"},"address":` +
		`{"address_line_1":"1 Main St","admin_area_2":"San Jose","admin_area_1":"CA","postal_code":"95131","country_code":"US"}}`)
)

// paymentSource is a request's payment_source, by the name of the payment method, such as "card" or "paypal".
type paymentSource map[string]instrument

type instrument struct {
	Name               jsontext.Value    `json:"name"`
	Number             coercedString     `json:"number"`
	ID                 string            `json:"id"`
	VaultID            string            `json:"vault_id"`
	SingleUseToken     string            `json:"single_use_token"`
	BillingAgreementID string            `json:"billing_agreement_id"`
	Context            experienceContext `json:"experience_context"`
	Attributes         struct {
		Vault struct {
			StoreInVault string `json:"store_in_vault"`
		} `json:"vault"`
		Verification struct {
			Method string `json:"method"`
		} `json:"verification"`
	} `json:"attributes"`
}

type experienceContext struct {
	ReturnURL          string `json:"return_url"`
	ShippingPreference string `json:"shipping_preference"`
}

// fundingSource is what an order keeps of its payment source. It has no card number.
type fundingSource struct {
	// methodName is empty if the payer selects the method.
	methodName string
	lastDigits string
	// isChargeable means that the merchant can charge it without the payer's approval.
	isChargeable bool
	isDeclined   bool
	context      experienceContext
	// vault is nil unless a successful payment saves the source.
	vault *vaultBody
}

func (s paymentSource) parseFundingSource() (source fundingSource) {
	// A request has one payment method.
	for methodName, method := range s {
		source = fundingSource{
			methodName: methodName, lastDigits: string(method.Number[max(0, len(method.Number)-4):]), context: method.Context,
			isChargeable: cmp.Or(string(method.Number), method.ID, method.VaultID, method.SingleUseToken, method.BillingAgreementID) != "" &&
				method.Attributes.Verification.Method != "SCA_ALWAYS",
			isDeclined: strings.HasPrefix(string(method.Name), `"`+declinedNamePrefix),
		}
		if method.Attributes.Vault.StoreInVault != "" {
			source.vault = &vaultBody{ID: strings.ToLower(generateID()), Status: "VAULTED"}
			source.vault.Customer.ID = generateID()
		}
	}
	return source
}

func (s fundingSource) isCard() bool { return s.methodName == "card" }

type vaultBody struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	Customer struct {
		ID string `json:"id"`
	} `json:"customer"`
}

// accountBody describes a card, a PayPal account or the payer.
type accountBody struct {
	LastDigits string         `json:"last_digits,omitzero"`
	Brand      string         `json:"brand,omitzero"`
	Email      string         `json:"email_address,omitzero"`
	AccountID  string         `json:"account_id,omitzero"`
	PayerID    string         `json:"payer_id,omitzero"`
	Name       jsontext.Value `json:"name,omitzero"`
	Address    jsontext.Value `json:"address,omitzero"`
	Attributes struct {
		Vault *vaultBody `json:"vault"`
	} `json:"attributes,omitzero"`
}

// buildBodies returns the fields payment_source and payer of an order that has been approved.
func (s fundingSource) buildBodies(isPaid bool) (sources map[string]accountBody, payer *accountBody) {
	account, methodName := accountBody{}, s.methodName
	switch methodName {
	case "card":
		account = accountBody{LastDigits: cmp.Or(s.lastDigits, "1111"), Brand: "VISA"}
	case "", "paypal", "token":
		account, methodName = accountBody{Email: payerEmail, AccountID: payerID, Name: payerName, Address: payerAddress}, "paypal"
		payer = &accountBody{Email: payerEmail, PayerID: payerID, Name: payerName, Address: payerAddress}
	}
	if isPaid {
		account.Attributes.Vault = s.vault
	}
	return map[string]accountBody{methodName: account}, payer
}
