package infer

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

// AmountSection is the `amount` section of a target file.
type AmountSection struct {
	DecimalDigits int  `yaml:"decimal,omitempty"`
	IsQuoted      bool `yaml:"quoted,omitempty"`
}

var (
	decimalAmountPattern = regexp.MustCompile(`^\d{1,15}(?:\.\d{1,8})?$`)
	amountNames          = []string{"amount", "total", "totalamount", "sum", "price", "cents", "value"}
	lineItemWords        = []string{"breakdown", "items", "lines", "splits"}
	surchargeWords       = []string{"fee", "tax", "tipmoney", "tipamount", "discount", "shipping"}
)

// rankAmount returns a rank that is lower the more likely f is the amount, or -1 if f's name is not an amount name.
func rankAmount(f *Field) int {
	name := yamlfile.NormalizeName(f.Name)
	rank := slices.Index(amountNames, name)
	switch {
	case rank >= 0 && template.ContainsAnyWord(f.Path, "amount", "money"):
		rank = 0
	case rank < 0 && template.ContainsAnyWord(name, "amount", "cents", "total", "price"):
		rank = len(amountNames)
	case rank < 0:
		return -1
	}
	if template.ContainsAnyWord(f.Path, surchargeWords...) || template.ContainsAnyWord(f.Path, lineItemWords...) {
		rank += 1000
	}
	return rank + 10*f.Depth
}

// GetValue returns the value of f. It is the getValue of a request without variables.
func GetValue(f *Field) string { return f.Value }

// ListAmounts returns the unassigned fields that may be the amount, starting with the most likely.
func ListAmounts(fields []*Field, getValue func(*Field) string) []*Field {
	candidates := FilterFields(fields, func(f *Field) bool { return rankAmount(f) >= 0 && decimalAmountPattern.MatchString(getValue(f)) })
	slices.SortStableFunc(candidates, func(a, b *Field) int { return cmp.Compare(rankAmount(a), rankAmount(b)) })
	return candidates
}

// HasLineItem reports whether one of fields is a part of a list that may have to add up to the amount.
func HasLineItem(fields []*Field) bool {
	return slices.ContainsFunc(fields, func(f *Field) bool { return template.ContainsAnyWord(f.Path, lineItemWords...) })
}

// CountDecimalDigits returns the `amount.decimal` of an amount such as 19.9, or 0 for an integer, which is in minor units.
func CountDecimalDigits(amount string) int {
	if _, fraction, hasFraction := strings.Cut(amount, "."); hasFraction {
		return max(len(fraction), 2)
	}
	return 0
}
