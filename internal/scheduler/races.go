package scheduler

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/scenarios"
)

// This file repeats the staged races that the service's own timers have preempted. On a busy machine a pause can outlast a timeout
// or a lease. The paused work is then canceled or taken over, and the planned order of messages never occurs.

const (
	// maxRaceRunCount includes one immediate repetition. The others run after all other plans, when the machine is least busy.
	maxRaceRunCount = 3
	// deferredBatchSize is the number of deferred tasks that run concurrently.
	deferredBatchSize = 4
)

// isRacePreempted reports whether the sender of a paused message of plan timed out in result, or a recovery worker found work
// before the pause had ended.
func isRacePreempted(plan scenarios.Plan, result executor.Result, isRecoveryPoll func(name string) bool) bool {
	// These plans wait for exactly that.
	if plan.IsNondeterministic() || slices.ContainsFunc(plan.ListFaults(), func(f scenarios.Fault) bool {
		return f.RetriesUntilFinal || f.AwaitsWorkers || !f.HasTrait(faults.CreatesRace|faults.ForcesOutcome)
	}) {
		return false
	}
	h := result.History
	return result.HasPauseTimedOut || slices.ContainsFunc(h.Faults, func(f history.InjectedFault) bool {
		return faults.HasTrait(f, faults.CreatesRace) && len(f.Activations) > 0 && slices.ContainsFunc(h.Messages, func(m history.Message) bool {
			return m.Step == f.Step && m.Start < f.Activations[0].ReleasedAt && isRecoveryPoll(m.Name)
		})
	})
}

// isRecoveryPoll reports whether name is a poll that finds no work in any fault-free run.
func (s *Scheduler) isRecoveryPoll(name string) bool {
	return s.config.Resources.BackgroundTraffic.IsPoll(name) && !slices.ContainsFunc(s.config.Workload.Service.Flows, func(flow scenarios.Flow) bool {
		return slices.ContainsFunc(flow.Messages, func(m scenarios.MessageRef) bool { return m.Name == name })
	})
}

// requeueIfPreempted reports whether t will run again, because its race was preempted in result.
func (s *Scheduler) requeueIfPreempted(t task, result executor.Result) (isRequeued bool) {
	if t.source == sourceRandom || result.HasSignificantFinding() || !isRacePreempted(t.plan, result, s.isRecoveryPoll) {
		return false
	}
	switch t.preemptedRunCount++; t.preemptedRunCount {
	case 1:
		s.queue.requeueTask(t)
	case maxRaceRunCount:
		s.coverage.addPreemptedRace()
		return false
	default:
		s.queue.deferTask(t)
	}
	return true
}

func (q *taskQueue) deferTask(t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deferredTasks = append(q.deferredTasks, t)
}

// releaseDeferredTasks moves the next batch of deferred tasks to the queue, if that is empty.
func (q *taskQueue) releaseDeferredTasks() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if batchSize := min(len(q.deferredTasks), deferredBatchSize); len(q.tasks) == 0 {
		q.tasks, q.deferredTasks = slices.Clone(q.deferredTasks[:batchSize]), q.deferredTasks[batchSize:]
	}
}
