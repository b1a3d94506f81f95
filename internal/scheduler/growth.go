package scheduler

import (
	"context"
	"runtime"
	"time"

	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/machine"
)

// This file decides how many stacks the pool has, from what one costs in time and memory.

const (
	// startupAllowance is the share of the startup time for which each permitted stack accounts. A service that starts
	// within it gets every stack, and a slower one proportionally fewer, unless the CPU is idle.
	startupAllowance  = 125 * time.Millisecond
	minBusyStackLimit = 3
	// memoryShareDivisor leaves the other half of the memory to the growth of the services, and to the temporary stacks.
	memoryShareDivisor = 2
	// stacksPerCore keeps a core busy, since a plan waits for about three quarters of its time.
	stacksPerCore = 4
	// startSpacing lets the CPU usage of one start show before the next start is decided.
	startSpacing = time.Second
)

// getBusyStackLimit returns the number of stacks that may start although the CPU is busy. The caller holds mu.
func (p *Pool) getBusyStackLimit() int {
	if p.startupDuration <= 2*startupAllowance {
		return p.stackLimit
	}
	return min(p.stackLimit, max(minBusyStackLimit, int(time.Duration(p.stackLimit)*startupAllowance/p.startupDuration)))
}

// canGrow reports whether another stack is worth its start. The caller holds mu.
func (p *Pool) canGrow() bool {
	stackCount := len(p.slots) + p.startingCount
	return stackCount < p.getBusyStackLimit() || stackCount < p.stackLimit && p.hasIdleCPU()
}

// addStack starts one more stack in the background, if the pool can grow. Starts overlap only while the CPU is idle.
func (p *Pool) addStack() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil || !p.canGrow() || p.startingCount > 0 && (time.Since(p.lastStartTime) < startSpacing || !p.hasIdleCPU()) {
		return
	}
	p.startingCount, p.lastStartTime = p.startingCount+1, time.Now()
	p.workers.Go(func() {
		state, err := p.startStack(p.ctx)
		if err == nil {
			p.limitStacksByMemory(p.ListStacks()[0])
		}
		p.updateState(func() {
			if p.startingCount--; err != nil {
				p.stackLimit, p.startError = len(p.slots), err
				return
			}
			// The first stack's start time includes compilers and the database server, so the second stack's is measured.
			if p.slots = append(p.slots, &poolSlot{stack: state}); len(p.slots) == 2 {
				p.startupDuration = state.GetStartupDuration()
			}
		})
	})
}

// limitStacksByMemory lowers the stack limit to the number of stacks like state that fit into the memory.
func (p *Pool) limitStacksByMemory(state *executor.StackState) {
	if byteCount := machine.GetResidentMemory(state.ListProcessGroups()); byteCount > 0 {
		p.updateState(func() {
			p.stackLimit = int(min(uint64(p.stackLimit), max(uint64(len(p.slots)), p.availableMemory/memoryShareDivisor/byteCount)))
		})
	}
}

// WaitForStacks starts stacks until there are count of them, the limit is reached or ctx is done, and returns the running stacks.
// count must not exceed minBusyStackLimit.
func (p *Pool) WaitForStacks(ctx context.Context, count int) []*executor.StackState {
	for ctx.Err() == nil && len(p.ListStacks()) < min(count, p.GetStackLimit()) {
		p.addStack()
		concurrency.SleepContext(ctx, 5*time.Millisecond)
	}
	return p.ListStacks()
}

// StartStacksAhead uses idle CPU to start stacks of a slow service before any job waits for them, until stop is called.
func (p *Pool) StartStacksAhead() (stop func()) {
	ctx, cancel := context.WithCancel(p.ctx)
	p.workers.Go(func() {
		for ; ctx.Err() == nil; concurrency.SleepContext(ctx, startSpacing/4) {
			if p.getStartupDuration() >= slowStartThreshold && len(p.ListStacks()) < stacksPerCore*runtime.GOMAXPROCS(0) && p.hasIdleCPU() {
				p.addStack()
			}
		}
	})
	return cancel
}

// getStartupDuration returns how long an instance of the service takes to start.
func (p *Pool) getStartupDuration() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.startupDuration
}

// isUnderloaded reports whether the CPU is partly idle and each job has a stack to itself, so that no plan slows another down.
func (p *Pool) isUnderloaded() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, slot := range p.slots {
		if slot.jobCount > 1 && !slot.options.BlocksService {
			return false
		}
	}
	return p.hasIdleCPU()
}
