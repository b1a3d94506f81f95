package shrinker

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/defect"
)

// VerifyTriggers replaces the triggers of r with minimal ones that cover all of its failures, as a baseline needs.
// It omits the conditions of a failure that doesn't recur, because they may lack its real cause.
func (s Shrinker) VerifyTriggers(ctx context.Context, r *Result) {
	r.Defect.Triggers = r.Defect.Triggers[:1]
	groups := selectGroups(r.groups, func(g *failureGroup) bool { return slices.Contains(r.Defect.Symptoms, g.Symptom) })
	for {
		if groups = slices.DeleteFunc(groups, func(g *failureGroup) bool { return r.Defect.HasTrigger(g.Conditions) }); len(groups) == 0 {
			break
		}
		// The smallest conditions are first, because they cover most of the others.
		slices.SortStableFunc(groups, func(a, b *failureGroup) int {
			return slices.Compare([]int{len(a.Conditions), compareBools(a.IsRandom, false)}, []int{len(b.Conditions), compareBools(b.IsRandom, false)})
		})
		var batch []*failureGroup
		for _, g := range groups {
			isCovered := slices.ContainsFunc(batch, func(other *failureGroup) bool { return g.Conditions.IncludesTrigger(other.Conditions) })
			if !isCovered && len(batch) < max(1, s.GetParallelism()) {
				batch = append(batch, g)
			}
		}
		triggers, _ := concurrency.MapSlice(batch, func(g *failureGroup) ([]defect.Trigger, error) { return s.findTriggers(ctx, g), nil })
		for _, trigger := range slices.Concat(triggers...) {
			r.Defect.AddTrigger(trigger)
		}
		groups = slices.DeleteFunc(groups, func(g *failureGroup) bool { return slices.Contains(batch, g) })
	}
	// The order of the failures varies between checks.
	slices.SortFunc(r.Defect.Triggers[1:], slices.Compare)
	if slices.ContainsFunc(r.Defect.Triggers[1:], r.Defect.Triggers[0].IncludesTrigger) {
		r.Defect.Triggers = r.Defect.Triggers[1:]
	}
}

// findTriggers returns the conditions of the minimal plan of g, or nothing if g doesn't fail again. It adds the conditions
// of g unless they include those, since the minimizer may simplify a fault or a changed field.
func (s Shrinker) findTriggers(ctx context.Context, g *failureGroup) []defect.Trigger {
	failsAgain := func(example *counterexample) bool {
		for count := 1; count <= fullReplayCount && len(example.failedReplays) == 0; count++ {
			s.replayCounterexample(ctx, example, count)
		}
		return len(example.failedReplays) > 0
	}
	example := g.counterexamples[0]
	if !failsAgain(example) {
		return nil
	}
	if len(defect.NewDefect(g.Occurrence).Triggers[0]) > 1 {
		if minimalExample := s.minimizeCounterexample(ctx, example); failsAgain(minimalExample) {
			example = minimalExample
		}
	}
	return []defect.Trigger{example.getSimplestRun().occurrence.Conditions, g.Conditions}
}
