package discovery

import (
	"context"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/scenarios"
)

// maxFailedRunCount is the maximum number of runs of a fault-free plan that has a transient failure and no effect.
const maxFailedRunCount = 3

// runFaultFreePlan runs a plan for discovery, and retries it after a transient failure, such as a timeout under CPU load.
func (d *discoverer) runFaultFreePlan(ctx context.Context, state *executor.StackState, plan scenarios.Plan, validatesTarget bool) (executor.Result, error) {
	options := executor.RunOptions{IsExclusive: true, IsDiscovery: true, ValidatesTarget: validatesTarget}
	for runNumber := 1; ; runNumber++ {
		result, err := d.getExecutor().ExecutePlan(ctx, state, plan, options)
		if err != nil {
			return result, err
		}
		result.Execution.ReleaseState(0)
		d.updateModel(func(m *executor.ServiceModel) { m.InitialRecordCount = result.History.Orders[0].InitialRecordCount })
		// A retry by a service that bypasses the proxy would call the real provider again.
		if !hasTransientFailure(result.History, validatesTarget) || d.Resources.MayBypassProxy() || runNumber >= getMaxRunCount(result.History) {
			return result, nil
		}
		if validatesTarget {
			// The pause of a provider call may have caused the service's timeout.
			plan = plan.RemoveFaults()
		}
		concurrency.SleepContext(ctx, time.Duration(runNumber)*50*time.Millisecond)
	}
}

// getMaxRunCount returns the maximum number of runs. It is higher if h has an effect, which proves that the provider is configured.
func getMaxRunCount(h *history.History) int {
	if len(h.Effects) == 0 {
		return maxFailedRunCount
	}
	return 3 * maxFailedRunCount
}

// hasTransientFailure reports whether a fault-free run had a failure that a retry may resolve.
func hasTransientFailure(h *history.History, validatesTarget bool) bool {
	return slices.ContainsFunc(h.Attempts, func(a history.Attempt) bool { return a.Class == history.ServerError || a.Class == history.NoResponse }) ||
		slices.ContainsFunc(h.Messages, func(m history.Message) bool { return m.End != 0 && m.Response == "" }) ||
		slices.ContainsFunc(h.Faults, func(f history.InjectedFault) bool { return len(f.Activations) == 0 }) ||
		validatesTarget && hasRejectionDespiteEffect(h)
}

// hasRejectionDespiteEffect reports whether an operation's first attempt was rejected although its provider call succeeded.
// The service then timed out and assumed a failure. That is a defect for the plans to find, not an error in the target file.
func hasRejectionDespiteEffect(h *history.History) bool {
	return slices.ContainsFunc(h.Attempts, func(a history.Attempt) bool {
		isFirstAttempt := !slices.ContainsFunc(h.Attempts, func(other history.Attempt) bool { return other.Operation == a.Operation && other.Start < a.Start })
		return isFirstAttempt && executor.IsRefusal(a.Class) && slices.ContainsFunc(h.Effects, func(e history.Effect) bool {
			return e.State == history.EffectDone && e.At >= a.Start
		})
	})
}

// baselineRun is one fault-free run of an operation: its request, followed by the same request again.
type baselineRun struct {
	executor.Result
	stack *executor.StackState
	// trace is nil if the operation was never sent.
	trace *executor.OperationTrace
	// step is the number of the step with the operation's first request.
	step int
}

func (d *discoverer) runBaseline(ctx context.Context, operationName string, pauses ...scenarios.Fault) (baselineRun, error) {
	flow := d.buildBaselineFlow(operationName)
	return d.runBaselineFlow(ctx, flow, pauses, scenarios.Step{Request: flow.Step.Request})
}

