package scheduler

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/machine"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	// If the latency is below lowLatencyThreshold, one stack runs up to packedPlanCount plans. That uses far less CPU than
	// distributing them over processes with cold caches, and it makes their writes contend.
	lowLatencyThreshold = 10 * time.Millisecond
	packedPlanCount     = 16
	// longWaitDelay is the duration after which a job with MayWaitLong is assumed to be idle.
	longWaitDelay = time.Second
)

// JobOptions specify the resources that a job requires from the pool.
type JobOptions struct {
	// IsExclusive means that no other job may use the stack at the same time.
	IsExclusive bool
	// IsMostlyIdle exempts the job from the ConcurrencyLimiter.
	IsMostlyIdle bool
	// MayWaitLong exempts the job from the ConcurrencyLimiter after longWaitDelay.
	MayWaitLong bool
	// BlocksService means that the job may occupy a worker of the service for long, so it shares a stack only with other such jobs.
	BlocksService bool
	// NeedsTemporaryStack means that the job must neither depend on the state that other jobs have left, nor affect later jobs.
	NeedsTemporaryStack bool
}

// poolSlot holds a stack and the state of the jobs that run on it.
type poolSlot struct {
	stack           *executor.StackState
	jobCount        int
	options         JobOptions
	lastReleaseTime time.Time
}

// slotRequest is a job that waits for a slot.
type slotRequest struct {
	options     JobOptions
	grantedSlot chan *poolSlot
}

// Pool runs jobs on stacks, and starts another stack whenever a job has to wait.
// A plan spends most of its time waiting for a lease or a timeout, so many plans can run on few cores.
type Pool struct {
	startStack          func(context.Context) (*executor.StackState, error)
	limiter             *ConcurrencyLimiter
	ctx                 context.Context
	cancel              context.CancelFunc
	workers             sync.WaitGroup
	temporaryStackSlots *semaphore.Weighted
	hasIdleCPU          func() bool
	// availableMemory is measured before the first stack starts.
	availableMemory uint64

	mu    sync.Mutex
	slots []*poolSlot
	// requests is a FIFO queue.
	requests   []*slotRequest
	stackLimit int
	// startupDuration is that of the second stack, or of the first until there is a second.
	startupDuration time.Duration
	startingCount   int
	lastStartTime   time.Time
	startError      error
}

// NewPool starts the first of at most stackLimit stacks. The caller must Close the pool.
func NewPool(ctx context.Context, stackLimit int, limiter *ConcurrencyLimiter, startStack func(context.Context) (*executor.StackState, error)) (*Pool, error) {
	p := &Pool{
		startStack: startStack, limiter: limiter, stackLimit: stackLimit,
		hasIdleCPU: new(machine.CPUMonitor).HasIdleCPU, availableMemory: machine.GetAvailableMemory(),
	}
	firstStack, err := startStack(ctx)
	if err != nil {
		return nil, err
	}
	p.slots, p.startupDuration, limiter.isUnderloaded = []*poolSlot{{stack: firstStack}}, firstStack.GetStartupDuration(), p.isUnderloaded
	p.limitStacksByMemory(firstStack)
	p.temporaryStackSlots = semaphore.NewWeighted(int64(max(1, p.stackLimit/stacksPerTemporaryStack)))
	p.ctx, p.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return p, nil
}

// findFreeSlot returns the slot for a job, or nil. Shared jobs are packed onto few stacks, whose connections are open.
// An exclusive job is assigned the stack that has been idle longest, which is the least likely to be finishing earlier work.
func (p *Pool) findFreeSlot(options JobOptions) (bestSlot *poolSlot) {
	maxJobCount := max(2, maxConcurrentPlans/p.stackLimit)
	if options.BlocksService || p.limiter.getMinLatency() < lowLatencyThreshold {
		maxJobCount = max(maxJobCount, packedPlanCount)
	}
	for _, slot := range p.slots {
		isFree := slot.jobCount == 0 || !options.IsExclusive && !slot.options.IsExclusive && options.BlocksService == slot.options.BlocksService && slot.jobCount < maxJobCount
		if isFree && (bestSlot == nil || slot.jobCount > bestSlot.jobCount ||
			slot.jobCount == bestSlot.jobCount && slot.lastReleaseTime.Before(bestSlot.lastReleaseTime) == options.IsExclusive) {
			bestSlot = slot
		}
	}
	return bestSlot
}

