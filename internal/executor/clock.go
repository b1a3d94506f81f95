package executor

import (
	"context"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
)

const (
	// settleAdvanceCount is the number of advances that cover a settle timeout. Each lets one more retry of a job become due.
	settleAdvanceCount = 16
	// minTimerDuration is the real time that a service gets to run the timers which an advance has made due.
	minTimerDuration = 100 * time.Millisecond
	// maxSingleAdvance is below 2^31 ms. After a longer jump, libuv's remaining poll timeout overflows and Node's timers don't fire.
	maxSingleAdvance = 24 * 24 * time.Hour
	// defaultKeyRetention is the time for which a client assumes that a service without `contract.key-retention` keeps its keys.
	defaultKeyRetention = 10 * time.Minute
)

// advanceClock advances the fake clock. Unless isWhileSettling is set, keys and other objects expire, and billing periods begin.
func (e *Execution) advanceClock(ctx context.Context, duration time.Duration, isWhileSettling bool) {
	e.withLock(func(h *history.History) {
		h.ClockAdvances = append(h.ClockAdvances[:len(h.ClockAdvances):len(h.ClockAdvances)], history.ClockAdvance{At: history.Now(), Duration: duration, IsWhileSettling: isWhileSettling})
		for _, op := range e.operations {
			if !isWhileSettling && op.attemptCount > 0 {
				e.ageOperation(op, &h.Operations[op.index], duration)
			}
		}
	})
	e.abortUnlessCanceled(ctx, e.stack.AdvanceClock(ctx, duration, !isWhileSettling))
	e.recorder.RecordActivity()
	e.invalidateLookups()
}

func (e *Execution) runAdvanceStep(ctx context.Context, duration time.Duration) {
	e.waitUntilBlocked(ctx, e.getIdleThreshold())
	for ; duration > 0 && ctx.Err() == nil; duration -= maxSingleAdvance {
		e.advanceClock(ctx, min(duration, maxSingleAdvance), false)
		e.abortUnlessCanceled(ctx, e.stack.RunNudgeCommand(ctx))
		e.waitForTimers(ctx)
	}
}

// ageOperation requires Execution.mu.
func (e *Execution) ageOperation(op *operation, recordedOperation *history.Operation, duration time.Duration) {
	previousAge, keyRetention := op.age, e.target.Contract.KeyRetention
	if op.age += duration; keyRetention == 0 {
		keyRetention = defaultKeyRetention
	}
	// The service may take a retry with an expired key for a new operation.
	if op.isKeyExpired = recordedOperation.Key != "" && op.age >= keyRetention; op.isKeyExpired {
		recordedOperation.IsAbandoned = true
	}
	if period, baseline := op.spec.BillingPeriod, &recordedOperation.Baseline; period > 0 {
		newPeriodCount := int(op.age/period - previousAge/period)
		baseline.RecordCount += newPeriodCount * (baseline.RecordCount / max(1, baseline.PeriodCount))
		baseline.PeriodCount = max(1, baseline.PeriodCount) + newPeriodCount
	}
}

// waitForTimers lets the service run the work that an advance has made due.
func (e *Execution) waitForTimers(ctx context.Context) {
	concurrency.SleepContext(ctx, minTimerDuration)
	e.waitUntilBlocked(ctx, e.getIdleThreshold())
}

// canSkipIdleTime reports whether a part of a long `settle` remains after advanceCount advances.
func (e *Execution) canSkipIdleTime(advanceCount int) bool {
	return e.target.Service.FakeSettleTimeout > 0 && advanceCount < settleAdvanceCount && e.options.IsExclusive
}

// skipIdleTime advances the clock by one part of a long `settle`, and reports whether it did. advanceCount counts the calls of one wait.
func (e *Execution) skipIdleTime(ctx context.Context, advanceCount *int, mayHaveOpenCall bool) (hasAdvanced bool) {
	if !e.canSkipIdleTime(*advanceCount) || !e.stack.IsReady() {
		return false
	}
	// An advance would end the timeouts of work in progress.
	if e.waitUntilBlocked(ctx, e.getIdleThreshold()); !mayHaveOpenCall && e.recorder.GetState().OpenCallCount > 0 {
		return false
	}
	*advanceCount++
	e.advanceClock(ctx, (e.target.Service.FakeSettleTimeout*3/2/settleAdvanceCount + time.Second).Truncate(time.Second), true)
	e.waitForTimers(ctx)
	return true
}

func (c *planController) RunDowntime(ctx context.Context, providerName string) (hasRun bool) {
	defer c.stack.FreezeAllInstances()()
	if keyRetention := c.stack.Mocks.GetKeyRetention(providerName); c.stack.Clock != nil {
		c.advanceClock(ctx, (keyRetention + time.Minute).Truncate(time.Second), false)
	} else {
		concurrency.SleepContext(ctx, keyRetention)
		c.stack.Mocks.ExpireObjects(keyRetention)
	}
	for index := range c.stack.CountInstances() {
		hasRun = c.stack.KillInstance(ctx, index) || hasRun
	}
	return hasRun
}
