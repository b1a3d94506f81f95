package target

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// maxDeclaredAmount bounds an amount in `expect`, in minor units.
const maxDeclaredAmount = 1e9

// uncheckedKeyword is the short form of a rule that accepts every amount.
const uncheckedKeyword = "any"

var (
	ratePattern    = regexp.MustCompile(`^\d{1,7}(\.\d{1,12})?$`)
	percentPattern = regexp.MustCompile(`^[-+]?\d{1,3}(\.\d{1,12})?$`)
)

// loadExpectation returns the expectation of spec. Each key that spec omits has its value from inheritedExpectation.
func (l *loader) loadExpectation(spec *expectSpec, inheritedExpectation Expectation) Expectation {
	expectation := inheritedExpectation
	if spec == nil {
		return expectation
	}
	if spec.Provider != nil {
		expectation.Provider = l.loadAmountRule(spec.Provider)
		expectation.Hold = expectation.Provider
	}
	if spec.Hold != nil {
		expectation.Hold = l.loadAmountRule(spec.Hold)
	}
	if spec.Lookup != nil {
		expectation.Lookup = l.loadAmountRule(spec.Lookup)
	}
	if spec.Balance != nil {
		expectation.BalanceSign = nil
		var steps []amountStepSpec
		for _, step := range spec.Balance {
			if index := slices.Index(balanceKeywords, step.Keyword.getChoice()); index >= 0 {
				expectation.BalanceSign = new(int64(index - 1))
			} else {
				steps = append(steps, step)
			}
		}
		expectation.Balance = l.loadAmountRule(steps)
	}
	for _, step := range slices.Concat(spec.Lookup, spec.Balance) {
		if step.Currency.isSet() {
			l.recordFieldError(step.Currency, "only `provider` and `hold` have a currency; declare the conversion with `rate`")
		}
	}
	if spec.RecordCount.isSet() {
		expectation.RecordCount = new(l.loadInteger(spec.RecordCount, 0, -1000, 1000))
	}
	return expectation
}

func (l *loader) loadAmountRule(specs []amountStepSpec) (rule history.AmountRule) {
	for _, spec := range specs {
		if spec.Keyword.isSet() {
			if rule.IsUnchecked = spec.Keyword.getChoice() == uncheckedKeyword; !rule.IsUnchecked {
				l.recordFieldError(spec.Keyword, "expected a mapping such as {percent: 2.9, fixed: 30}, or `any`; "+
					"`balance` also accepts credit, debit and unchanged; got %.40q", spec.Keyword.String())
			}
			continue
		}
		rule.Currency = cmp.Or(strings.ToUpper(l.loadPlainText(spec.Currency)), rule.Currency)
		if step := l.loadAmountStep(spec); step != (history.AmountStep{}) {
			rule.Steps = append(rule.Steps, step)
		}
	}
	return rule
}

func (l *loader) loadAmountStep(spec amountStepSpec) history.AmountStep {
	loadAmount := func(field intField, minimum int) int64 {
		return int64(l.loadInteger(field, 0, minimum, maxDeclaredAmount))
	}
	step := history.AmountStep{
		Constant: loadAmount(spec.Constant, 1),
		Rate:     l.loadDecimal(spec.Rate, ratePattern, "expected a positive decimal number with at most 7 digits before the point and 12 after it, such as 1.08"),
		Percent:  l.loadDecimal(spec.Percent, percentPattern, "expected a decimal number between -1000 and 1000, such as 2.9 or -1.5"),
		Fixed:    loadAmount(spec.Fixed, -maxDeclaredAmount), MinFee: loadAmount(spec.MinFee, 1), MaxFee: loadAmount(spec.MaxFee, 1),
		Rounding: spec.Rounding.getChoice(),
	}
	switch {
	case step.Rate != "" && strings.Trim(step.Rate, "0.") == "":
		l.recordFieldError(spec.Rate, "expected a rate above 0; declare a constant amount with `equals`")
	case (step.MinFee != 0 || step.MaxFee != 0) && step.Percent == "":
		l.recordFieldError(spec, "`min-fee` and `max-fee` require `percent`")
	case step.MaxFee != 0 && step.MaxFee < step.MinFee:
		l.recordFieldError(spec.MaxFee, "expected at least `min-fee`, %d, got %d", step.MinFee, step.MaxFee)
	}
	return step
}

// loadDecimal returns the text of a number, because a float64 can't represent a decimal rate exactly.
func (l *loader) loadDecimal(field numberField, pattern *regexp.Regexp, errorText string) string {
	return parseField(l, field.sourcePosition, "", func(text string) (string, error) {
		if !pattern.MatchString(text) {
			return "", errors.New(errorText)
		}
		return text, nil
	})
}
