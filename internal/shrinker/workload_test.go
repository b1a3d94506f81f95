package shrinker

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// shrinkOnePlan returns the result for plan on a service that fails the plans for which isFailing returns true.
func shrinkOnePlan(t *testing.T, s Shrinker, plan scenarios.Plan, isFailing func(scenarios.Plan) bool) *Result {
	s.ReplayPlan = func(_ context.Context, plan scenarios.Plan, _ ReplayOptions) (*history.History, []properties.Finding) {
		if isFailing(plan) {
			return &history.History{}, []properties.Finding{doubleChargeFinding}
		}
		return &history.History{}, nil
	}
	addFailure(s, plan, doubleChargeFinding)
	results, _ := s.ShrinkFailures(t.Context())
	require.Len(t, results, 1)
	return results[0]
}

func setAmount(plan scenarios.Plan, _ *history.History) scenarios.Plan {
	return plan.MapRequests(func(request *scenarios.Request) { request.Amount = 820 })
}

func TestShrinkerKeepsOnlyAnAmountThatTheFailureNeeds(t *testing.T) {
	s, plan := newShrinker(), newPlan(newStep(orderZPayment))
	s.PinAmounts = setAmount
	result := shrinkOnePlan(t, s, plan, func(candidate scenarios.Plan) bool { return candidate.Steps[0].Amount == 820 })
	assert.Equal(t, setAmount(plan, nil), result.MinimalPlan)
	assert.Equal(t, fullReplayCount, result.Replays.Failed)

	assert.Equal(t, plan, shrinkOnePlan(t, newShrinker(), setAmount(plan, nil), func(scenarios.Plan) bool { return true }).MinimalPlan)
}

func TestShrinkerReducesCopiesOnlyOnTemporaryStacks(t *testing.T) {
	burst := newPlan(scenarios.Step{Race: []scenarios.Request{orderZPayment}, CopyCount: 64})
	shrinkBurst := func(hasTemporaryStacks bool, poolSize int) scenarios.Plan {
		s := newShrinker()
		s.HasTemporaryStacks = hasTemporaryStacks
		// A plan without copies runs on a stack that an earlier plan has blocked.
		return shrinkOnePlan(t, s, burst, func(plan scenarios.Plan) bool { return plan.GetCopyCount() > poolSize || plan.GetCopyCount() == 0 }).MinimalPlan
	}
	assert.Equal(t, 16, shrinkBurst(true, 10).GetCopyCount())
	assert.Equal(t, newPlan(newStep(orderZPayment)), shrinkBurst(true, 0))
	assert.Equal(t, burst, shrinkBurst(false, 10))
}
