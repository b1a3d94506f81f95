package shrinker

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	// fullReplayCount is the number of replays that measure a plan's failure rate.
	fullReplayCount = 10
	// initialReplayCount suffices to reject most plans that fail nondeterministically.
	initialReplayCount = 4
)

// failingRun is a history and one of its violating findings.
type failingRun struct {
	history *history.History
	finding properties.Finding
	// findings are all violating findings of history.
	findings   []properties.Finding
	occurrence defect.Occurrence
	acceptance acceptance
}

// counterexample is a plan, and the results of its replays.
type counterexample struct {
	plan scenarios.Plan
	// originalRun is the failure that a replay must repeat, and recordID its sequence number in the scheduler's queue.
	originalRun           failingRun
	recordID              int
	replayCount           int
	failedReplays         []failingRun
	hasTriedPinnedAmounts bool
}

// deriveCounterexample returns a counterexample that tests plan for the failure of c.
func (c *counterexample) deriveCounterexample(plan scenarios.Plan) *counterexample {
	return &counterexample{plan: plan, originalRun: c.originalRun, recordID: c.recordID}
}

func (c *counterexample) countPassedReplays() int { return c.replayCount - len(c.failedReplays) }

// isReliable reports whether no replay has passed.
func (c *counterexample) isReliable() bool { return c.countPassedReplays() == 0 }

// isNearlyReliable reports whether the plan has all of its replays, and at most one passed.
func (c *counterexample) isNearlyReliable() bool { return len(c.failedReplays) >= fullReplayCount-1 }

func (c *counterexample) getReplayCounts() verdict.ReplayCounts {
	return verdict.ReplayCounts{Failed: len(c.failedReplays), Of: c.replayCount}
}

// getSimplestRun returns the failed replay that is the easiest to read, or the original run if no replay has failed.
func (c *counterexample) getSimplestRun() failingRun {
	if len(c.failedReplays) == 0 {
		return c.originalRun
	}
	isSubstitute := func(run failingRun) bool { return run.occurrence.Symptom != c.originalRun.occurrence.Symptom }
	return slices.MinFunc(c.failedReplays, func(a, b failingRun) int {
		return cmp.Or(compareBools(isSubstitute(a), isSubstitute(b)),
			len(a.occurrence.Conditions)-len(b.occurrence.Conditions), len(a.history.Attempts)-len(b.history.Attempts))
	})
}

// selectBestCounterexamples returns the maxCounterexamples that are most likely to fail deterministically.
// The queue has the simplest scenarios first.
func selectBestCounterexamples(examples []*counterexample) []*counterexample {
	slices.SortStableFunc(examples, func(a, b *counterexample) int {
		return cmp.Or(a.countPassedReplays()-b.countPassedReplays(), compareBools(a.plan.IsNondeterministic(), b.plan.IsNondeterministic()), a.recordID-b.recordID)
	})
	return slices.Clone(examples[:min(len(examples), maxCounterexamples)])
}

// replayCounterexample replays the plan of example concurrently until it has totalCount replays.
func (s Shrinker) replayCounterexample(ctx context.Context, example *counterexample, totalCount int) {
	s.runReplays(ctx, example, max(0, totalCount-example.replayCount), ReplayOptions{})
}

func (s Shrinker) runReplays(ctx context.Context, example *counterexample, count int, options ReplayOptions) {
	options.Property = example.originalRun.finding.Property
	var mu sync.Mutex
	_, _ = concurrency.MapSlice(make([]struct{}, count), func(empty struct{}) (struct{}, error) {
		if h, findings := s.ReplayPlan(ctx, example.plan, options); h != nil {
			run, hasFailed := s.findRepeatedFailure(example, h, verdict.SelectViolatingFindings(h, findings))
			mu.Lock()
			defer mu.Unlock()
			if example.replayCount++; hasFailed {
				example.failedReplays = append(example.failedReplays, run)
			}
		}
		return empty, nil
	})
}

// findRepeatedFailure returns the finding of h with the original symptom. Timing can select another rule of the property,
// which then substitutes for it. A symptom that the original run also had may be another defect, and doesn't.
func (s Shrinker) findRepeatedFailure(example *counterexample, h *history.History, findings []properties.Finding) (result failingRun, ok bool) {
	original := example.originalRun.occurrence
	for _, f := range findings {
		if f.Property != original.Property || f.Operation != original.Operation {
			continue
		}
		switch run := s.Failures.classifyFinding(example.plan, h, f, findings, original.IsRandom); {
		case run.acceptance != example.originalRun.acceptance:
		case run.occurrence.Symptom == original.Symptom:
			return run, true
		case !ok && !slices.Contains(original.RelatedSymptoms, run.occurrence.Symptom):
			result, ok = run, true
		}
	}
	return result, ok
}

// selectCounterexample returns the first counterexample of groups that fails on every replay, or else that with the most failed replays.
func (s Shrinker) selectCounterexample(ctx context.Context, groups []*failureGroup) *counterexample {
	var examples []*counterexample
	for _, group := range groups {
		examples = append(examples, group.counterexamples...)
	}
	examples = selectBestCounterexamples(examples)
	for _, example := range examples {
		s.replayWhileReliable(ctx, example)
		if s.pinAmountsIfReliable(ctx, example); example.isReliable() {
			return example
		}
	}
	return selectMostFailing(examples)
}

// selectMostFailing returns the first of the examples with the most failed replays.
func selectMostFailing(examples []*counterexample) *counterexample {
	return slices.MaxFunc(examples, func(a, b *counterexample) int { return len(a.failedReplays) - len(b.failedReplays) })
}

// replayWhileReliable replays example fullReplayCount times, unless one of the first replays passes.
func (s Shrinker) replayWhileReliable(ctx context.Context, example *counterexample) {
	for _, replayCount := range []int{initialReplayCount, fullReplayCount} {
		if example.isReliable() {
			s.replayCounterexample(ctx, example, replayCount)
		}
	}
}

// pinAmountsIfReliable gives an unreliable example the amounts of its original run, if it then fails on every replay.
func (s Shrinker) pinAmountsIfReliable(ctx context.Context, example *counterexample) {
	if example.isReliable() || example.hasTriedPinnedAmounts || example.plan.GetCopyCount() > 0 {
		return
	}
	example.hasTriedPinnedAmounts = true
	pinnedExample := example.deriveCounterexample(s.PinAmounts(example.plan, example.originalRun.history))
	if haveSameSteps(pinnedExample.plan, example.plan) {
		return
	}
	if s.replayWhileReliable(ctx, pinnedExample); len(pinnedExample.failedReplays) == fullReplayCount {
		*example = *pinnedExample
	}
}
