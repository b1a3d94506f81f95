package executor

import (
	"context"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// sendSequentialRequests sends the copies of a `send` step. It stops at a request without a response, since each
// further request could take a full timeout.
func (e *Execution) sendSequentialRequests(ctx context.Context, request scenarios.Request, operations []*operation, step int) {
	for i, op := range operations {
		options := attemptOptions{step: step, instance: i, allowsFaults: true}
		if request.Instance > 0 {
			options.instance = request.Instance - 1
		}
		if op != nil && e.sendAttempt(ctx, op, options) == history.NoResponse {
			return
		}
	}
}

// waitForCopiedFaults keeps the step active while a worker still reaches one copy after another.
func (e *Execution) waitForCopiedFaults(ctx context.Context) {
	for unmatchedCount := e.recorder.GetState().UnmatchedFaultCount; unmatchedCount > 0; {
		e.abortUnlessCanceled(ctx, e.stack.RunNudgeCommand(ctx))
		e.waitForState(ctx, func(s faults.State) bool { return s.UnmatchedFaultCount < unmatchedCount }, e.getSettleTimeout(properties.Standing))
		previousCount := unmatchedCount
		if unmatchedCount = e.recorder.GetState().UnmatchedFaultCount; unmatchedCount == previousCount {
			return
		}
	}
}

// waitForRecoveryFromBurst reports whether the instance that received the plan's burst, if any, accepts a new order.
// It precedes the lookups, each of which would take a full timeout on a blocked instance.
func (e *Execution) waitForRecoveryFromBurst(ctx context.Context) (hasRecovered bool) {
	for _, step := range e.plan.Steps {
		if step.CopyCount > 0 && len(step.Race) > 0 {
			// A service that handles one request at a time may still be working on requests whose clients have timed out.
			drainDuration := 2 * time.Duration(step.CopyCount*len(step.Race)) * e.executor.Latency.GetAverageLatency()
			return e.sendProbes(ctx, step.Race[0].Instance-1, e.getSettleTimeout(properties.Unfinished)+drainDuration)
		}
	}
	return true
}

// evaluateBlockedService evaluates the history without retries, records or balance, which a blocked service can't provide.
func (e *Execution) evaluateBlockedService() properties.Evaluation {
	effects := e.listExecutionEffects()
	e.withLock(func(h *history.History) {
		h.Effects, h.Balance, h.States, h.SideEffects = effects, nil, nil, nil
		for i := range h.Operations {
			h.Operations[i].IsAbandoned = true
		}
		for i := range h.Orders {
			h.Lookups = append(h.Lookups, history.LookupResult{Order: i, IsIncomplete: true})
		}
	})
	return e.evaluateHistory(e.copyHistory())
}
