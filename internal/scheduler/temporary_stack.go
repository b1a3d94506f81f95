package scheduler

import (
	"context"

	"github.com/paytwice/paytwice/internal/executor"
)

// stacksPerTemporaryStack limits the temporary stacks, which run in addition to the pool's own.
const stacksPerTemporaryStack = 6

// CanStartTemporaryStack reports whether JobOptions.NeedsTemporaryStack has an effect.
func (p *Pool) CanStartTemporaryStack() bool { return p.GetStackLimit() > 1 }

// runOnTemporaryStack runs job on a new stack, and then closes that stack. If the stack doesn't start, job gets an exclusive slot.
func (p *Pool) runOnTemporaryStack(ctx context.Context, job func(*executor.StackState)) {
	if p.temporaryStackSlots.Acquire(ctx, 1) == nil {
		defer p.temporaryStackSlots.Release(1)
		if state, err := p.startStack(ctx); err == nil {
			defer state.Close()
			job(state)
			return
		}
	}
	// The job has been accepted, so it must run even if ctx is done.
	if slot := p.acquireSlot(p.ctx, JobOptions{IsExclusive: true}); slot != nil {
		defer p.releaseSlot(slot)
		job(slot.stack)
	}
}
