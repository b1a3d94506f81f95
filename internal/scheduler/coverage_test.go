package scheduler

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

func TestMarkPointIfUnstableRemovesABoundedNumberOfIncidentalPoints(t *testing.T) {
	point := verdict.Point{Link: history.Store, Message: "SELECT FROM jobs", Occurrence: 1}
	for _, testCase := range []struct {
		name      string
		configure func(*task, *executor.Result, *coverageTracker)
		expected  bool
	}{
		{"missing message", func(*task, *executor.Result, *coverageTracker) {}, true},
		{"message that moves money", func(t *task, _ *executor.Result, _ *coverageTracker) { t.message.Effect = history.Charge }, false},
		{"intermittent message that moves money", func(t *task, _ *executor.Result, _ *coverageTracker) {
			t.message.Effect, t.message.IsIntermittent = history.Charge, true
		}, true},
		{"message that was sent", func(_ *task, result *executor.Result, _ *coverageTracker) {
			result.History.Messages = []history.Message{{Role: point.Link, Name: point.Message}}
		}, false},
		{"run with a finding", func(_ *task, result *executor.Result, _ *coverageTracker) {
			result.Evaluation.Findings = []properties.Finding{{}}
		}, false},
		{"limit reached", func(_ *task, _ *executor.Result, tracker *coverageTracker) {
			tracker.unexplainedCount = 1
		}, false},
		{"limit reached, at a message whose fault fired in a rerun", func(t *task, _ *executor.Result, tracker *coverageTracker) {
			tracker.unexplainedCount = 1
			tracker.markMessageIntermittent(*t)
		}, true},
	} {
		sweepTask, tracker := task{point: &point}, newCoverageTracker([]verdict.Point{point})
		result := executor.Result{History: &history.History{Faults: []history.InjectedFault{{Name: point.Message}}}}
		testCase.configure(&sweepTask, &result, tracker)
		assert.Equal(t, testCase.expected, tracker.markPointIfUnstable(sweepTask, result), testCase.name)
		_, unstableMessages := tracker.partitionPoints()
		assert.Equal(t, testCase.expected, len(unstableMessages) == 1, testCase.name)
	}
}

func TestPlansAreRepeatedUntilSeveralAtTheirMessageAreUnfired(t *testing.T) {
	tracker, sweepTask := newCoverageTracker(nil), task{point: &verdict.Point{Message: "UPDATE jobs"}}
	for range maxUnfiredPlanCount {
		assert.Equal(t, maxRunCount, tracker.getMaxRunCount(sweepTask))
		tracker.markPointIfUnstable(sweepTask, executor.Result{History: &history.History{Faults: []history.InjectedFault{{}}}})
	}
	assert.Equal(t, 1, tracker.getMaxRunCount(sweepTask))
}
