package executor

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// planController implements faults.PlanController for one fault of one step.
type planController struct {
	*Execution
	// planContext is the execution's context, because a concurrent request outlives the pause in which it was sent.
	planContext context.Context
	step        int
	fault       scenarios.Fault
	cancelStep  func()

	// withholdEvents sets withheldAt and releaseEvents before the fault is armed.
	withheldAt    history.Time
	releaseEvents func()
	// extraEventEffectID is set once SendExtraEvents has sent events about that effect.
	extraEventEffectID atomic.Pointer[string]
}

var _ faults.PlanController = (*planController)(nil)

func (c *planController) DisconnectClient() { c.cancelStep() }

// getIdleThreshold prefers the fault's own timeout to the one that the execution derives from the latency.
func (c *planController) getIdleThreshold() time.Duration {
	return cmp.Or(c.fault.IdleTimeout, c.Execution.getIdleThreshold())
}

func (c *planController) WaitUntilIdle(ctx context.Context) {
	c.recorder.RecordActivity()
	c.waitUntilBlocked(ctx, c.getIdleThreshold())
}

func (c *planController) RunConcurrentRequest(ctx context.Context, pausedInstance int) {
	// The handler of an early event may be paused in turn. The request that the event overtook then continues, and races it.
	if endEventPause := c.endEventPause.Load(); endEventPause != nil {
		(*endEventPause)()
	}
	if c.fault.WithholdsEvents() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		c.endEventPause.Store(&cancel)
	}
	// The default is a different instance, because an in-process lock can't serialize requests across instances.
	instance := pausedInstance + 1
	if c.fault.ConcurrentEvents != "" {
		c.sendConcurrentEvents(ctx, instance)
	}
	if c.fault.AwaitsWorkers {
		c.runWorkers(ctx, instance)
	}
	request := c.fault.ConcurrentRequest
	if request == nil {
		c.WaitUntilIdle(ctx)
		return
	}
	if c.target.FindOperation(request.Send).ParentName == c.plan.Steps[c.step-1].Send {
		// The request needs the ID in the response to the step's own request.
		waitContext, cancel := context.WithTimeout(ctx, c.getIdleThreshold())
		c.waitForResponses(waitContext)
		cancel()
	}
	op := c.resolveRequest(c.planContext, *request, 0)
	if op == nil {
		return
	}
	if request.Instance > 0 {
		instance = request.Instance - 1
	}
	startTime, timeout, advanceCount := history.Now(), c.getLeaseTimeout(), 0
	for round := 1; ctx.Err() == nil; round++ {
		responses, requestSent := make(chan history.ResponseClass, 1), make(chan struct{})
		attemptContext, cancel := context.WithCancel(ctx)
		c.backgroundTasks.Go(func() {
			defer cancel()
			responses <- c.sendAttempt(c.planContext, op, attemptOptions{step: c.step, instance: instance, isReturn: request.IsReturn, onSent: func() { close(requestSent) }})
		})
		select {
		case <-requestSent:
		case <-attemptContext.Done():
		}
		if !c.fault.RetriesUntilFinal {
			c.waitUntilBlocked(attemptContext, c.getIdleThreshold())
			return
		}
		// After a lease expires, the service may admit the request although the first request is still running.
		concurrency.SleepContext(attemptContext, timeout-history.Now().Sub(startTime))
		select {
		case class := <-responses:
			if isFinal(class) || history.Now().Sub(startTime) > timeout {
				return
			}
			if !c.skipIdleTime(ctx, &advanceCount, true) {
				concurrency.SleepContext(ctx, getBackoff(round)/2)
			}
		default:
			return
		}
	}
}

func (c *planController) KillInstance(ctx context.Context, instance int, disconnectSignal <-chan struct{}) bool {
	if c.options.batchMember != nil {
		return c.waitForSharedKill(ctx, instance, disconnectSignal)
	}
	return c.stack.KillInstance(ctx, instance)
}

func (c *planController) SuspendInstance(ctx context.Context, instance int) {
	resumeInstance := c.stack.FreezeInstance(instance)
	defer resumeInstance()
	// The other instance may be blocked on a lock that the frozen instance holds, so the wait needs a timeout.
	ctx, cancel := context.WithTimeout(ctx, c.getLeaseTimeout())
	defer cancel()
	c.waitUntilSettled(ctx, settleOptions{shouldRetry: true, step: c.step, awaitsTakeover: true})
}

// getLeaseTimeout returns a duration that exceeds every lease of the service. A longer lease would leave work unfinished after a kill.
func (c *planController) getLeaseTimeout() time.Duration {
	return c.getSettleTimeout(properties.Unfinished)
}
