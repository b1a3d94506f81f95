package scheduler

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// The number of concurrent plans stays within these bounds.
const (
	minConcurrentPlans = 3
	maxConcurrentPlans = 48
)

// overloadLatency is the latency, in addition to twice minLatency, above which the machine is considered overloaded.
const overloadLatency = 25 * time.Millisecond

// ConcurrencyLimiter adapts the number of concurrent plans to the machine. A service that is starved of CPU times out
// without a fault, which causes retries and changes its messages, so the limit decreases when the latency increases.
type ConcurrencyLimiter struct {
	// MaxPlans, unless it is 0, caps the number of concurrent plans at any latency.
	MaxPlans int
	// isUnderloaded, if set, reports that a high latency isn't due to the other plans. Operations differ in their latencies.
	isUnderloaded func() bool

	mu sync.Mutex
	// averageLatency is a moving average over requests without faults, and minLatency is its minimum so far.
	averageLatency, minLatency time.Duration
	sampleCount                int
	// extraPlanCount is the number of plans that may run in addition to minConcurrentPlans.
	extraPlanCount float64
	runningCount   int
	waiters        []chan struct{}
}

// RecordLatency adds the latency of a request without faults, and adjusts the limit.
func (l *ConcurrencyLimiter) RecordLatency(latency time.Duration) {
	// The pool calls the limiter under its own lock.
	isUnderloaded := l.isUnderloaded != nil && l.isUnderloaded()
	l.mu.Lock()
	defer l.mu.Unlock()
	if latency = min(latency, 2*time.Second); l.sampleCount == 0 {
		l.minLatency, l.extraPlanCount = latency, 5
	}
	// The first samples, from a cold service, lose their weight quickly.
	l.sampleCount++
	l.averageLatency += (latency - l.averageLatency) / time.Duration(min(1+l.sampleCount/2, 16))
	l.minLatency = min(l.minLatency, l.averageLatency)
	if l.averageLatency > 2*l.minLatency+overloadLatency && !isUnderloaded {
		l.extraPlanCount = max(0, l.extraPlanCount*0.98-0.1)
	} else if len(l.waiters) > 0 {
		l.extraPlanCount = min(maxConcurrentPlans-minConcurrentPlans, l.extraPlanCount+0.25)
	}
	l.admitWaiters()
}

// GetAverageLatency returns the moving average of the recorded latencies.
func (l *ConcurrencyLimiter) GetAverageLatency() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.averageLatency
}

func (l *ConcurrencyLimiter) getMinLatency() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.minLatency
}

func (l *ConcurrencyLimiter) admitWaiters() {
	for len(l.waiters) > 0 && l.runningCount < min(minConcurrentPlans+int(l.extraPlanCount), cmp.Or(l.MaxPlans, maxConcurrentPlans)) {
		close(l.waiters[0])
		l.waiters, l.runningCount = l.waiters[1:], l.runningCount+1
	}
}

// acquirePermit waits until another plan may run. It returns nil if ctx is done first.
func (l *ConcurrencyLimiter) acquirePermit(ctx context.Context) (releasePermit func()) {
	permitGranted := make(chan struct{})
	l.mu.Lock()
	l.waiters = append(l.waiters, permitGranted)
	l.admitWaiters()
	l.mu.Unlock()
	releasePermit = func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if i := slices.Index(l.waiters, permitGranted); i >= 0 {
			l.waiters = slices.Delete(l.waiters, i, i+1)
		} else {
			l.runningCount--
		}
		l.admitWaiters()
	}
	select {
	case <-permitGranted:
		return releasePermit
	case <-ctx.Done():
		releasePermit()
		return nil
	}
}