// runIsolatedRequest sends the operation once, between two idle periods, so that a delayed update is attributed to its own request.
func (d *discoverer) runIsolatedRequest(ctx context.Context, operationName string, idleDuration time.Duration) (baselineRun, error) {
	flow, idleStep := d.buildBaselineFlow(operationName), scenarios.Step{Idle: idleDuration}
	flow.SetupSteps = append(flow.SetupSteps, idleStep)
	return d.runBaselineFlow(ctx, flow, nil, idleStep)
}

func (d *discoverer) buildBaselineFlow(operationName string) scenarios.Flow {
	return d.profile.BuildDefaultFlow(d.profile.FindOperation(operationName), func(string) bool { return false })
}

func (d *discoverer) runBaselineFlow(ctx context.Context, flow scenarios.Flow, pauses []scenarios.Fault, nextStep scenarios.Step) (baselineRun, error) {
	run, operationName := baselineRun{step: len(flow.SetupSteps) + 1}, flow.Operation
	err := d.Pool.RunJob(ctx, scheduler.JobOptions{IsExclusive: true}, func(state *executor.StackState) (err error) {
		run.stack = state
		run.Result, err = d.runFaultFreePlan(ctx, state, flow.BuildPlan("fault-free: "+operationName, pauses, nextStep), true)
		return state.DiagnoseProtocol(ctx, err)
	})
	if err != nil {
		return run, err
	}
	if i := slices.IndexFunc(run.History.Operations, func(o history.Operation) bool { return o.Name == operationName }); i >= 0 {
		run.trace = &run.Traces[i]
	}
	return run, nil
}

// findAttempt returns the attempt of the operation's first request that the service processed, which is the last of
// its step, and the time at which the next step started.
func (r baselineRun) findAttempt() (attempt history.Attempt, stepEnd history.Time) {
	stepEnd = r.History.End
	for _, a := range r.History.Attempts {
		switch a.Step {
		case r.step:
			attempt = a
		case r.step + 1:
			stepEnd = min(stepEnd, a.Start)
		}
	}
	return attempt, stepEnd
}

// listEffects returns the successful effects of the operation's first request.
func (r baselineRun) listEffects() []history.Effect {
	attempt, stepEnd := r.findAttempt()
	return slices.DeleteFunc(slices.Clone(r.History.Effects), func(e history.Effect) bool {
		return e.At < attempt.Start || e.At > stepEnd || e.State != history.EffectDone
	})
}

// computeStateDelta returns the change in the record count and in the balance that the operation's first request caused.
func (r baselineRun) computeStateDelta() (recordCountDelta int, balanceDelta int64) {
	snapshotBefore, snapshotAfter := r.findSnapshots()
	return snapshotAfter.RecordCount - snapshotBefore.RecordCount, snapshotAfter.Balance - snapshotBefore.Balance
}

// findSnapshots returns the states before and after the operation's first request.
func (r baselineRun) findSnapshots() (snapshotBefore, snapshotAfter executor.StateSnapshot) {
	attempt, stepEnd := r.findAttempt()
	for _, snapshot := range r.Snapshots {
		if snapshot.At < attempt.Start {
			snapshotBefore = snapshot
		} else if snapshot.At < stepEnd {
			snapshotAfter = snapshot
		}
	}
	return snapshotBefore, snapshotAfter
}

// buildLastCallPause returns a pause at the operation's last provider call with an effect, or nil if there is no such call.
func (r baselineRun) buildLastCallPause() (pauses []scenarios.Fault) {
	countByMessage := map[string]int{}
	for _, message := range r.History.Messages {
		if message.Step == r.step && message.Role != history.Webhook {
			if countByMessage[message.Name]++; message.Effect != "" {
				pauses = []scenarios.Fault{{Fault: faults.Fault{Kind: faults.Pause, Link: message.Role, Message: message.Name, Occurrence: countByMessage[message.Name]}}}
			}
		}
	}
	return pauses
}

func (r baselineRun) hasUnattributedEffect() bool {
	return slices.ContainsFunc(r.History.Effects, func(e history.Effect) bool { return e.Order == history.Unattributed })
}
