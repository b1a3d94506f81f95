package scheduler

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var exclusiveJob, sharedJob = JobOptions{IsExclusive: true}, JobOptions{}

// newIdlePool returns a pool at its stack limit, with slotCount slots that have no stack.
func newIdlePool(slotCount int) *Pool {
	pool := &Pool{limiter: &ConcurrencyLimiter{}, stackLimit: slotCount, hasIdleCPU: func() bool { return false }}
	for range slotCount {
		pool.slots = append(pool.slots, &poolSlot{})
	}
	return pool
}

func TestSharedJobsArePackedOntoFewStacks(t *testing.T) {
	pool := newIdlePool(maxConcurrentPlans)
	exclusiveSlot := pool.acquireSlot(t.Context(), exclusiveJob)
	sharedSlot := pool.acquireSlot(t.Context(), sharedJob)
	require.NotSame(t, exclusiveSlot, sharedSlot)
	for range packedPlanCount - 1 {
		assert.Same(t, sharedSlot, pool.acquireSlot(t.Context(), sharedJob))
	}
	overflowSlot := pool.acquireSlot(t.Context(), sharedJob)
	assert.NotSame(t, sharedSlot, overflowSlot)
	assert.Equal(t, []int{1, packedPlanCount, 1}, []int{exclusiveSlot.jobCount, sharedSlot.jobCount, overflowSlot.jobCount})
}

func TestSharedJobsDoNotStarveAnExclusiveJob(t *testing.T) {
	pool := newIdlePool(1)
	sharedSlot := pool.acquireSlot(t.Context(), sharedJob)
	exclusiveRequest, sharedRequest := &slotRequest{exclusiveJob, make(chan *poolSlot, 1)}, &slotRequest{sharedJob, make(chan *poolSlot, 1)}
	pool.updateState(func() { pool.requests = append(pool.requests, exclusiveRequest, sharedRequest) })
	assert.Empty(t, exclusiveRequest.grantedSlot)
	assert.Empty(t, sharedRequest.grantedSlot)

	pool.releaseSlot(sharedSlot)
	require.Len(t, exclusiveRequest.grantedSlot, 1)
	assert.Empty(t, sharedRequest.grantedSlot)

	pool.releaseSlot(<-exclusiveRequest.grantedSlot)
	assert.Len(t, sharedRequest.grantedSlot, 1)
}

func TestCanceledRequestHoldsNoSlot(t *testing.T) {
	pool := newIdlePool(1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Nil(t, pool.acquireSlot(ctx, exclusiveJob))
	assert.False(t, pool.isSaturated())
}

func TestLimiterAdmitsFewerPlansWhenLatencyIncreases(t *testing.T) {
	countAdmittedPlans := func(latency time.Duration, maxPlans int) int {
		limiter := &ConcurrencyLimiter{MaxPlans: maxPlans}
		limiter.RecordLatency(time.Millisecond)
		for range maxConcurrentPlans + 1 {
			limiter.waiters = append(limiter.waiters, make(chan struct{}))
		}
		limiter.extraPlanCount = 0
		for range 500 {
			limiter.RecordLatency(latency)
		}
		return limiter.runningCount
	}
	assert.Equal(t, maxConcurrentPlans, countAdmittedPlans(time.Millisecond, 0))
	assert.Equal(t, minConcurrentPlans, countAdmittedPlans(time.Second, 0))
	assert.Equal(t, 2, countAdmittedPlans(time.Millisecond, 2))
}

func TestJobThatBlocksTheServiceSharesOnlyWithSuchJobs(t *testing.T) {
	pool, blockingJob := newIdlePool(2), JobOptions{BlocksService: true}
	sharedSlot, blockedSlot := pool.acquireSlot(t.Context(), sharedJob), pool.acquireSlot(t.Context(), blockingJob)
	assert.NotSame(t, sharedSlot, blockedSlot)
	assert.Same(t, blockedSlot, pool.acquireSlot(t.Context(), blockingJob))
	assert.Same(t, sharedSlot, pool.acquireSlot(t.Context(), sharedJob))
}

func TestSlowServiceGetsMoreStacksOnlyWhileTheCPUIsIdle(t *testing.T) {
	pool := newIdlePool(minBusyStackLimit)
	pool.stackLimit = 24
	assert.True(t, pool.canGrow())
	pool.startupDuration = 5 * time.Second
	assert.False(t, pool.canGrow())
	pool.hasIdleCPU = func() bool { return true }
	assert.True(t, pool.canGrow())
}
