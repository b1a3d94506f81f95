package money

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/bojanz/currency"

	"github.com/paytwice/paytwice/history"
)

// roundingModes maps the name of a mode to whether it rounds an inexact quotient away from zero.
// halfComparison is the sign of the fractional part minus one half.
// The rounding of package currency isn't used, because its "up" mode rounds a value below 0.1 to 0.
var roundingModes = map[string]func(halfComparison int, isQuotientOdd bool) bool{
	"half-up":   func(halfComparison int, _ bool) bool { return halfComparison >= 0 },
	"half-down": func(halfComparison int, _ bool) bool { return halfComparison > 0 },
	"half-even": func(halfComparison int, isQuotientOdd bool) bool {
		return halfComparison > 0 || halfComparison == 0 && isQuotientOdd
	},
	"up":   func(int, bool) bool { return true },
	"down": func(int, bool) bool { return false },
}

// ListRoundingModes returns the valid values of history.AmountStep.Rounding.
func ListRoundingModes() []string { return slices.Sorted(maps.Keys(roundingModes)) }

// ApplyRule returns the amount that rule expects for requestedAmount, which is 0 if it is unknown.
// isKnown is false if the rule is unchecked, or depends on an unknown amount.
func ApplyRule(rule history.AmountRule, requestedAmount int64) (amount int64, isKnown bool) {
	amount, isKnown = requestedAmount, requestedAmount != 0
	for _, step := range rule.Steps {
		amount, isKnown = cmp.Or(step.Constant, amount), isKnown || step.Constant != 0
		amount = multiplyAmount(amount, cmp.Or(step.Rate, "1"), step.Rounding)
		amount += computeFee(step, amount)
	}
	return amount, isKnown && !rule.IsUnchecked
}

func computeFee(step history.AmountStep, amount int64) int64 {
	fee := multiplyAmount(amount, cmp.Or(step.Percent, "0")+"e-2", step.Rounding) + step.Fixed
	absoluteFee := min(max(fee, -fee, step.MinFee), cmp.Or(step.MaxFee, math.MaxInt64))
	if fee < 0 || fee == 0 && strings.HasPrefix(step.Percent, "-") {
		return -absoluteFee
	}
	return absoluteFee
}

// multiplyAmount returns minorUnits × factor, rounded to an integer. The target loader has validated factor and rounding.
func multiplyAmount(minorUnits int64, factor, rounding string) int64 {
	product, _ := new(big.Rat).SetString(factor)
	product.Mul(product, big.NewRat(minorUnits, 1))
	quotient, remainder := new(big.Int).QuoRem(product.Num(), product.Denom(), new(big.Int))
	if !product.IsInt() && roundingModes[cmp.Or(rounding, "half-up")](remainder.Lsh(remainder, 1).CmpAbs(product.Denom()), quotient.Bit(0) == 1) {
		return quotient.Int64() + int64(product.Sign())
	}
	return quotient.Int64()
}

// AreCurrenciesCompatible reports whether actualCode is expectedCode or its ISO 4217 number, or either is unknown.
func AreCurrenciesCompatible(expectedCode, actualCode string) bool {
	numericCode, _ := currency.GetNumericCode(expectedCode)
	return expectedCode == "" || actualCode == "" || strings.EqualFold(expectedCode, actualCode) ||
		numericCode != "" && strings.TrimLeft(numericCode, "0") == strings.TrimLeft(actualCode, "0")
}
