package executor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/properties"
)

const (
	// initialRetryCount is the maximum number of retries, before the first lookup, of an operation without a final response.
	initialRetryCount = 5
	// nudgeInterval is the period of the `nudge` command while work is unfinished. It repeats because a failed job is rescheduled.
	nudgeInterval = 250 * time.Millisecond
	// maxLookupInterval bounds the time between lookups, since a store without a link can change unobserved.
	maxLookupInterval = 150 * time.Millisecond
)

func (e *Execution) getSettleTimeout(firmness properties.Firmness) time.Duration {
	return GetSettleTimeout(e.target.Service.SettleTimeout, firmness)
}

// getSenderTimeout returns how long a timeout fault of the plan waits for its sender.
func (e *Execution) getSenderTimeout() time.Duration {
	maxTimeout := GetMaxSenderTimeout(e.target.Service.MaxTimeout, e.plan)
	return min(cmp.Or(e.options.SenderTimeout, maxTimeout), maxTimeout)
}

// getIdleThreshold returns the duration of inactivity after which a service is considered blocked or finished.
func (e *Execution) getIdleThreshold() time.Duration {
	return min(max(30*time.Millisecond, 4*e.executor.Latency.GetAverageLatency()), time.Second)
}

// waitUntilSettled retries, observes and evaluates until no resolvable finding remains, or the timeout expires.
func (e *Execution) waitUntilSettled(ctx context.Context, options settleOptions) (evaluation properties.Evaluation) {
	startTime := history.Now()
	round := e.sendInitialRetries(ctx, options)
	lastProgressTime, lastNudgeTime := startTime, startTime
	lastLookupTime, isLookupCurrent := history.Now(), true
	var previousHistory *history.History
	advanceCount, lastFaultAt := 0, history.Time(0)
	// workStartTime is the end of the last wait. The retries, lookups and evaluation since then are the cost of a round.
	workStartTime := lastLookupTime
	for ctx.Err() == nil {
		state := e.recorder.GetState()
		if options.stopCondition != nil && options.stopCondition(state) {
			break
		}
		// An observation blocks until an instance has restarted.
		wasReady := e.stack.IsReady()
		isStable := e.observeState(ctx, options.orderName) && state.OpenCallCount == 0
		h := e.copyHistory()
		evaluation = e.evaluateHistory(h)
		if previousHistory != nil && hasProgressed(previousHistory, h) {
			lastProgressTime, advanceCount = history.Now(), 0
		}
		if state.LastFaultAt != lastFaultAt {
			lastFaultAt, advanceCount = state.LastFaultAt, 0
		}
		timeout := e.buildWaitPolicy(options).getTimeout(h, evaluation.Findings)
		if timeout > 0 && (!wasReady || !e.stack.IsReady()) {
			// The settle timeout starts when the service is running again.
			startTime = history.Now()
		}
		now, timeoutStart := history.Now(), max(lastProgressTime, startTime, state.LastFaultAt)
		action := waitState{
			timeout: timeout, sinceStart: now.Sub(max(startTime, state.LastFaultAt)), sinceProgress: now.Sub(timeoutStart),
			isStable: isStable, isLookupCurrent: isLookupCurrent, copyCount: e.plan.GetCopyCount(),
			hasFakeTimeLeft:     evaluation.HasSignificantFinding() && e.canSkipIdleTime(advanceCount),
			mayHaveDetachedWork: !options.hasNoNewFaults && options.step == 0 && hasDetachedRequest(h) && now.Sub(state.LastActivityAt) < e.getIdleThreshold(),
		}.decideAction()
		if action == stopWaiting {
			if timeout > 0 && options.shouldRetry && options.orderName == "" && !options.awaitsTakeover {
				e.markFindingsExpired(evaluation.Findings)
			}
			break
		} else if action == waitForIdle {
			e.waitUntilIdle(ctx, e.getIdleThreshold())
			e.invalidateLookups()
		}
		if timeout > 0 && now.Sub(lastNudgeTime) > nudgeInterval && !e.target.Service.NudgeCommand.IsZero() {
			e.abortUnlessCanceled(ctx, e.stack.RunNudgeCommand(ctx))
			// The duration of the nudge command is excluded from the settle timeout.
			lastNudgeTime = history.Now()
			startTime += lastNudgeTime - now
		}
		// A frozen instance keeps its call open, and only the end of its lease lets another take over.
		isWaitingForWork := timeout > 0 && round > 1 && (isStable || options.awaitsTakeover) && evaluation.HasSignificantFinding()
		if round, previousHistory = round+1, h; isWaitingForWork && e.skipIdleTime(ctx, &advanceCount, options.awaitsTakeover) {
			startTime += history.Now() - now
		} else if timeout > 0 || state.OpenCallCount > 0 {
			e.waitForActivity(ctx, getScaledBackoff(round, now.Sub(workStartTime)), timeout-now.Sub(timeoutStart))
		}
		workStartTime = history.Now()
		if options.shouldRetry {
			e.retryOperations(ctx, e.selectOperations(evaluation.OperationsToRetry, options.orderName), options.step)
		}
		// The last observation before the timeout expires always has new lookups.
		if isLookupCurrent = e.mayHaveChangedRecords(lastLookupTime) || history.Now().Sub(timeoutStart) > timeout; isLookupCurrent {
			lastLookupTime = history.Now()
			e.invalidateAffectedLookups(evaluation.Findings)
		}
	}
	return evaluation
}

