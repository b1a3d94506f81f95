package discovery

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/scenarios"
)

// isolationProbeCount is the number of probes that must all indicate shared state, since one may be disturbed by CPU load.
const isolationProbeCount = 2

// HasForeignEffect reports whether a stack that received no order has a ledger entry. Its worker has then taken the job of another stack.
func HasForeignEffect(pool *scheduler.Pool) bool {
	stacks := pool.ListStacks()
	return len(stacks) > 1 && slices.ContainsFunc(stacks, func(state *executor.StackState) bool {
		return state.CountOrders() == 0 && state.Mocks != nil && state.Mocks.CountEffects() > 0
	})
}

// DetectSharedState sends one operation to two stacks, and reports whether the second stack already knew it.
// An error on the second stack indicates that too, since an `order` call fails if its reference exists.
// The executor must have the model of the operations, and no job may be running.
func DetectSharedState(ctx context.Context, pool *scheduler.Pool, planExecutor executor.Executor) (bool, error) {
	stacks := pool.WaitForStacks(ctx, 2)
	if len(stacks) < 2 {
		return false, context.Cause(ctx)
	}
	plan := scenarios.Plan{Name: "fault-free: the same operation on two stacks", Steps: []scenarios.Step{{Request: planExecutor.Model.BuildProbeRequest(1)}}}
	for range isolationProbeCount {
		options := executor.RunOptions{IsExclusive: true, IsDiscovery: true, HasShortTimeouts: true}
		var results [2]executor.Result
		for i := range results {
			var err error
			if results[i], err = planExecutor.ExecutePlan(ctx, stacks[i], plan, options); err != nil {
				return i > 0, err
			}
			options.Identity = results[i].Execution.GetIdentity()
			results[i].Execution.ReleaseState(0)
		}
		if !isKnownOperation(results[0].History, results[1].History) {
			return false, nil
		}
	}
	return true, nil
}

// isKnownOperation reports whether secondRun, which has the reference and the key of firstRun, shows state that firstRun created.
func isKnownOperation(firstRun, secondRun *history.History) bool {
	firstAttempt, secondAttempt := firstRun.Attempts[len(firstRun.Attempts)-1], secondRun.Attempts[len(secondRun.Attempts)-1]
	return secondRun.Orders[0].InitialRecordCount > firstRun.Orders[0].InitialRecordCount ||
		secondAttempt.IsReplayed && !firstAttempt.IsReplayed ||
		executor.IsAcknowledgement(firstAttempt.Class) && !executor.IsAcknowledgement(secondAttempt.Class) ||
		len(firstRun.Effects) > 0 && len(secondRun.Effects) == 0
}
