// Package shrinker reduces the failing plans of a check to one minimal, reliable plan for each defect.
package shrinker

import (
	"cmp"
	"context"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// Shrinker replays and minimizes the plans in Failures, which must not be modified concurrently.
type Shrinker struct {
	Failures   *Collector
	ReplayPlan ReplayFunc
	// GetParallelism returns the number of candidate plans to replay concurrently.
	GetParallelism func() int
	// PinAmounts returns plan with the amounts of its run h.
	PinAmounts func(plan scenarios.Plan, h *history.History) scenarios.Plan
	// IsPoll reports whether the idle service sends the named statement.
	IsPoll func(name string) bool
	// HasTemporaryStacks means that each replay of a plan with copies has a new stack. Otherwise the backlog of the first run
	// would fail every candidate, so such a plan is neither minimized nor replayed without its faults.
	HasTemporaryStacks bool
}

// ReplayFunc runs plan once. It returns a nil history if the plan can't run, for example after the request limit or a signal;
// the violation is then reported with the replays so far. It is called from several goroutines.
type ReplayFunc func(ctx context.Context, plan scenarios.Plan, options ReplayOptions) (*history.History, []properties.Finding)

// ReplayOptions configure one replay.
type ReplayOptions struct {
	// Property is the property that the replay tests.
	Property string
	// HasFullTimeouts gives a finding its whole settle timeout although its symptom is confirmed.
	HasFullTimeouts bool
}

// Result is a violation and its minimal plan.
type Result struct {
	verdict.Violation
	MinimalPlan scenarios.Plan

	// run is the failing run that the violation shows.
	run failingRun
	// isReliable means that at most one replay passed.
	isReliable bool
	// groups are the failures that the defect explains.
	groups []*failureGroup
}

// ListUnreproducedRecords returns the ids of the runs behind r if only timeouts show it and every replay passed, as on an overloaded machine.
func (r *Result) ListUnreproducedRecords() (ids []int) {
	if r.Replays.Of < fullReplayCount || r.Replays.Failed > 0 || r.run.acceptance.reason != "" {
		return nil
	}
	for _, g := range r.groups {
		if g.firstFinding.Firmness != properties.Unfinished {
			return nil
		}
		ids = append(ids, g.recordIDs...)
	}
	return ids
}

// HasReliableFailure reports whether some violation that isn't accepted has a plan that fails on every replay.
func (s Shrinker) HasReliableFailure(ctx context.Context) bool {
	groups := slices.DeleteFunc(s.Failures.listGroups(), func(g *failureGroup) bool { return g.acceptance.reason != "" })
	for len(groups) > 0 {
		if s.selectCounterexample(ctx, selectGroups(groups, groups[0].hasSameSymptom)).isReliable() {
			return true
		}
		groups = slices.DeleteFunc(groups, groups[0].hasSameSymptom)
	}
	return false
}

// ShrinkFailures returns one result for each defect, and the findings that no result shows. The results that fail the check
// come first, and among them the reliable ones. Every symptom in Failures is in one of the two lists, even if ctx is done.
//
// Each round shrinks one failure of several symptoms, and attributes to the new defects all failures that they explain.
func (s Shrinker) ShrinkFailures(ctx context.Context) ([]*Result, []verdict.WithdrawnFinding) {
	var results []*Result
	for groups := s.Failures.listGroups(); len(groups) > 0; {
		newResults, _ := concurrency.MapSlice(selectIndependentSymptoms(groups), func(symptomGroups []*failureGroup) (*Result, error) {
			return s.shrinkSymptom(ctx, symptomGroups, results), nil
		})
		slices.SortStableFunc(newResults, func(a, b *Result) int { return compareBools(!a.isReliable, !b.isReliable) })
		for _, result := range newResults {
			groups = slices.DeleteFunc(groups, func(g *failureGroup) bool { return slices.Contains(result.groups, g) })
			s.Failures.acceptIfKnown(result)
			results = addResult(results, result)
		}
		groups = attributeGroups(results, groups)
	}
	for _, result := range results {
		result.completeViolation(results)
	}
	slices.SortStableFunc(results, func(a, b *Result) int {
		return cmp.Or(compareBools(a.Accepted != "", b.Accepted != ""), compareBools(!a.isReliable, !b.isReliable), verdict.CompareViolations(a.Violation, b.Violation))
	})
	return results, listWithdrawnFindings(results)
}

// shrinkSymptom returns the result for one counterexample of groups, which have one symptom, with the groups that it settles.
func (s Shrinker) shrinkSymptom(ctx context.Context, groups []*failureGroup, earlierResults []*Result) *Result {
	// hasOtherTrigger reports whether o would be attributed to another defect if its random plan were minimal.
	hasOtherTrigger := func(o defect.Occurrence) bool {
		o.IsMinimal = true
		earlierResult, _ := findExplanation(earlierResults, o, groups[0].acceptance)
		isKnown := groups[0].acceptance.reason == "" && slices.ContainsFunc(s.Failures.KnownDefects, func(known KnownDefect) bool { return known.IsKnown(o) })
		return o.IsRandom && (earlierResult != nil || isKnown)
	}
	var result *Result
	example := s.selectCounterexample(ctx, groups)
	if !example.isReliable() && hasOtherTrigger(example.getSimplestRun().occurrence) {
		// Minimizing a flaky plan takes minutes, and can't show that it doesn't need the trigger.
		result = newResult(example, example, true)
	} else {
		result = s.reduceCounterexample(ctx, example)
	}
	isConsequence := result.run.occurrence.IsMinimal && hasOtherTrigger(result.run.occurrence)
	result.groups = selectGroups(groups, func(g *failureGroup) bool {
		if slices.Contains(g.counterexamples, example) {
			return true
		} else if isConsequence {
			return hasOtherTrigger(g.Occurrence)
		}
		// If no example is reliable, another round wouldn't find one in the groups that have been replayed.
		return !example.isReliable() && slices.ContainsFunc(g.counterexamples, func(other *counterexample) bool { return other.replayCount > 0 })
	})
	return result
}

func selectGroups(groups []*failureGroup, isSelected func(*failureGroup) bool) []*failureGroup {
	return slices.DeleteFunc(slices.Clone(groups), func(g *failureGroup) bool { return !isSelected(g) })
}

// selectIndependentSymptoms returns the groups of each symptom that can be shrunk now, because the defect of no earlier symptom
// is likely to explain it. Random plans wait for the staged plans, whose defects explain most of them.
func selectIndependentSymptoms(groups []*failureGroup) (groupsBySymptom [][]*failureGroup) {
	var earlierGroups []*failureGroup
	for _, group := range groups {
		if group.IsRandom != groups[0].IsRandom {
			break
		}
		isDependent := slices.ContainsFunc(earlierGroups, func(other *failureGroup) bool {
			isRelated := group.Property == other.Property || slices.Contains(other.RelatedSymptoms, group.Symptom) ||
				defect.NewDefect(other.Occurrence).GetRelation(group.Occurrence) != defect.Unrelated
			return group.acceptance == other.acceptance && (group.acceptance.knownDefect != nil || isRelated)
		})
		if !isDependent {
			groupsBySymptom = append(groupsBySymptom, selectGroups(groups, group.hasSameSymptom))
		}
		earlierGroups = append(earlierGroups, group)
	}
	return groupsBySymptom
}