// sendInitialRetries retries the operations without a final response, and returns the number of rounds.
func (e *Execution) sendInitialRetries(ctx context.Context, options settleOptions) (roundCount int) {
	startTime := history.Now()
	for ; options.shouldRetry && roundCount < initialRetryCount && ctx.Err() == nil && len(e.listUnresolvedOperations(options.orderName)) > 0; roundCount++ {
		if history.Now().Sub(startTime) > client.ResponseTimeout {
			break
		} else if roundCount > 0 {
			e.waitForActivity(ctx, getBackoff(roundCount), 0)
		}
		e.retryOperations(ctx, e.listUnresolvedOperations(options.orderName), options.step)
	}
	return roundCount
}

func (e *Execution) buildWaitPolicy(options settleOptions) waitPolicy {
	e.mu.Lock()
	defer e.mu.Unlock()
	return waitPolicy{
		RunOptions: e.options, settleOptions: options, hasFaults: len(e.plan.ListFaults()) > 0, idleThreshold: e.getIdleThreshold(),
		isConfirmed: e.executor.IsConfirmed, expiredSummaries: e.expiredSummaries,
	}
}

// mayHaveChangedRecords reports whether the records may have changed after lookupTime.
// An exclusive plan records every message to a store behind a link, so it can exclude a change for up to maxLookupInterval.
func (e *Execution) mayHaveChangedRecords(lookupTime history.Time) bool {
	return !e.options.IsExclusive || !e.stack.HasStoreLinks() || e.recorder.GetState().LastActivityAt >= lookupTime || history.Now().Sub(lookupTime) > maxLookupInterval
}

// markFindingsExpired records that findings have persisted for a full timeout, so that tolerated findings aren't waited for again.
func (e *Execution) markFindingsExpired(findings []properties.Finding) {
	e.withLock(func(*history.History) {
		for _, f := range findings {
			e.expiredSummaries = append(e.expiredSummaries, f.Summary)
		}
	})
}

func (e *Execution) invalidateAffectedLookups(findings []properties.Finding) {
	e.withLock(func(*history.History) {
		for _, f := range findings {
			for _, orderIndex := range f.Orders {
				e.orders[orderIndex].isLookupCurrent = false
			}
		}
	})
}

// waitForActivity waits until the service sends a message, or for backoff. A positive maxWait caps the backoff.
func (e *Execution) waitForActivity(ctx context.Context, backoff, maxWait time.Duration) {
	startTime := history.Now()
	if maxWait > 0 {
		backoff = min(backoff, maxWait)
	}
	select {
	case <-e.recorder.GetState().ChangeSignal:
		// Debounce: an observation during a burst of messages, or after each of many retries, would be outdated at once.
		concurrency.SleepContext(ctx, backoff/2-history.Now().Sub(startTime))
		e.waitUntilIdle(ctx, 2*time.Millisecond)
	case <-time.After(backoff):
	case <-ctx.Done():
	}
}

// listUnresolvedOperations returns the operations whose latest attempt has no final response, unless they are abandoned.
func (e *Execution) listUnresolvedOperations(orderName string) []*operation {
	var indexes []int
	e.withLock(func(h *history.History) {
		for i, op := range e.operations {
			if op.needsRetry && !h.Operations[i].IsAbandoned {
				indexes = append(indexes, i)
			}
		}
	})
	return e.selectOperations(indexes, orderName)
}

// selectOperations returns the operations at indexes that belong to orderName, without filtering if orderName is "".
func (e *Execution) selectOperations(indexes []int, orderName string) (operations []*operation) {
	e.withLock(func(*history.History) {
		for _, i := range indexes {
			if op := e.operations[i]; orderName == "" || op.order.name == orderName {
				operations = append(operations, op)
			}
		}
	})
	return operations
}

// maxConcurrentRetries keeps the retries after a burst from sustaining the overload that the service must recover from.
const maxConcurrentRetries = 8

// retryOperations sends one more attempt of each operation. It starts no attempt after one has got no response, since each could take a full timeout.
func (e *Execution) retryOperations(ctx context.Context, operations []*operation, step int) {
	for batch := range slices.Chunk(operations, maxConcurrentRetries) {
		classes, _ := concurrency.MapSlice(batch, func(op *operation) (history.ResponseClass, error) {
			return e.sendAttempt(ctx, op, attemptOptions{step: step, instance: anyInstance}), nil
		})
		if slices.Contains(classes, history.NoResponse) {
			return
		}
	}
}
