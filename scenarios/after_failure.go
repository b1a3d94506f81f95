package scenarios

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// addNewKeyAfterFailure lets the operation fail, sends it again under a new key, and then delivers the failure's events again.
// The failure is forced at the provider, or is that of a `refused` operation, such as a payment with a declined card.
func addNewKeyAfterFailure(b *scenarioBuilder) {
	nextSteps := []Step{orderAWaitStep, newSendStep(b.operation.BuildRequest("A", "k2")), orderAWaitStep, {Webhook: "A"}}
	for _, flow := range b.listFlows(b.operation.Name) {
		if flow.forcesFailure() {
			b.plans = append(b.plans, flow.BuildPlan(flow.Name+": then a new key", nil, nextSteps...))
		}
	}
	for i := range b.Operations {
		refusedOperation := &b.Operations[i]
		if refusedOperation.Baseline.ExpectsRefusal && refusedOperation.Kind == b.operation.Kind && refusedOperation.ParentName == b.operation.ParentName &&
			refusedOperation.Route == b.operation.Route {
			b.addStepsPlan("after "+refusedOperation.Name, append([]Step{newSendStep(refusedOperation.BuildRequest("A", "k1"))}, nextSteps...)...)
		}
	}
}

// forcesFailure reports whether the provider fails the flow's call, immediately or later.
func (f *Flow) forcesFailure() bool {
	return slices.ContainsFunc(f.Step.Faults, func(fault Fault) bool { return fault.HasTrait(faults.FailsEffect) })
}

func (f *Flow) hasWebhook() bool {
	return slices.ContainsFunc(f.Messages, func(message MessageRef) bool { return message.Role == history.Webhook })
}
