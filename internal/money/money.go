// Package money converts amounts between minor units and their decimal text, and recognises ISO 4217 currency codes.
package money

import (
	"cmp"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"github.com/bojanz/currency"

	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/template"
)

// defaultDecimalDigits applies to an unknown currency code.
const defaultDecimalDigits = 2

// IsCurrencyCode reports whether code is an ISO 4217 code, ignoring case.
func IsCurrencyCode(code string) bool {
	_, isKnown := currency.GetDigits(strings.ToUpper(code))
	return isKnown
}

// FormatAmount formats minorUnits for display, as in "20.00 EUR". If decimalDigits is zero, the currency determines it.
func FormatAmount(minorUnits int64, currencyCode string, decimalDigits int) string {
	currencyCode = strings.ToUpper(currencyCode)
	currencyDigits, isKnown := currency.GetDigits(currencyCode)
	if !isKnown {
		currencyDigits = defaultDecimalDigits
	}
	format := AmountFormat{DecimalDigits: cmp.Or(decimalDigits, int(currencyDigits))}
	return strings.TrimSpace(format.EncodeAmount(minorUnits).String() + " " + currencyCode)
}

// AmountFormat is the encoding of amounts in the messages of a service or provider.
type AmountFormat struct {
	// MinAmount and MaxAmount bound the amounts that are accepted, in minor units. Zero means no bound.
	MinAmount, MaxAmount int64
	// DecimalDigits is the number of digits after the decimal point; zero for minor units.
	DecimalDigits int
	// IsQuoted is true if the amount is encoded as a JSON string.
	IsQuoted bool
}

// GetLowestOrderAmount returns the lowest amount of which every part in a generated plan is at least MinAmount.
// The smallest part is 20%, reduced by another 10% if the request is changed.
func (f AmountFormat) GetLowestOrderAmount() int64 { return 6 * f.MinAmount }

// EncodeAmount encodes minorUnits as the value of a placeholder.
func (f AmountFormat) EncodeAmount(minorUnits int64) template.Value {
	text := new(big.Rat).SetFrac(big.NewInt(minorUnits), f.getScale()).FloatString(f.DecimalDigits)
	if f.IsQuoted {
		return template.NewString(text)
	}
	return template.NewNumber(text)
}

// getScale returns the number of minor units in the encoded amount 1.
func (f AmountFormat) getScale() *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(f.DecimalDigits)), nil)
}

var (
	decimalPattern = regexp.MustCompile(`^[-+]?\d{1,40}(\.\d{1,40})?([eE][-+]?\d{1,2})?$`)
	// roundingTolerance accepts the rounding error of binary floating point, as in 20.099999999999998.
	roundingTolerance = big.NewRat(1, 1_000_000)
)

// ParseAmount converts an encoded amount to minor units.
func (f AmountFormat) ParseAmount(text string) (minorUnits int64, err error) {
	text = strings.TrimSpace(text)
	if !decimalPattern.MatchString(text) {
		return 0, fmt.Errorf("amount: expected a decimal number, got %.40q", redact.ReplaceByFormat(text))
	}
	exactAmount, _ := new(big.Rat).SetString(text)
	exactAmount.Mul(exactAmount, new(big.Rat).SetInt(f.getScale()))
	if minorUnits, err = strconv.ParseInt(exactAmount.FloatString(0), 10, 64); err != nil {
		return 0, fmt.Errorf("amount: expected a 64-bit number of minor units, got %s", text)
	}
	if remainder := exactAmount.Sub(exactAmount, big.NewRat(minorUnits, 1)); remainder.Abs(remainder).Cmp(roundingTolerance) > 0 {
		return 0, fmt.Errorf("amount: expected at most %d decimal digits, got %s; set `amount: {decimal: N}`", f.DecimalDigits, text)
	}
	return minorUnits, nil
}
