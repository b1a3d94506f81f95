package scenarios

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
)

// requireNamedPlan returns the named plan of profile with the given name.
func requireNamedPlan(t *testing.T, profile *ServiceProfile, name string) Plan {
	t.Helper()
	plans := profile.BuildNamedPlans()
	i := slices.IndexFunc(plans, func(plan Plan) bool { return plan.Name == name })
	require.GreaterOrEqual(t, i, 0, name)
	requireRunnablePlan(t, profile, plans[i])
	return plans[i]
}

func newProfileWithAmounts() *ServiceProfile {
	profile := newTestProfile()
	profile.FindOperation("pay").AcceptsAmount, profile.FindOperation("refund").AcceptsAmount = true, true
	return profile
}

func TestEdgeAmountsAreWithinTheBounds(t *testing.T) {
	assert.Equal(t, []int64{50, 57, 2000, 2001, 2006, 2010, 123456}, AmountRange{}.listEdgeAmounts(groupedAmount))
	for _, bounds := range []AmountRange{
		{MinAmount: 820, MaxAmount: 9999, DecimalDigits: 2}, {MinAmount: 90_000}, {MinAmount: 5_000_000}, {MinAmount: 1, MaxAmount: 1000}, {MaxAmount: 1e15, DecimalDigits: 3},
	} {
		amounts := bounds.listEdgeAmounts(groupedAmount)
		require.Greater(t, len(amounts), 2, bounds)
		assert.Equal(t, max(bounds.MinAmount, minProviderAmount), amounts[0], bounds)
		if bounds.MaxAmount > 0 {
			assert.Equal(t, bounds.MaxAmount, amounts[len(amounts)-1], bounds)
		}
	}
}

func TestOnlyTheMockProvidersCustomerPaysALargeAmount(t *testing.T) {
	profile := newProfileWithAmounts()
	getMaxAmount := func() (maxAmount int64) {
		plan := requireNamedPlan(t, profile, "refund: edge amounts")
		require.True(t, plan.NeedsExclusiveStack())
		plan.MapRequests(func(request *Request) { maxAmount = max(maxAmount, request.Amount) })
		return maxAmount
	}
	assert.EqualValues(t, groupedAmount, getMaxAmount())
	profile.FindOperation("pay").Baseline.Effects = []history.EffectKind{history.Charge}
	assert.EqualValues(t, float32OverflowAmount, getMaxAmount())
	profile.FindOperation("pay").Baseline.BalanceSign = -1
	assert.EqualValues(t, groupedAmount, getMaxAmount())
}

func TestPinAmountsUsesTheAmountsOfTheRun(t *testing.T) {
	profile := newProfileWithAmounts()
	h := &history.History{Orders: []history.Order{{Name: "A"}}, Operations: []history.Operation{
		{Name: "pay", Amount: 3216}, {Name: "refund", Amount: 645}, {Name: "refund", Amount: 804},
	}}
	pinnedPlan := profile.PinAmounts(requireNamedPlan(t, profile, "refund: two partial amounts"), h)
	requireRunnablePlan(t, profile, pinnedPlan)
	var amounts []int64
	pinnedPlan.MapRequests(func(request *Request) { amounts = append(amounts, request.Amount) })
	assert.Equal(t, []int64{3216, 645, 804}, amounts)

	plan := requireNamedPlan(t, newTestProfile(), "pay: retry")
	assert.Equal(t, plan, newTestProfile().PinAmounts(plan, h), "the service chooses the amount")
}

func TestMisplacedAmountOrCopiesIsAnError(t *testing.T) {
	for step, expected := range map[string]string{
		"{send: refund, order: A, key: k1, amount: 820, percent: 30}": "either `amount` or `percent`",
		"{send: pay, order: A, key: k1, amount: 8.20}":                "steps.amount: expected an integer",
		"{send: pay, order: A, key: k1, amount: 820, copies: 2}":      "can't have `amount`",
		"{wait: A, copies: 2}":                                        "`copies` applies only to",
		"{race: [{send: pay, order: A, key: k1}], copies: 257}":       "at most 256 requests",
	} {
		_, err := ParsePlan("plan", []byte("steps: ["+step+"]"))
		assert.ErrorContains(t, err, expected)
	}
	_, err := newTestProfile().ResolvePlan(newPlan("", newSendStep(Request{Send: "pay", Order: "A", Key: "k1", Amount: 820})))
	assert.ErrorContains(t, err, "`amount` applies only to")
}
