package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/properties"
)

// This file schedules the plans with a timeout fault. The first few plans of each link are probes, which measure the sender's
// timeout while other plans run. If it is short, the link's other plans keep their position in the queue. If it is long or still
// unknown, they run concurrently. If no probe's sender timed out, they are skipped and reported as unexercised.

const (
	// maxShortTimeout is the longest timeout that is awaited at a plan's position in the queue.
	maxShortTimeout = 3 * time.Second
	maxProbeCount   = 3
	// stacksPerProbe leaves most stacks to the other plans while the probes wait.
	stacksPerProbe = 4
	// longWaitNoticeDelay is the duration of a plan after which the user is told what the check waits for.
	longWaitNoticeDelay = 10 * time.Second
)

// errRunDiscarded means that a run's result may be due to its timeoutMode, so its task must run again.
var errRunDiscarded = errors.New("the run was discarded")

// timeoutMode is the way in which a task with a timeout fault runs.
type timeoutMode int

const (
	// modeDefault also applies to each task without a timeout fault.
	modeDefault timeoutMode = iota
	// modeShortProbe waits only for maxShortTimeout, because there is no spare stack for the other plans.
	modeShortProbe
	// modeShared runs on one stack with other tasks of this mode.
	modeShared
	modeExclusive
)

// linkTimeouts holds the observations of the senders on one link.
type linkTimeouts struct {
	// SenderWait combines all runs on the link.
	faults.SenderWait
	probeCount, unexercisedCount int
}

// timeoutTracker records the timeouts of the senders on each link. It is safe for concurrent use.
type timeoutTracker struct {
	mu     sync.Mutex
	byLink map[faults.LinkID]linkTimeouts
}

func (p placement) getProbeLimit() int {
	return min(max(1, p.stackLimit/stacksPerProbe), maxProbeCount)
}

func (tracker *timeoutTracker) getLink(id faults.LinkID) linkTimeouts {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	return tracker.byLink[id]
}

func (tracker *timeoutTracker) updateLink(id faults.LinkID, update func(*linkTimeouts)) {
	tracker.mu.Lock()
	defer tracker.mu.Unlock()
	observations := tracker.byLink[id]
	update(&observations)
	tracker.byLink[id] = observations
}

// shouldSkipTask reports whether t has a timeout fault on a link whose sender never times out.
func (tracker *timeoutTracker) shouldSkipTask(t task, p placement) bool {
	observations := tracker.getLink(t.timeoutLink)
	return t.tracksTimeout() && observations.Timeout == 0 && observations.unexercisedCount >= p.getProbeLimit()
}

// isWaitLong reports whether t waits for a timeout that is long or still unknown, and isn't a probe.
func (tracker *timeoutTracker) isWaitLong(t task, p placement) bool {
	if !t.tracksTimeout() || tracker.shouldSkipTask(t, p) {
		return false
	}
	observations := tracker.getLink(t.timeoutLink)
	return observations.Timeout > maxShortTimeout || observations.Timeout == 0 && observations.probeCount >= p.getProbeLimit()
}

// shouldDeferTask reports whether t must wait until no other task is left. The tasks that share a spare stack needn't, once
// their timeout is known: their wait then overlaps with the other tasks.
func (tracker *timeoutTracker) shouldDeferTask(t task, p placement) bool {
	return tracker.isWaitLong(t, p) && (tracker.getLink(t.timeoutLink).Timeout == 0 || !p.hasSpareStacks() || p.isAlwaysExclusive || t.plan.NeedsExclusiveStack())
}

// startTask returns t with the mode in which it runs.
func (tracker *timeoutTracker) startTask(t task, p placement) task {
	switch {
	case !t.tracksTimeout(), t.timeoutMode == modeExclusive:
	case tracker.isWaitLong(t, p) && (t.plan.NeedsExclusiveStack() || p.isAlwaysExclusive):
		t.timeoutMode = modeExclusive
	case tracker.isWaitLong(t, p):
		t.timeoutMode = modeShared
	default:
		tracker.updateLink(t.timeoutLink, func(observations *linkTimeouts) {
			if observations.probeCount++; observations.Timeout == 0 && !p.hasSpareStacks() {
				t.timeoutMode = modeShortProbe
			}
		})
	}
	return t
}

