package scheduler

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
)

func TestRaceIsPreemptedByARecoveryWorkerBeforeItsRelease(t *testing.T) {
	plan := newTask(sourceSweep, faults.Pause, history.Store).plan
	isPreempted := func(name string, startTime history.Time) bool {
		return isRacePreempted(plan, executor.Result{History: &history.History{
			Faults:   []history.InjectedFault{{Fault: string(faults.Pause), Step: 1, Activations: []history.FaultActivation{{At: 10, ReleasedAt: 20}}}},
			Messages: []history.Message{{Name: name, Step: 1, Start: startTime}},
		}}, func(name string) bool { return name == "claim" })
	}
	assert.True(t, isPreempted("claim", 15))
	assert.False(t, isPreempted("claim", 25))
	assert.False(t, isPreempted("insert", 15))

	plan.Steps[0].Faults[0].AwaitsWorkers = true
	assert.False(t, isPreempted("claim", 15))
}

func TestPreemptedRaceRunsAgainImmediatelyAndThenLast(t *testing.T) {
	s := &Scheduler{queue: &taskQueue{}, coverage: newCoverageTracker(nil)}
	timedOutResult := executor.Result{History: &history.History{}, HasPauseTimedOut: true}
	raceTask := newTask(sourceSweep, faults.Pause, history.Store)
	assert.False(t, s.requeueIfPreempted(raceTask, executor.Result{History: &history.History{}}))

	require.True(t, s.requeueIfPreempted(raceTask, timedOutResult))
	raceTask, ok := s.queue.removeNextTask(placement{}, false)
	require.True(t, ok)

	require.True(t, s.requeueIfPreempted(raceTask, timedOutResult))
	_, ok = s.queue.removeNextTask(placement{}, false)
	assert.False(t, ok)
	assert.Equal(t, 1, s.queue.countRemaining())
	s.queue.releaseDeferredTasks()
	raceTask, ok = s.queue.removeNextTask(placement{}, false)
	require.True(t, ok)

	assert.False(t, s.requeueIfPreempted(raceTask, timedOutResult))
	assert.Equal(t, 1, s.GetCoverage().PreemptedRaceCount)
}
