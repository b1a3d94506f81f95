package stripe

import (
	"cmp"
	"slices"
	"strings"
)

// delayedTypeByCurrency holds a payment method of each currency whose result comes days later.
var delayedTypeByCurrency = map[string]string{
	"eur": "sepa_debit", "usd": "us_bank_account", "gbp": "bacs_debit", "aud": "au_becs_debit", "cad": "acss_debit",
	"brl": "boleto", "mxn": "oxxo", "jpy": "konbini",
}

// methodTypes holds the payment methods that an intent or a session accepts.
type methodTypes struct {
	PaymentMethodTypes []string `json:"payment_method_types"`
	// automaticMethods is nil unless the Dashboard's settings select the types. The mock assumes that those enable every type.
	automaticMethods *automaticMethods
}

type automaticMethods struct {
	AllowRedirects string `json:"allow_redirects"`
	Enabled        bool   `json:"enabled"`
}

// newCardOnlyTypes returns the types of a payment that Stripe itself starts.
func newCardOnlyTypes() methodTypes { return methodTypes{PaymentMethodTypes: []string{"card"}} }

// parseMethodTypes reads the parameters of a new intent or session. isAutomaticByDefault applies if they select no types.
func parseMethodTypes(params formParams, currency string, isAutomaticByDefault bool) (methodTypes, *apiError) {
	listedTypes, automaticParams := params.listStrings("payment_method_types"), params.getNested("automatic_payment_methods")
	if len(listedTypes) > 0 && automaticParams.parseBool("enabled") {
		return methodTypes{}, newParamError("automatic_payment_methods", "", "Only one of automatic_payment_methods and payment_method_types is allowed.")
	}
	if listedTypes = append(listedTypes, params.listStrings("allowed_payment_method_types")...); len(listedTypes) > 0 {
		return methodTypes{PaymentMethodTypes: listedTypes}, nil
	}
	types := newCardOnlyTypes()
	if automaticParams.parseBool("enabled") || isAutomaticByDefault && !automaticParams.Has("enabled") {
		types.automaticMethods = &automaticMethods{AllowRedirects: cmp.Or(automaticParams.Get("allow_redirects"), "always"), Enabled: true}
		if delayedType := delayedTypeByCurrency[currency]; delayedType != "" && !slices.Contains(params.listStrings("excluded_payment_method_types"), delayedType) {
			types.PaymentMethodTypes = append(types.PaymentMethodTypes, delayedType)
		}
	}
	return types, nil
}

// findDelayedType returns an accepted type whose result comes later, or "".
func (t methodTypes) findDelayedType(currency string) string {
	if delayedType := delayedTypeByCurrency[currency]; slices.Contains(t.PaymentMethodTypes, delayedType) {
		return delayedType
	}
	return ""
}

// validateConfirmation refuses a confirmation that could not send the customer back from a redirect.
func (t methodTypes) validateConfirmation(call *apiCall) *apiError {
	switch {
	case t.automaticMethods == nil || call.params.hasNested("payment_method_types"):
		return nil
	case call.params.parseBool("error_on_requires_action"):
		return newParamError("error_on_requires_action", "", "error_on_requires_action can't be used with automatic payment methods. Set payment_method_types.")
	case t.automaticMethods.AllowRedirects == "never" || call.isOffSession() || call.params.Get("return_url") != "":
		return nil
	case call.params.Has("confirmation_token"):
		return nil // the token may contain a return_url
	}
	return newParamError("return_url", "", "This intent accepts the payment methods that the Dashboard enables, some of which redirect the customer. "+
		"Pass a return_url, or set automatic_payment_methods[enabled] to true and automatic_payment_methods[allow_redirects] to never.")
}

func (c *apiCall) isOffSession() bool {
	return c.params.Has("off_session") && !strings.EqualFold(c.params.Get("off_session"), "false")
}

// isCustomerPresent reports whether the payment may require 3-D Secure.
func (c *apiCall) isCustomerPresent() bool {
	return !c.isOffSession() && !c.params.parseBool("error_on_requires_action")
}
