package target_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/targettest"
)

func TestAnOperationOverridesTheDefaultExpectationByKey(t *testing.T) {
	loadedTarget, err := target.ParseContent("test", ".", []byte(targettest.AddRequiredSections(`
expect: {provider: {rate: 1.10, currency: usd}, records: 2}
operations:
  pay:
    request: POST /payments
    expect: {hold: any, balance: [credit, {percent: -1.5, rounding: up}]}
`)))
	require.NoError(t, err)
	assert.Equal(t, target.Expectation{
		Expectation: history.Expectation{
			Provider: history.AmountRule{Steps: []history.AmountStep{{Rate: "1.10"}}, Currency: "USD"},
			Hold:     history.AmountRule{IsUnchecked: true},
			Balance:  history.AmountRule{Steps: []history.AmountStep{{Percent: "-1.5", Rounding: "up"}}},
		},
		BalanceSign: new(int64(1)), RecordCount: new(2),
	}, loadedTarget.Operations[0].Expectation)
}

func TestInvalidExpectationsAreRejected(t *testing.T) {
	for expectation, expectedError := range map[string]string{
		"provider: credit":                               "expected a mapping such as",
		"provider: {rate: 0.0}":                          "expected a rate above 0",
		"provider: {rate: -1}":                           "expect.provider.rate: expected a positive decimal number",
		"provider: {percent: 2.9%}":                      "expect.provider.percent: expected a decimal number",
		"provider: {fixed: 0.30}":                        "expect.provider.fixed",
		"provider: {rounding: nearest}":                  "nearest",
		"provider: {min-fee: 50}":                        "require `percent`",
		"provider: {percent: 1, min-fee: 5, max-fee: 4}": "expected at least `min-fee`, 5, got 4",
		"balance: {currency: USD}":                       "only `provider` and `hold` have a currency",
	} {
		_, err := target.ParseContent("test", ".", []byte(targettest.AddRequiredSections("expect: {"+expectation+"}\n")))
		assert.ErrorContains(t, err, expectedError, expectation)
	}
}
