package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
)

func TestRandomPlanDependsOnlyOnSeedAndIndex(t *testing.T) {
	signatures := map[string]bool{}
	for seed := range uint64(3) {
		for index := range 20 {
			plan := newTestProfile().GenerateRandomPlan(seed, index)
			assert.Equal(t, plan, newTestProfile().GenerateRandomPlan(seed, index))
			signatures[Plan{Steps: plan.Steps}.GoString()] = true
		}
	}
	assert.Len(t, signatures, 60, "adjacent seeds share no plans")
}

func TestRandomPlansAreValidAndUniform(t *testing.T) {
	profile := newTestProfile()
	t.Run("seeded", func(t *testing.T) {
		assertDistribution(t, profile, func(index int) Plan { return profile.GenerateRandomPlan(1, index) })
	})
	// Example is the only way to sample a rapid generator with a fixed seed.
	t.Run("rapid", func(t *testing.T) {
		assertDistribution(t, profile, func(index int) Plan { return profile.NewPlanGenerator().Example(index) })
	})
}

func assertDistribution(t *testing.T, profile *ServiceProfile, generatePlan func(index int) Plan) {
	const planCount = 1000
	var exclusiveCount, requestCount float64
	planCountByLength, faultCountByKind := map[int]float64{}, map[faults.Kind]int{}
	for index := range planCount {
		plan := generatePlan(index)
		requireRunnablePlan(t, profile, plan)
		if plan.NeedsExclusiveStack() {
			exclusiveCount++
		}
		sendStepCount := 0
		for _, step := range plan.Steps {
			requestCount += float64(len(step.ListOwnRequests()))
			sendStepCount += min(1, len(step.ListOwnRequests()))
		}
		planCountByLength[sendStepCount]++
		for _, f := range plan.ListFaults() {
			faultCountByKind[f.Kind]++
		}
	}
	assert.InDelta(t, 0.1, exclusiveCount/planCount, 0.03)
	assert.InDelta(t, 7.5, requestCount/planCount, 0.5, "six steps, a fifth of them races")
	for sendStepCount := 4; sendStepCount <= 8; sendStepCount++ {
		assert.InDelta(t, 0.2, planCountByLength[sendStepCount]/planCount, 0.05, "plans of %d steps", sendStepCount)
	}
	assert.Len(t, faultCountByKind, 15, "every fault except timeout, and pending, which this provider lacks: %v", faultCountByKind)
}

func TestOnlyAllowedFaultsAreUsed(t *testing.T) {
	profile := newTestProfile()
	profile.Families = []faults.Family{faults.OnClient}
	plans := profile.BuildNamedPlans()
	for index := range 100 {
		plans = append(plans, profile.GenerateRandomPlan(1, index))
	}
	for _, plan := range plans {
		for _, f := range plan.ListFaults() {
			assert.Equal(t, faults.OnClient, f.GetFamily(), plan.Name)
		}
	}
}
