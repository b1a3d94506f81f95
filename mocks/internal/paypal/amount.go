package paypal

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/money"
)

// maxMinorUnits bounds an amount, so that no sum of amounts overflows.
const maxMinorUnits = 1_000_000_000_000

var (
	supportedCurrencies = strings.Fields("AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF ILS JPY MXN MYR NOK NZD PHP PLN SEK SGD THB TWD USD")
	// integerCurrencies take no decimal digits. The ledger still counts HUF and TWD in hundredths, as ISO 4217 does.
	integerCurrencies = []string{"HUF", "JPY", "TWD"}
	decimalPattern    = regexp.MustCompile(`^(-?)(\d*)(?:\.(\d+))?$`)
)

// amount is PayPal's money object.
type amount struct {
	Currency string        `json:"currency_code"`
	Value    coercedString `json:"value"`
}

func getAmountFormat(currency string) money.AmountFormat {
	if currency == "JPY" {
		return money.AmountFormat{}
	}
	return money.AmountFormat{DecimalDigits: 2}
}

func formatAmount(minorUnits int64, currency string) amount {
	value := getAmountFormat(currency).EncodeAmount(minorUnits).String()
	if slices.Contains(integerCurrencies, currency) {
		value = strings.TrimSuffix(value, ".00")
	}
	return amount{currency, coercedString(value)}
}

func (a *amount) getCurrency() string { return strings.ToUpper(a.Currency) }

// parseMinorUnits returns the amount, which may be zero. pointer is its location in the body. The receiver may be nil.
func (a *amount) parseMinorUnits(pointer string) (int64, *apiError) {
	switch {
	case a == nil:
		return 0, newMissingFieldError(pointer)
	case a.Currency == "":
		return 0, newMissingFieldError(pointer + "/currency_code")
	case a.Value == "":
		return 0, newMissingFieldError(pointer + "/value")
	}
	newValueError := func(issue, format string, args ...any) *apiError {
		return newFieldError(http.StatusUnprocessableEntity, issue, pointer+"/value", format, args...)
	}
	currency, match := a.getCurrency(), decimalPattern.FindStringSubmatch(string(a.Value))
	if match == nil || match[2]+match[3] == "" {
		return 0, newFieldError(http.StatusBadRequest, "INVALID_PARAMETER_SYNTAX", pointer+"/value", "Expected a decimal number, got %.40q.", a.Value)
	}
	sign, integerPart, fraction := match[1], match[2], match[3]
	minorUnits, err := getAmountFormat(currency).ParseAmount("0" + integerPart + "." + fraction + "0")
	switch {
	case !slices.Contains(supportedCurrencies, currency):
		return 0, newFieldError(http.StatusUnprocessableEntity, "CURRENCY_NOT_SUPPORTED", pointer+"/currency_code", "PayPal does not support the currency %.10q.", a.Currency)
	case fraction != "" && slices.Contains(integerCurrencies, currency):
		return 0, newValueError("DECIMALS_NOT_SUPPORTED", "An amount in %s has no decimal digits.", currency)
	case len(fraction) > 2:
		return 0, newValueError("DECIMAL_PRECISION", "An amount has at most two decimal digits, got %.40q.", a.Value)
	case err != nil || minorUnits > maxMinorUnits:
		return 0, newValueError("MAX_VALUE_EXCEEDED", "The amount exceeds %d minor units.", maxMinorUnits)
	case sign != "":
		return 0, newValueError("CANNOT_BE_ZERO_OR_NEGATIVE", "The amount is negative.")
	}
	return minorUnits, nil
}

// parsePositiveMinorUnits is parseMinorUnits for the amount of a payment.
func (a *amount) parsePositiveMinorUnits(pointer string) (int64, *apiError) {
	minorUnits, apiErr := a.parseMinorUnits(pointer)
	if apiErr == nil && minorUnits == 0 {
		apiErr = newFieldError(http.StatusUnprocessableEntity, "CANNOT_BE_ZERO_OR_NEGATIVE", pointer+"/value", "The amount is zero.")
	}
	return minorUnits, apiErr
}
