package scheduler

import (
	"slices"
	"sync"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	// unstablePointDivisor limits the number of unstable points to about len(points)/unstablePointDivisor.
	unstablePointDivisor = 20
	// maxRunCount is the maximum number of runs of a plan whose fault doesn't fire. A message that has a probability of one half
	// is in three fault-free runs too often to be trusted, and is rarely missing in this many.
	maxRunCount = 8
	// maxUnfiredPlanCount is the number of unfired plans at one message after which its other plans aren't repeated.
	maxUnfiredPlanCount = 3
)

// coverageTracker records which fault points can't be exercised. It is safe for concurrent use.
type coverageTracker struct {
	points []verdict.Point

	mu       sync.Mutex
	runCount int
	// preemptedRaceCount is the number of plans whose race was preempted in every run.
	preemptedRaceCount int
	// unstableMessages holds the message of each point that was removed from the sweep.
	unstableMessages map[verdict.Point]scenarios.MessageRef
	// isIntermittent and unfiredPlanCounts are indexed by Point.DescribeMessage.
	isIntermittent    map[string]bool
	unfiredPlanCounts map[string]int
	// unexplainedCount is the number of points that were removed although their message isn't known to be intermittent.
	unexplainedCount int
}

func newCoverageTracker(points []verdict.Point) *coverageTracker {
	return &coverageTracker{
		points: points, unstableMessages: map[verdict.Point]scenarios.MessageRef{}, isIntermittent: map[string]bool{}, unfiredPlanCounts: map[string]int{},
	}
}

func (c *coverageTracker) addRun() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runCount++
}

func (c *coverageTracker) addPreemptedRace() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.preemptedRaceCount++
}

func (c *coverageTracker) countRuns() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.runCount
}

// findUnfiredFault returns the index of the first fault in h that never fired, or -1.
func findUnfiredFault(h *history.History) int {
	return slices.IndexFunc(h.Faults, func(f history.InjectedFault) bool { return len(f.Activations) == 0 })
}

// markMessageIntermittent records that the fault of t fired in one run and not in another.
func (c *coverageTracker) markMessageIntermittent(t task) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.point != nil {
		c.isIntermittent[t.point.DescribeMessage()] = true
	}
}

// getMaxRunCount returns how often t may run while one of its faults doesn't fire.
func (c *coverageTracker) getMaxRunCount(t task) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.source == sourceSaved || t.point != nil && c.unfiredPlanCounts[t.point.DescribeMessage()] < maxUnfiredPlanCount {
		return maxRunCount
	}
	return 1
}

// markPointIfUnstable removes t's point from the sweep if its fault didn't fire because of a race within the service,
// such as between a webhook and a poll.
//
// A nondeterministic message can also be in all fault-free runs by chance. That explanation is accepted if result lacks the message,
// but never for a call that moves money, nor for more than a few points: if many messages are missing, the service hasn't been
// checked, and the verdict must be inconclusive.
func (c *coverageTracker) markPointIfUnstable(t task, result executor.Result) bool {
	h := result.History
	faultIndex := findUnfiredFault(h)
	if faultIndex < 0 || t.point == nil || result.HasSignificantFinding() {
		return false
	}
	occurrenceCount := 0
	for _, m := range h.Messages {
		if m.Step == h.Faults[faultIndex].Step && m.Role == t.point.Link && (t.point.LinkName == "" || m.Link == t.point.LinkName) && m.Name == t.point.Message {
			occurrenceCount++
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unfiredPlanCounts[t.point.DescribeMessage()]++
	if _, isRemoved := c.unstableMessages[*t.point]; !t.message.IsIntermittent && !c.isIntermittent[t.point.DescribeMessage()] {
		isMissing := occurrenceCount < t.point.Occurrence && h.Faults[faultIndex].Name == t.point.Message
		if !isMissing || t.message.Effect != "" || c.unexplainedCount > len(c.points)/unstablePointDivisor {
			return false
		} else if !isRemoved {
			c.unexplainedCount++
		}
	}
	c.unstableMessages[*t.point] = t.message
	return true
}

// partitionPoints returns the points that remain in the sweep, and the message of each point that was removed.
func (c *coverageTracker) partitionPoints() (stablePoints []verdict.Point, unstableMessages []scenarios.UnstableMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.points {
		if message, isRemoved := c.unstableMessages[p]; isRemoved {
			unstableMessages = append(unstableMessages, scenarios.UnstableMessage{FlowName: p.Flow, MessageRef: message})
		} else {
			stablePoints = append(stablePoints, p)
		}
	}
	return stablePoints, unstableMessages
}