// updateState calls update under the lock, and then grants slots in FIFO order, so that shared jobs can't starve an exclusive job.
func (p *Pool) updateState(update func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	update()
	for len(p.requests) > 0 {
		request := p.requests[0]
		slot := p.findFreeSlot(request.options)
		if slot == nil {
			return
		}
		slot.jobCount, slot.options, p.requests = slot.jobCount+1, request.options, p.requests[1:]
		request.grantedSlot <- slot
	}
}

func (p *Pool) releaseSlot(slot *poolSlot) {
	p.updateState(func() { slot.jobCount, slot.lastReleaseTime = slot.jobCount-1, time.Now() })
}

// acquireSlot waits for a slot. It returns nil if ctx is done first.
func (p *Pool) acquireSlot(ctx context.Context, options JobOptions) *poolSlot {
	request := &slotRequest{options: options, grantedSlot: make(chan *poolSlot, 1)}
	p.updateState(func() { p.requests = append(p.requests, request) })
	for ctx.Err() == nil {
		select {
		case slot := <-request.grantedSlot:
			return slot
		case <-time.After(5 * time.Millisecond):
			p.addStack()
		case <-ctx.Done():
		}
	}
	p.updateState(func() {
		p.requests = slices.DeleteFunc(p.requests, func(other *slotRequest) bool { return other == request })
	})
	if len(request.grantedSlot) > 0 {
		p.releaseSlot(<-request.grantedSlot)
	}
	return nil
}

// SubmitJob waits for a stack, and then starts job as a goroutine of group. It returns false if ctx is done first.
func (p *Pool) SubmitJob(ctx context.Context, options JobOptions, group *sync.WaitGroup, job func(*executor.StackState)) bool {
	if options.NeedsTemporaryStack && p.CanStartTemporaryStack() {
		group.Go(func() { p.runOnTemporaryStack(ctx, job) })
		return true
	}
	releasePermit := func() {}
	if !options.IsMostlyIdle {
		if releasePermit = p.limiter.acquirePermit(ctx); releasePermit == nil {
			return false
		}
	}
	slot := p.acquireSlot(ctx, options)
	if slot == nil {
		releasePermit()
		return false
	}
	group.Go(func() {
		releasePermitOnce := sync.OnceFunc(releasePermit)
		defer releasePermitOnce()
		if options.MayWaitLong {
			defer time.AfterFunc(longWaitDelay, releasePermitOnce).Stop()
		}
		defer p.releaseSlot(slot)
		job(slot.stack)
	})
	return true
}

// RunJob runs job on a stack and waits for it.
func (p *Pool) RunJob(ctx context.Context, options JobOptions, job func(*executor.StackState) error) (err error) {
	var group sync.WaitGroup
	if !p.SubmitJob(ctx, options, &group, func(state *executor.StackState) { err = job(state) }) {
		return context.Cause(ctx)
	}
	group.Wait()
	return err
}

// RunPlan runs a plan whose history isn't stored, and releases its execution.
func (p *Pool) RunPlan(ctx context.Context, planExecutor executor.Executor, plan scenarios.Plan, options executor.RunOptions) (result executor.Result, err error) {
	jobOptions := JobOptions{IsExclusive: options.IsExclusive, MayWaitLong: plan.MayWaitLong(), NeedsTemporaryStack: plan.NeedsTemporaryStack()}
	err = p.RunJob(ctx, jobOptions, func(state *executor.StackState) error {
		if result, err = planExecutor.ExecutePlan(ctx, state, plan, options); err == nil {
			result.Execution.ReleaseState(0)
		}
		return err
	})
	return result, err
}

// isSaturated reports whether the pool can't grow and every stack is in use.
func (p *Pool) isSaturated() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.canGrow() && p.findFreeSlot(JobOptions{IsExclusive: true}) == nil
}

// GetStackLimit returns the maximum number of stacks. The limit decreases if stacks use much memory or fail to start.
func (p *Pool) GetStackLimit() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stackLimit
}

// GetStartError returns the error that stopped the pool from growing, or nil.
func (p *Pool) GetStartError() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.startError
}

// ListStacks returns the running stacks, in the order in which they started.
func (p *Pool) ListStacks() (stacks []*executor.StackState) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, slot := range p.slots {
		stacks = append(stacks, slot.stack)
	}
	return stacks
}

// Close stops all stacks. All jobs must have returned.
func (p *Pool) Close() {
	p.cancel()
	p.workers.Wait()
	var group sync.WaitGroup
	for _, slot := range p.slots {
		group.Go(slot.stack.Close)
	}
	group.Wait()
}
