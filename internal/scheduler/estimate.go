package scheduler

import (
	"cmp"
	"sync"
	"time"

	"github.com/paytwice/paytwice/faults"
)

// This file estimates the remaining time of a check from the durations of its plans so far.

// costClass is equal for the tasks that take about the same time.
type costClass struct {
	isRandom, killsProcess, suspendsProcess, hasCopies bool
	// timeoutLink is set if the task waits for a sender's timeout. needsOwnStack is set only then.
	timeoutLink   faults.LinkID
	needsOwnStack bool
}

func (t task) getCostClass() costClass {
	if t.tracksTimeout() {
		return costClass{timeoutLink: t.timeoutLink, needsOwnStack: t.plan.NeedsExclusiveStack()}
	} else if t.source == sourceRandom {
		return costClass{isRandom: true}
	}
	return costClass{killsProcess: t.plan.HasTrait(faults.KillsProcess), suspendsProcess: t.plan.HasTrait(faults.SuspendsProcess), hasCopies: t.plan.GetCopyCount() > 0}
}

// classCost sums the tasks of one class that have ended.
type classCost struct {
	count    int
	duration time.Duration
}

// costTracker records how long the tasks occupy their stacks. It is safe for concurrent use.
type costTracker struct {
	mu            sync.Mutex
	startTime     time.Time
	costByClass   map[costClass]classCost
	runningCounts map[costClass]int
}

// startTasks records the start of a job that runs tasks, which have one class.
func (c *costTracker) startTasks(tasks []task) (endTasks func()) {
	class, startTime := tasks[0].getCostClass(), time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.costByClass == nil {
		c.startTime, c.costByClass, c.runningCounts = startTime, map[costClass]classCost{}, map[costClass]int{}
	}
	c.runningCounts[class] += len(tasks)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.runningCounts[class] -= len(tasks)
		c.costByClass[class] = classCost{c.costByClass[class].count + len(tasks), c.costByClass[class].duration + time.Since(startTime)}
	}
}

// estimateInput is the state of a check from which its remaining time follows.
type estimateInput struct {
	elapsed         time.Duration
	costByClass     map[costClass]classCost
	remainingCounts map[costClass]int
	// getLongWait returns how long a task of a link waits for its timeout, or 0 if that is short or the task will be skipped.
	getLongWait     func(faults.LinkID) time.Duration
	stackCount      int
	startupDuration time.Duration
}

// randomCostFactor is the ratio of the steps of a random plan to those of a plan of the sweep.
const randomCostFactor = 3

// estimateDuration returns the time that the remaining tasks take at the parallelism so far. Long timeouts use no CPU, so they are separate.
func (in estimateInput) estimateDuration() time.Duration {
	var total classCost
	for class, cost := range in.costByClass {
		if in.getLongWait(class.timeoutLink) == 0 {
			total = classCost{total.count + cost.count, total.duration + cost.duration}
		}
	}
	if total.count == 0 {
		return 0
	}
	var work, sharedWait, exclusiveWait time.Duration
	for class, count := range in.remainingCounts {
		meanDuration, longWait := total.duration/time.Duration(total.count), in.getLongWait(class.timeoutLink)
		switch cost := in.costByClass[class]; {
		case count == 0:
		case longWait > 0 && class.needsOwnStack:
			exclusiveWait += longWait * time.Duration((count+in.stackCount-1)/in.stackCount)
		case longWait > 0:
			sharedWait = max(sharedWait, longWait)
		case cost.count > 0 && class.timeoutLink == faults.LinkID{}:
			meanDuration = cost.duration / time.Duration(cost.count)
		case class.isRandom:
			meanDuration = randomCostFactor*meanDuration + in.startupDuration/2
		}
		work += time.Duration(count) * meanDuration
	}
	return max(time.Duration(float64(work)*in.elapsed.Seconds()/total.duration.Seconds())+exclusiveWait, sharedWait)
}

// EstimateRemainingTime returns how long the remaining plans and the final audit take, or 0 if that is still unknown.
// It is safe to call during RunPlans.
func (s *Scheduler) EstimateRemainingTime() time.Duration {
	t, p, remainingCounts := s.config.Resources.Target, s.getPlacement(), s.queue.countByCostClass()
	stackCount, startupDuration := len(s.config.Pool.ListStacks()), s.config.Pool.getStartupDuration()
	s.costs.mu.Lock()
	defer s.costs.mu.Unlock()
	for class, count := range s.costs.runningCounts {
		remainingCounts[class] += count
	}
	duration := estimateInput{
		elapsed: time.Since(s.costs.startTime), costByClass: s.costs.costByClass, remainingCounts: remainingCounts, stackCount: stackCount, startupDuration: startupDuration,
		getLongWait: func(id faults.LinkID) time.Duration {
			if timeoutTask := (task{timeoutLink: id}); s.queue.timeouts.isWaitLong(timeoutTask, p) {
				return cmp.Or(s.queue.timeouts.getLink(id).Timeout, maxShortTimeout)
			}
			return 0
		},
	}.estimateDuration()
	if duration == 0 {
		return 0
	}
	return duration + GetWatchDuration(t.Service.SettleTimeout, len(t.Providers))
}

func (q *taskQueue) countByCostClass() map[costClass]int {
	q.mu.Lock()
	defer q.mu.Unlock()
	counts := map[costClass]int{{isRandom: true}: len(q.pendingRandomIndexes)}
	for _, t := range q.tasks {
		counts[t.getCostClass()]++
	}
	return counts
}
