package shrinker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// This file shrinks findings while the search continues. Which defect a failure belongs to depends on all failures, so each pass
// starts again from a snapshot of them, and only the replays are kept. The final pass then repeats none of those.

// symptomCheckInterval is the period at which the background looks for a new symptom.
const symptomCheckInterval = 200 * time.Millisecond

type replayKey struct {
	planDigest string
	ReplayOptions
}

type replayResult struct {
	history  *history.History
	findings []properties.Finding
}

// replayCache holds the results of all replays. It is safe for concurrent use.
type replayCache struct {
	replayPlan ReplayFunc

	mu      sync.Mutex
	results map[replayKey][]replayResult
}

// startPass returns a function that returns each stored replay once, and then runs new ones while canReplay returns true.
func (c *replayCache) startPass(canReplay func() bool) ReplayFunc {
	usedCounts := map[replayKey]int{}
	return func(ctx context.Context, plan scenarios.Plan, options ReplayOptions) (*history.History, []properties.Finding) {
		key := replayKey{plan.ComputeDigest(), options}
		c.mu.Lock()
		if index := usedCounts[key]; index < len(c.results[key]) {
			defer c.mu.Unlock()
			usedCounts[key]++
			return c.results[key][index].history, c.results[key][index].findings
		}
		c.mu.Unlock()
		if !canReplay() {
			return nil, nil
		}
		h, findings := c.replayPlan(ctx, plan, options)
		if h != nil && len(findings) == 0 {
			// Nothing else of a passing run is read.
			h = &history.History{Settings: h.Settings}
		}
		if h != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.results[key], usedCounts[key] = append(c.results[key], replayResult{h, findings}), usedCounts[key]+1
		}
		return h, findings
	}
}

// ShrinkInBackground shrinks the failures after initialDelay, and again after each new symptom. Failures may still be added.
// stop waits for the replays in progress, and returns a shrinker that reuses all replays.
func (s Shrinker) ShrinkInBackground(ctx context.Context, initialDelay time.Duration) (stop func() Shrinker) {
	cache := &replayCache{replayPlan: s.ReplayPlan, results: map[replayKey][]replayResult{}}
	waitContext, cancel := context.WithCancel(ctx)
	var group sync.WaitGroup
	group.Go(func() {
		concurrency.SleepContext(waitContext, initialDelay)
		for shrunkCount := 0; waitContext.Err() == nil; concurrency.SleepContext(waitContext, symptomCheckInterval) {
			if count := s.Failures.countSymptoms(); count > shrunkCount {
				pass := s
				pass.Failures, pass.ReplayPlan = s.Failures.takeSnapshot(), cache.startPass(func() bool { return waitContext.Err() == nil })
				pass.ShrinkFailures(ctx)
				shrunkCount = count
			}
		}
	})
	return func() Shrinker {
		cancel()
		group.Wait()
		finalPass := s
		finalPass.ReplayPlan = cache.startPass(func() bool { return true })
		return finalPass
	}
}

func (c *Collector) countSymptoms() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	isCounted := map[defect.Symptom]bool{}
	for _, group := range c.groups {
		isCounted[group.Symptom] = true
	}
	return len(isCounted)
}

// takeSnapshot returns a copy of c that later runs don't change, and whose counterexamples are its own.
func (c *Collector) takeSnapshot() *Collector {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot := &Collector{AcceptedViolations: c.AcceptedViolations, KnownDefects: c.KnownDefects, StartTime: c.StartTime}
	for _, original := range c.groups {
		group := *original
		group.recordIDs, group.counterexamples = slices.Clone(original.recordIDs), nil
		for _, example := range original.counterexamples {
			group.counterexamples = append(group.counterexamples, example.deriveCounterexample(example.plan))
		}
		snapshot.groups = append(snapshot.groups, &group)
	}
	return snapshot
}
