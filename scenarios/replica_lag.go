package scenarios

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// addReplicaLag sends each request whose result depends on an earlier write, while a replica lacks that write.
// It doesn't depend on the fault-free runs, because a service may read its replica only after a failure.
func addReplicaLag(b *scenarioBuilder) {
	linkIndex := slices.IndexFunc(b.Links, faults.LinkID.IsReplica)
	if linkIndex < 0 {
		return
	}
	// addPlan adds plan with a lag from the step at firstIndex to its last step.
	addPlan := func(name string, plan Plan, firstIndex int) {
		plan = plan.Clone()
		plan.Name = fmt.Sprintf("%s: replica lag, %s", b.operation.Name, name)
		lag := faults.Fault{Kind: faults.ReplicaLag, Link: history.Store, LinkName: b.Links[linkIndex].Name, StepCount: len(plan.Steps) - firstIndex}
		plan.Steps[firstIndex].Faults = append(plan.Steps[firstIndex].Faults, Fault{Fault: lag})
		b.plans = append(b.plans, plan)
	}
	stepIndex, retryStep := len(b.flow.SetupSteps), b.flow.buildRetryStep()
	for _, request := range append(b.listConflictingRequests(b.flow), b.listCompatibleRequests(b.flow)...) {
		addPlan("then "+request.label, request.adaptFlow(*b.flow).BuildPlan("", nil, append([]Step{newSendStep(request.Request)}, request.nextSteps...)...), stepIndex)
	}
	for _, request := range b.listFollowUpRequests(b.flow) {
		addPlan("then its "+request.label, b.flow.BuildPlan("", nil, newSendStep(request.Request), newSendStep(request.Request)), stepIndex)
	}
	for _, flow := range b.listFlows(b.operation.Name) {
		if flow.defersOutcome() {
			addPlan(flow.Name+", then its events again", flow.BuildPlan("", nil, Step{Webhook: "A"}, retryStep), stepIndex)
		}
	}
	// After a lost response, the service may query the replica for the outcome of the write.
	for _, message := range b.flow.Messages {
		if message.mayMoveMoney() || message.Role == history.Store && message.isWrite && message.isCommit() {
			fault := message.buildFault(faults.Case{Kind: faults.LoseReply})
			addPlan(fmt.Sprintf("%s at %s", fault, message), b.flow.BuildPlan("", []Fault{fault}, retryStep), stepIndex)
		}
	}
}
