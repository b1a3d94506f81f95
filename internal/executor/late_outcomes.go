package executor

import (
	"context"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// A real late failure or dispute occurs days after the success. The mocks therefore hold it until the service has settled:
// a timer would race with the service's handling of the success.

// applyLateOutcomesOfStep applies the late outcomes that step forces, while its faults are still armed for their webhooks.
// If the service doesn't settle within the step, finishPlan applies them.
func (e *Execution) applyLateOutcomesOfStep(ctx context.Context, step scenarios.Step, stepNumber int) {
	if !slices.ContainsFunc(step.Faults, func(f scenarios.Fault) bool { return f.HasTrait(faults.ChangesOutcomeLater) }) {
		return
	}
	evaluation := e.waitUntilSettled(ctx, settleOptions{shouldRetry: !e.options.IsDiscovery, step: stepNumber})
	if e.options.IsDiscovery || !evaluation.HasSignificantFinding() {
		e.waitUntilIdle(ctx, e.getIdleThreshold())
		e.applyLateOutcomes()
	}
}

// applyLateOutcomes applies the held late outcomes of this execution's effects, and reports whether there was any.
func (e *Execution) applyLateOutcomes() (hasApplied bool) {
	for _, effect := range e.listExecutionEffects() {
		if e.stack.Mocks.ApplyLateOutcome(effect.ID) {
			hasApplied = true
			e.withLock(func(*history.History) { e.lastLateOutcomeAt = history.Now() })
		}
	}
	return hasApplied
}

// waitBeforeRefund gives the service its settle timeout to process a late outcome, before a refund that the provider
// would execute on top of it. The service may acknowledge the event at once and process it from a queue.
func (e *Execution) waitBeforeRefund(ctx context.Context, step scenarios.Step) {
	var lastLateOutcomeAt history.Time
	e.withLock(func(*history.History) { lastLateOutcomeAt = e.lastLateOutcomeAt })
	isRefund := func(request scenarios.Request) bool {
		return e.executor.Model.GetOperation(request.Send).Kind == history.OperationRefund
	}
	isUnprotected := func(effect history.Effect) bool {
		return effect.ReportedBy != "" && effect.Kind.CollectsMoney() &&
			slices.ContainsFunc(e.target.Providers, func(p mockspec.Provider) bool { return p.Name == effect.Provider && !p.EnforcesRules })
	}
	if lastLateOutcomeAt != 0 && slices.ContainsFunc(step.ListOwnRequests(), isRefund) && slices.ContainsFunc(e.listExecutionEffects(), isUnprotected) {
		concurrency.SleepContext(ctx, properties.GetProcessingTimeout(e.target.Service.SettleTimeout)-history.Now().Sub(lastLateOutcomeAt))
	}
}
