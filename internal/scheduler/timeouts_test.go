package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/properties"
)

// newTimeoutQueue returns a queue of two timeout tasks on a link of role, followed by a task without a timeout. Their ids are 1 to 3.
func newTimeoutQueue(role history.Role) *taskQueue {
	q := &taskQueue{workload: newWorkload(), timeouts: timeoutTracker{byLink: map[faults.LinkID]linkTimeouts{}}}
	for _, kind := range []faults.Kind{faults.Timeout, faults.Timeout, faults.Drop} {
		q.appendTask("", newTask(sourceSweep, kind, role))
	}
	return q
}

func TestProbeDeterminesWhenAndHowTheOtherTimeoutTasksRun(t *testing.T) {
	p := placement{stackLimit: stacksPerProbe}
	for _, testCase := range []struct {
		name         string
		role         history.Role
		probeWait    faults.SenderWait
		expectedIDs  []int
		expectedMode timeoutMode
		isSkipped    bool
	}{
		{"short timeout", history.Provider, faults.SenderWait{Timeout: time.Second}, []int{2, 3}, modeDefault, false},
		{"probe still waiting", history.Provider, faults.SenderWait{}, []int{3, 2}, modeShared, false},
		{"long timeout", history.Provider, faults.SenderWait{Timeout: time.Minute}, []int{2, 3}, modeShared, false},
		{"long store timeout", history.Store, faults.SenderWait{Timeout: 5 * time.Second}, []int{3, 2}, modeExclusive, false},
		{"no timeout", history.Store, faults.SenderWait{HasReachedLimit: true}, []int{2, 3}, modeDefault, true},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			q := newTimeoutQueue(testCase.role)
			probe, _ := q.removeNextTask(p, false)
			require.Equal(t, 1, probe.id)
			assert.Zero(t, q.timeouts.getSenderTimeout(probe))
			q.timeouts.addRun(probe, testCase.probeWait)
			for _, expectedID := range testCase.expectedIDs {
				nextTask, _ := q.removeNextTask(p, false)
				require.Equal(t, expectedID, nextTask.id)
				assert.Equal(t, testCase.isSkipped && expectedID == 2, q.timeouts.shouldSkipTask(nextTask, p))
				if expectedID == 2 {
					assert.Equal(t, testCase.expectedMode, nextTask.timeoutMode)
				}
			}
		})
	}
}

func TestProbeDoesNotOccupyTheOnlyStackForLong(t *testing.T) {
	q, p := newTimeoutQueue(history.Provider), placement{stackLimit: 1}
	probe, _ := q.removeNextTask(p, false)
	assert.Equal(t, maxShortTimeout, q.timeouts.getSenderTimeout(probe))
	_, needsRerun := probe.getRerunMode(executor.Result{SenderWait: faults.SenderWait{HasReachedLimit: true}})
	assert.True(t, needsRerun)
}

func TestLimitIsAwaitedOnlyOnceOnALinkWithAndWithoutTimeouts(t *testing.T) {
	q, p := newTimeoutQueue(history.Store), placement{stackLimit: stacksPerProbe}
	timeoutTask, _ := q.removeNextTask(p, false)
	q.timeouts.addRun(timeoutTask, faults.SenderWait{Timeout: 5 * time.Second})
	assert.Zero(t, q.timeouts.getSenderTimeout(timeoutTask))
	q.timeouts.addRun(timeoutTask, faults.SenderWait{HasReachedLimit: true})
	assert.Equal(t, 10*time.Second, q.timeouts.getSenderTimeout(timeoutTask))
	assert.False(t, q.timeouts.shouldSkipTask(timeoutTask, p))
}

func TestSharedRunIsRepeatedAloneIfAnotherPlanMayHaveBlockedIt(t *testing.T) {
	firedHistory := &history.History{Faults: []history.InjectedFault{{Activations: []history.FaultActivation{{}}}}}
	buildEvaluation := func(firmness properties.Firmness) properties.Evaluation {
		return properties.Evaluation{Findings: []properties.Finding{{Firmness: firmness}}}
	}
	for name, testCase := range map[string]struct {
		result   executor.Result
		expected bool
	}{
		"no finding":        {executor.Result{History: firedHistory}, false},
		"permanent finding": {executor.Result{History: firedHistory, Evaluation: buildEvaluation(properties.Permanent)}, false},
		"unfinished work":   {executor.Result{History: firedHistory, Evaluation: buildEvaluation(properties.Unfinished)}, true},
		"unfired fault":     {executor.Result{History: &history.History{Faults: []history.InjectedFault{{}}}}, true},
	} {
		mode, needsRerun := task{timeoutMode: modeShared}.getRerunMode(testCase.result)
		assert.Equal(t, testCase.expected, needsRerun && mode == modeExclusive, name)
	}
}
