package scheduler

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// This file batches the plans with a kill, if the service starts slowly. A plan whose result the batch may have affected runs again alone.

const (
	// slowStartThreshold is the startup duration from which plans share their kills.
	slowStartThreshold = time.Second
	// maxKillBatchSize leaves room in a connection pool of 10, since each held request may keep a connection.
	maxKillBatchSize = 8
)

// killRole is the position that a task can have in a batch. A batch is sorted by it.
type killRole int

const (
	killAlone killRole = iota
	// killInRequest holds a message for which the client's request waits.
	killInRequest
	// killInHandler holds a message of a webhook's handler, whose sender has a short timeout.
	killInHandler
	// killLast can't be delayed, because the service would continue its work, or the held message would block a worker.
	killLast
)

func (t task) getKillRole() killRole {
	injectedFaults := slices.DeleteFunc(t.plan.ListFaults(), func(f scenarios.Fault) bool { return f.HasTrait(faults.ForcesOutcome) })
	switch {
	case t.source != sourceSweep, t.runsAlone, t.plan.NeedsTemporaryStack(), t.unconfirmedRun != nil, len(injectedFaults) != 1, !injectedFaults[0].HasTrait(faults.KillsProcess):
		return killAlone
	case t.message.Role == history.Client, t.message.Role == history.Webhook:
		return killLast
	case t.message.IsBeforeResponse():
		return killInRequest
	case t.message.IsInHandler():
		return killInHandler
	default:
		return killLast
	}
}

// removeKillBatch returns firstTask with the queued tasks that can share its kill, up to maxSize in all.
func (q *taskQueue) removeKillBatch(firstTask task, maxSize int) []task {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch, hasLast := []task{firstTask}, firstTask.getKillRole() == killLast
	q.tasks = slices.DeleteFunc(q.tasks, func(t task) bool {
		if len(batch) >= maxSize {
			return false
		}
		// One position is kept for a task with killLast, each of which needs a kill of its own.
		role := t.getKillRole()
		isMember := role == killLast && !hasLast || role != killLast && role != killAlone && (hasLast || len(batch) < max(2, maxSize-1))
		if isMember {
			batch, hasLast = append(batch, t), hasLast || role == killLast
		}
		return isMember
	})
	slices.SortStableFunc(batch, func(a, b task) int { return cmp.Compare(a.getKillRole(), b.getKillRole()) })
	return batch
}

// collectKillBatch returns the tasks that run together with t, including t.
func (s *Scheduler) collectKillBatch(t task, p placement) []task {
	if t.getKillRole() == killAlone || p.isAlwaysExclusive || s.config.Pool.getStartupDuration() < slowStartThreshold {
		return []task{t}
	}
	return s.queue.removeKillBatch(t, maxKillBatchSize-int(s.killBatchReduction.Load()))
}

// runKillBatch runs tasks with one kill, and returns those that have neither been stored nor requeued, if there is an error.
func (s *Scheduler) runKillBatch(ctx context.Context, state *executor.StackState, tasks []task) (unfinishedTasks []task, err error) {
	var plans []scenarios.Plan
	for _, t := range tasks {
		plans = append(plans, t.plan)
	}
	results, err := s.config.Executor.ExecuteKillBatch(ctx, state, plans)
	if err != nil {
		return tasks, err
	}
	// A recovery worker that has taken over a held request may have sent the message at which another member was held.
	isPreempted := slices.ContainsFunc(results, func(result executor.BatchResult) bool {
		return slices.ContainsFunc(result.History.Messages, func(m history.Message) bool { return s.isRecoveryPoll(m.Name) })
	})
	missCount := 0
	for i, t := range tasks {
		result := results[i]
		if !result.IsEquivalent || isPreempted {
			missCount++
		}
		if !result.IsEquivalent || isPreempted || findUnfiredFault(result.History) >= 0 || !s.hasOnlyConfirmedFindings(result.Result) {
			result.Execution.ReleaseState(0)
			// A task that the batch didn't reach in time can join a smaller batch.
			t.batchCount++
			t.runsAlone = result.IsEquivalent && !isPreempted || t.batchCount > 1
			s.queue.requeueTask(t)
			continue
		}
		s.planGetters.Store(t.id, t.plan.Clone)
		run := completedRun{verdict.PlanRecord{ID: t.id, Source: t.source, Point: t.point, HasFired: true}, t.plan, executor.RunOptions{ExpectsFaults: true}, result.Result}
		if err := s.finishTask(ctx, state, t, run, true); err != nil {
			return tasks[i:], err
		}
	}
	if missCount > 1 || isPreempted {
		// The service's timeouts, leases or connections allow no batch of this size.
		s.killBatchReduction.Store(max(s.killBatchReduction.Load(), int64(maxKillBatchSize-max(len(tasks)/2, len(tasks)-missCount))))
	}
	return nil, nil
}

// hasOnlyConfirmedFindings reports whether the verdict is independent of result, because other runs have shown each of its symptoms.
func (s *Scheduler) hasOnlyConfirmedFindings(result executor.Result) bool {
	return !endsWithoutResponse(result.History) && !slices.ContainsFunc(result.Evaluation.Findings, func(f properties.Finding) bool {
		return f.IsSignificant() && !s.config.Executor.IsConfirmed(f)
	})
}
