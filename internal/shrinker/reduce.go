package shrinker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// minimizeTimeout bounds the minimization of one plan against a slow service.
const minimizeTimeout = 2 * time.Minute

// reduceCounterexample returns the violation of the smallest portable plan that has the failure of example.
func (s Shrinker) reduceCounterexample(ctx context.Context, example *counterexample) *Result {
	startExample := example
	if !example.isReliable() {
		// The original run may have had a longer pause than its replays.
		startExample = s.selectPortableVariant(ctx, example)
	}
	finalExample := s.selectPortableVariant(ctx, s.minimizeCounterexample(ctx, startExample))
	// A smaller plan that is flaky is less useful than a larger, reliable plan.
	if finalExample != startExample && (len(finalExample.failedReplays) == 0 || !finalExample.isNearlyReliable() && startExample.isReliable()) {
		finalExample = s.selectPortableVariant(ctx, startExample)
	}
	controlCounts, isTransient := s.verifyCounterexample(ctx, finalExample)
	if isTransient && finalExample != example {
		finalExample = s.selectPortableVariant(ctx, startExample)
		controlCounts, isTransient = s.verifyCounterexample(ctx, finalExample)
	}
	// A plan that wasn't replayed has arbitrary conditions.
	result := newResult(example, finalExample, finalExample.replayCount >= fullReplayCount)
	result.Control, result.isReliable = controlCounts, !isTransient && finalExample.countPassedReplays() <= 1
	return result
}

// newResult returns the result for finalExample, which is a reduction of example.
func newResult(example, finalExample *counterexample, isMinimal bool) *Result {
	run := finalExample.getSimplestRun()
	run.occurrence.IsMinimal = isMinimal
	identity := defect.NewDefect(run.occurrence)
	// The run may have a substitute for the original rule.
	identity.AddSymptom(example.originalRun.occurrence.Symptom)
	return &Result{MinimalPlan: finalExample.plan, run: run, Violation: verdict.Violation{
		Finding: run.finding, History: run.history, Defect: identity, Replays: finalExample.getReplayCounts(),
		Steps: len(finalExample.plan.Steps), Faults: len(finalExample.plan.ListFaults()),
		From: verdict.PlanSize{Steps: len(example.plan.Steps), Faults: len(example.plan.ListFaults())},
	}}
}

// canReplayIndependently reports whether the replays of plan are unaffected by the state that earlier replays have left.
func (s Shrinker) canReplayIndependently(plan scenarios.Plan) bool {
	return plan.GetCopyCount() == 0 || s.HasTemporaryStacks
}

// minimizeCounterexample returns a counterexample with a smaller plan and no replays, or example itself.
func (s Shrinker) minimizeCounterexample(ctx context.Context, example *counterexample) *counterexample {
	if len(example.failedReplays) == 0 || !s.canReplayIndependently(example.plan) {
		return example
	}
	ctx, cancel := context.WithTimeout(ctx, minimizeTimeout)
	defer cancel()
	planMinimizer := minimizer{isFlaky: !example.isReliable(), parallelism: s.GetParallelism(), isFailingRun: func(ctx context.Context, plan scenarios.Plan) bool {
		candidate := example.deriveCounterexample(plan)
		s.replayCounterexample(ctx, candidate, 1)
		// A candidate whose rule never occurred in a replay of example has another defect.
		return len(candidate.failedReplays) > 0 && slices.ContainsFunc(example.failedReplays, func(run failingRun) bool {
			return run.finding.Rule == candidate.failedReplays[0].finding.Rule
		})
	}}
	if plan := planMinimizer.minimizePlan(ctx, example.plan); !haveSameSteps(plan, example.plan) {
		return example.deriveCounterexample(plan)
	}
	return example
}

// verifyCounterexample replays example without its faults, and once as `paytwice replay` would. The other replays don't wait
// for the whole settle timeout, so isTransient means that the service may resolve the finding in time. That replay then counts.
func (s Shrinker) verifyCounterexample(ctx context.Context, example *counterexample) (controlCounts verdict.ReplayCounts, isTransient bool) {
	controlExample, fullTimeoutExample := example.deriveCounterexample(example.plan.RemoveFaults()), example.deriveCounterexample(example.plan)
	var group sync.WaitGroup
	if example.isNearlyReliable() && example.getSimplestRun().finding.Firmness != properties.Permanent {
		group.Go(func() { s.runReplays(ctx, fullTimeoutExample, 1, ReplayOptions{HasFullTimeouts: true}) })
	}
	if len(example.plan.ListFaults()) > 0 && s.canReplayIndependently(example.plan) {
		s.replayCounterexample(ctx, controlExample, fullReplayCount)
	}
	group.Wait()
	rule := example.getSimplestRun().finding.Rule
	controlExample.failedReplays = slices.DeleteFunc(controlExample.failedReplays, func(run failingRun) bool { return run.finding.Rule != rule })
	example.replayCount += fullTimeoutExample.countPassedReplays()
	return controlExample.getReplayCounts(), !fullTimeoutExample.isReliable()
}