// getSenderTimeout returns the limit for t's timeout fault, or 0 for the default. Once the default has been awaited in vain,
// the link's other senders are given twice its longest timeout, so that each sender without a timeout doesn't cost the default again.
func (tracker *timeoutTracker) getSenderTimeout(t task) time.Duration {
	switch observations := tracker.getLink(t.timeoutLink); {
	case t.timeoutMode == modeShortProbe:
		return maxShortTimeout
	case observations.HasReachedLimit && observations.Timeout > 0:
		return max(maxShortTimeout, 2*observations.Timeout)
	default:
		return 0
	}
}

func (tracker *timeoutTracker) addRun(t task, wait faults.SenderWait) {
	if !t.tracksTimeout() {
		return
	}
	tracker.updateLink(t.timeoutLink, func(observations *linkTimeouts) {
		observations.Timeout, observations.HasReachedLimit = max(observations.Timeout, wait.Timeout), observations.HasReachedLimit || wait.HasReachedLimit
		if wait.HasReachedLimit && wait.Timeout == 0 {
			observations.unexercisedCount++
		}
	})
}

// tracksTimeout reports whether t has a timeout fault, and may be deferred or skipped.
func (t task) tracksTimeout() bool { return t.timeoutLink != faults.LinkID{} }

// getRerunMode reports whether result may be due to t's mode, and returns the mode of the next run if so.
// On a shared stack, another plan's withheld call may have blocked a worker or a connection that this plan needed.
func (t task) getRerunMode(result executor.Result) (mode timeoutMode, needsRerun bool) {
	if slices.ContainsFunc(result.Evaluation.Findings, func(f properties.Finding) bool { return f.Firmness == properties.Permanent }) {
		return t.timeoutMode, false
	}
	switch t.timeoutMode {
	case modeShortProbe:
		return modeDefault, result.SenderWait.HasReachedLimit
	case modeShared:
		return modeExclusive, findUnfiredFault(result.History) >= 0 || result.HasSignificantFinding() || endsWithoutResponse(result.History)
	default:
		return t.timeoutMode, false
	}
}

// startLongWaitNotice reports, once for each link, that t is still waiting after longWaitNoticeDelay.
func (s *Scheduler) startLongWaitNotice(t task) (cancelNotice func() bool) {
	return time.AfterFunc(longWaitNoticeDelay, func() {
		if timeout := s.queue.timeouts.getLink(t.timeoutLink).Timeout; timeout > 0 && timeout <= maxShortTimeout {
			return
		}
		if _, isReported := s.noticedLinks.LoadOrStore(t.timeoutLink, true); !isReported {
			s.config.OnNotice(fmt.Sprintf("Waiting up to %s for the service to time out on the link %q. To wait less, shorten its timeout or lower `service.max-timeout`",
				executor.GetMaxSenderTimeout(s.config.Resources.Target.Service.MaxTimeout, t.plan), cmp.Or(t.timeoutLink.Name, string(t.timeoutLink.Role))))
		}
	}).Stop
}

// advanceTimeoutProbes moves the first tasks that wait for each link's timeout to the start of the sweep, so that their wait
// overlaps with all of it. The queue must not be shared yet.
func (q *taskQueue) advanceTimeoutProbes() {
	var probes []task
	countByLink := map[faults.LinkID]int{}
	sweepIndex := max(0, slices.IndexFunc(q.tasks, func(t task) bool { return t.source == sourceSweep }))
	otherTasks := slices.DeleteFunc(slices.Clone(q.tasks[sweepIndex:]), func(t task) bool {
		countByLink[t.timeoutLink]++
		isProbe := t.tracksTimeout() && countByLink[t.timeoutLink] <= maxProbeCount
		if isProbe {
			probes = append(probes, t)
		}
		return isProbe
	})
	q.tasks = slices.Concat(q.tasks[:sweepIndex], probes, otherTasks)
}
