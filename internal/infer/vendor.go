package infer

import (
	"regexp"
	"slices"
	"strings"
)

// Vendor describes how a payment provider appears in a browser's traffic.
type Vendor struct {
	// Preset is the name of its mock. It is also a part of the names of its SDK and of its environment variables.
	Preset  string
	domains []string
	// checkoutPattern matches the URL at which a customer pays. Its group is the id of the checkout.
	checkoutPattern string
	// TestTokens maps the prefix of a single-use token for a card to the mock's token for a valid card.
	TestTokens map[string]string
	// TestKeyPrefix is the prefix of a secret key for tests.
	TestKeyPrefix string
}

// Vendors lists the providers that have a preset.
var Vendors = []*Vendor{
	{
		Preset: "stripe", domains: []string{"stripe.com", "stripe.network"}, TestKeyPrefix: "sk_test_",
		checkoutPattern: `/(cs_(?:test|live)_[A-Za-z0-9]+|pi_[A-Za-z0-9]+)`, TestTokens: map[string]string{"pm_": "pm_card_visa", "tok_": "tok_visa"},
	},
	{Preset: "adyen", domains: []string{"adyen.com", "adyenpayments.com", "adyen.link"}, checkoutPattern: `/sessions/(CS[A-Za-z0-9]+)`},
	{Preset: "paypal", domains: []string{"paypal.com", "paypalobjects.com"}, checkoutPattern: `(?:[?&]token=|/orders?/)([A-Z0-9]{17})\b`},
}

// FindVendor returns the vendor that owns host, or nil.
func FindVendor(host string) *Vendor {
	for _, vendor := range Vendors {
		if slices.ContainsFunc(vendor.domains, func(domain string) bool { return strings.HasSuffix("."+strings.ToLower(host), "."+domain) }) {
			return vendor
		}
	}
	return nil
}

// FindCheckoutID returns the id of the checkout that a customer pays at requestURI, or "".
func (v *Vendor) FindCheckoutID(requestURI string) string {
	if groups := regexp.MustCompile(v.checkoutPattern).FindStringSubmatch(requestURI); groups != nil {
		return groups[1]
	}
	return ""
}
