package money

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

func TestApplyRule(t *testing.T) {
	type steps = []history.AmountStep
	for _, testCase := range []struct {
		steps                     steps
		requestedAmount, expected int64
	}{
		{nil, 2000, 2000},
		{steps{{Percent: "2.9", Fixed: 30}}, 2000, 2088},
		{steps{{Percent: "-1.5"}}, 2100, 2068},
		{steps{{Rate: "0.985"}}, 2100, 2069},
		{steps{{Percent: "-1.5", Rounding: "down"}}, 2100, 2069},
		{steps{{Percent: "2.9", Rounding: "half-even"}}, 2500, 2572},
		{steps{{Percent: "2.9", Rounding: "half-down"}}, 1500, 1543},
		{steps{{Rate: "1.0801", Rounding: "up"}}, 2000, 2161},
		{steps{{Percent: "0.01", Rounding: "up"}}, 20, 21},
		// In binary floating point, 100 × 8.2 is below 820.
		{steps{{Rate: "8.2", Rounding: "down"}}, 100, 820},
		{steps{{Rate: "1.08", Fixed: 30}}, 2000, 2190},
		{steps{{Fixed: 30}, {Rate: "1.08"}}, 2000, 2192},
		{steps{{Percent: "-1", MinFee: 50}}, 2000, 1950},
		{steps{{Percent: "-1", MinFee: 5}}, 20, 15},
		{steps{{Percent: "1", MinFee: 50, MaxFee: 500}}, 1e6, 1e6 + 500},
		{steps{{Constant: 999}}, 0, 999},
	} {
		amount, isKnown := ApplyRule(history.AmountRule{Steps: testCase.steps}, testCase.requestedAmount)
		assert.True(t, isKnown, "%+v", testCase)
		assert.Equal(t, testCase.expected, amount, "%+v", testCase)
	}
	_, isKnown := ApplyRule(history.AmountRule{Steps: steps{{Fixed: 30}}}, 0)
	assert.False(t, isKnown, "a fee on an unknown amount")
	_, isKnown = ApplyRule(history.AmountRule{IsUnchecked: true}, 2000)
	assert.False(t, isKnown, "an unchecked rule")
}
