package discovery

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/scenarios"
)

// maxFlowRunCount bounds the fault-free runs of a flow whose runs keep disagreeing.
const maxFlowRunCount = 9

// DiscoverFlows adds the flows and their messages to operationsResult, which DiscoverOperations returned.
func DiscoverFlows(ctx context.Context, config Config, operationsResult Result) (Result, error) {
	d := &discoverer{Config: config, target: config.Resources.Target, profile: operationsResult.Profile, model: operationsResult.Model}
	selectedOperations := slices.DeleteFunc(slices.Clone(d.profile.Operations), func(o scenarios.Operation) bool {
		return len(config.OperationNames) > 0 && !slices.Contains(config.OperationNames, o.Name)
	})
	flows, err := concurrency.MapSlice(selectedOperations, func(o scenarios.Operation) ([]discoveredFlow, error) { return d.discoverOperationFlows(ctx, &o) })
	result := Result{Profile: d.profile, Model: d.model}
	for _, flow := range slices.Concat(flows...) {
		result.Profile.Flows = append(result.Profile.Flows, flow.Flow)
		result.UnstableMessages = append(result.UnstableMessages, flow.unstableMessages...)
	}
	return result, err
}

type discoveredFlow struct {
	scenarios.Flow
	unstableMessages []scenarios.UnstableMessage
}

// discoverOperationFlows discovers the default flow of operation, and then the flows that are derived from its messages.
func (d *discoverer) discoverOperationFlows(ctx context.Context, operation *scenarios.Operation) ([]discoveredFlow, error) {
	defaultFlow, err := d.discoverMessages(ctx, d.profile.BuildDefaultFlow(operation, d.hasTrailingWork))
	if err != nil {
		return nil, err
	}
	var derivedFlows []scenarios.Flow
	if !operation.Baseline.ExpectsRefusal {
		derivedFlows = append(derivedFlows, defaultFlow.BuildReplayFlow(d.hasTrailingWork(operation.Name)))
	}
	if slices.Contains(d.profile.Families, faults.OnProvider) {
		derivedFlows = append(derivedFlows, defaultFlow.BuildOutcomeFlows(d.Resources.GetForcibleOutcomes)...)
		derivedFlows = append(derivedFlows, defaultFlow.BuildLateOutcomeFlows()...)
		derivedFlows = append(derivedFlows, defaultFlow.BuildEarlyReturnFlows(operation)...)
	}
	flows, err := concurrency.MapSlice(derivedFlows, func(flow scenarios.Flow) (discoveredFlow, error) { return d.discoverMessages(ctx, flow) })
	return append([]discoveredFlow{defaultFlow}, flows...), err
}

// discoverMessages finds the messages of flow, and those of each order in which its events can be staged.
func (d *discoverer) discoverMessages(ctx context.Context, flow scenarios.Flow) (discoveredFlow, error) {
	isPoll := d.Resources.BackgroundTraffic.IsPoll
	if !d.hasOutboundLinks() {
		flow.DiscoverMessages(nil, isPoll)
		return discoveredFlow{Flow: flow}, nil
	}
	var unstableMessages []scenarios.UnstableMessage
	err := d.runUntilDecided(ctx, flow.BuildPlan("fault-free: "+flow.Name, nil), func(histories []*history.History) bool {
		unstableMessages = flow.DiscoverMessages(histories, isPoll)
		return !slices.ContainsFunc(unstableMessages, func(m scenarios.UnstableMessage) bool {
			return m.IsUndecided && (m.Role != history.Store || !d.SkipsStores)
		})
	})
	if err != nil || d.SkipsStores {
		return discoveredFlow{flow, unstableMessages}, err
	}
	_, err = concurrency.MapSlice(d.profile.ListEventStagings(&flow), func(staging scenarios.EventStaging) (struct{}, error) {
		return struct{}{}, d.runUntilDecided(ctx, staging.Plan, func(histories []*history.History) bool { return staging.DiscoverMessages(histories, isPoll) })
	})
	return discoveredFlow{flow, unstableMessages}, err
}

// runUntilDecided runs plan several times on one stack, so that a message which only a cold service sends, for example to fill
// a cache, is in only the first run. It adds runs while they disagree, so that a run which CPU load disturbed is outvoted.
func (d *discoverer) runUntilDecided(ctx context.Context, plan scenarios.Plan, compareRuns func([]*history.History) (isDecided bool)) error {
	return d.Pool.RunJob(ctx, scheduler.JobOptions{IsExclusive: true}, func(state *executor.StackState) error {
		var histories []*history.History
		for isDecided := false; len(histories) < scenarios.RunCountMargin || len(histories) < maxFlowRunCount && !isDecided; {
			result, err := d.runFaultFreePlan(ctx, state, plan, false)
			if err != nil {
				return err
			}
			histories = append(histories, result.History)
			if isDecided = compareRuns(histories); d.IsValidation {
				break
			}
		}
		return nil
	})
}
