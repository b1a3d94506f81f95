package discovery

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/target"
)

// This file builds the errors for an undeclared difference, each with the line of the target file that would declare it.

// maxSuggestedDigits is the maximum number of decimal digits in a rate or percentage.
const maxSuggestedDigits = 12

// amountDifference is an observed amount and the amount of its request, which is 0 if it is unknown.
type amountDifference struct {
	requestedAmount, actualAmount int64
	// currency is the observed currency, if it isn't the request's.
	currency string
}

// newMismatchError returns an error that ends with declaration as the operation's `expect`.
func newMismatchError(spec *target.Operation, declaration, format string, arguments ...any) error {
	return fmt.Errorf("%s.\nIf that is intended, declare it in operations.%s:\n    expect: {%s}", fmt.Sprintf(format, arguments...), spec.Name, declaration)
}

func newAmountError(spec *target.Operation, key string, difference amountDifference, summary string) error {
	rule, hint := difference.suggestRule()
	return fmt.Errorf("%w%s", newMismatchError(spec, key+": "+rule, "%s", summary), hint)
}

// suggestRule returns a rule that derives the actual amount from the requested amount, and a comment with its alternatives.
func (d amountDifference) suggestRule() (rule, hint string) {
	var fields []string
	switch fee := d.actualAmount - d.requestedAmount; {
	case d.actualAmount == 0:
		return "any", "   # the amount is then not checked"
	case fee == 0, d.requestedAmount == 0 && d.currency != "":
	case d.requestedAmount == 0:
		fields = append(fields, fmt.Sprintf("equals: %d", d.actualAmount))
	case d.currency != "" || 2*max(fee, -fee) >= d.requestedAmount:
		rate := d.findDecimal(big.NewRat(d.actualAmount, d.requestedAmount), func(rate string) history.AmountStep { return history.AmountStep{Rate: rate} })
		fields = append(fields, "rate: "+rate)
	default:
		percent := d.findDecimal(big.NewRat(100*fee, d.requestedAmount), func(percent string) history.AmountStep { return history.AmountStep{Percent: percent} })
		fields, hint = append(fields, fmt.Sprintf("fixed: %d", fee)), fmt.Sprintf("   # or {percent: %s}, or a fee with both keys", percent)
	}
	if d.currency != "" {
		fields = append(fields, "currency: "+d.currency)
	}
	return "{" + strings.Join(fields, ", ") + "}", hint
}

// findDecimal returns the shortest rounding of exactValue whose step produces the actual amount.
func (d amountDifference) findDecimal(exactValue *big.Rat, buildStep func(decimal string) history.AmountStep) string {
	for digitCount := 0; ; digitCount++ {
		decimal := exactValue.FloatString(digitCount)
		amount, _ := money.ApplyRule(history.AmountRule{Steps: []history.AmountStep{buildStep(decimal)}}, d.requestedAmount)
		if amount == d.actualAmount || digitCount == maxSuggestedDigits {
			return decimal
		}
	}
}
