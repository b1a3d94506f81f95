package scenarios

import (
	"fmt"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// minRetryDelay crosses a second boundary, which exposes a key that expires immediately or contains a timestamp.
const minRetryDelay = 1500 * time.Millisecond

// maxSettleDelay bounds the part of `service.settle` that is added to minRetryDelay. A key must outlive its operation.
const maxSettleDelay = 4 * time.Second

// namedScenarios lists the functions that each add the plans of one well-known failure for one operation.
var namedScenarios = []func(*scenarioBuilder){
	addRetries, addChangedPayloads, addSameBodyWithNewKey, addOtherCaller, addKeyOnOtherOperations, addConflicts, addOtherOutcomes,
	addStaleWebhooks, addDuplicateInFlight, addSimilarKeys, addLateRequest, addAbandonedRequest, addDelayedRetry, addOutages, addRaces,
	addBatchedWrites, addPartialAmounts, addRunningTotals, addNewKeyAfterFailure, addEdgeAmounts, addBacklog, addBurst, addLateReturn,
	addExpiry, addRenewals, addReplicaLag,
}

// scenarioBuilder collects the named plans. The current scenario is applied to operation and flow.
type scenarioBuilder struct {
	*ServiceProfile
	operation *Operation
	flow      *Flow
	plans     []Plan
}

// BuildNamedPlans returns the plans of each named scenario for each operation that it applies to.
func (s *ServiceProfile) BuildNamedPlans() []Plan {
	b := &scenarioBuilder{ServiceProfile: s}
	applyScenario := func(addScenario func(*scenarioBuilder), expectsRefusal bool) {
		for i := range s.Operations {
			if b.operation = &s.Operations[i]; b.operation.Baseline.ExpectsRefusal == expectsRefusal {
				b.flow = s.findDefaultFlow(b.operation)
				addScenario(b)
			}
		}
	}
	for _, addScenario := range namedScenarios {
		applyScenario(addScenario, false)
	}
	applyScenario(addRefusal, true)
	return slices.DeleteFunc(b.plans, func(plan Plan) bool { return !s.AllowsPlan(plan) })
}

// addFlowPlan adds a plan that sends the operation's default request with injectedFaults, and then runs nextSteps.
func (b *scenarioBuilder) addFlowPlan(name string, injectedFaults []Fault, nextSteps ...Step) {
	b.plans = append(b.plans, b.flow.BuildPlan(b.operation.Name+": "+name, injectedFaults, nextSteps...))
}

// addStepsPlan adds a plan that runs steps after the operation's setup steps.
func (b *scenarioBuilder) addStepsPlan(name string, steps ...Step) {
	b.plans = append(b.plans, newPlan(b.operation.Name+": "+name, slices.Concat(b.flow.SetupSteps, steps)...))
}

func buildLinkFault(role history.Role, kind faults.Kind, variant string) []Fault {
	return []Fault{{Fault: faults.Fault{Kind: kind, Variant: variant, Link: role}}}
}

func addRefusal(b *scenarioBuilder) {
	b.addFlowPlan("refused", nil, b.flow.buildRetryStep())
	addRetries(b)
}

func addRetries(b *scenarioBuilder) {
	b.addFlowPlan("retry", nil, b.flow.buildRetryStep(), b.flow.buildRetryStep())
	b.addFlowPlan("lost response", buildLinkFault(history.Client, faults.LoseReply, ""), b.flow.buildRetryStep())
}

func addChangedPayloads(b *scenarioBuilder) {
	for _, change := range b.operation.listChanges() {
		changedStep := b.flow.buildRetryStep()
		changedStep.Change = change
		b.addFlowPlan("changed payload ("+change+")", nil, orderAWaitStep, changedStep, b.flow.buildRetryStep())
	}
	if b.operation.HasKey {
		b.addFlowPlan("same key on another order", nil, append(b.BuildSetupSteps(b.operation, "B"), newSendStep(b.operation.BuildRequest("B", b.flow.Step.Key)))...)
	}
}

func addSameBodyWithNewKey(b *scenarioBuilder) {
	if b.operation.HasKey {
		b.addFlowPlan("same body with a new key", nil, orderAWaitStep, newSendStep(b.operation.BuildRequest("A", "k2")), b.flow.buildRetryStep())
	}
}

func addOtherCaller(b *scenarioBuilder) {
	if b.canReuseKeyAsOtherCaller(b.operation) {
		otherCallerStep := b.flow.buildRetryStep()
		otherCallerStep.Caller = 2
		b.addFlowPlan("same key from another caller", nil, orderAWaitStep, otherCallerStep, b.flow.buildRetryStep())

		// If the other caller is refused, a new key shows whether the key was the only cause.
		controlStep := otherCallerStep
		controlStep.Key = "k2"
		b.addFlowPlan("same key and then a new key from another caller", nil, orderAWaitStep, otherCallerStep, orderAWaitStep, controlStep)
	}
}

// addKeyOnOtherOperations sends the key, with as similar a body as possible, to each sibling and child operation.
func addKeyOnOtherOperations(b *scenarioBuilder) {
	for _, otherOperation := range slices.Concat(b.listChildOperations(b.operation.ParentName), b.listChildOperations(b.operation.Name)) {
		if otherOperation != b.operation && otherOperation.HasKey && b.operation.HasKey {
			b.addStepsPlan("same key on "+otherOperation.Name, b.buildPartialStep("k1", 0), orderAWaitStep, newSendStep(Request{Send: otherOperation.Name, Order: "A", Key: "k1"}))
		}
	}
}

// buildPartialStep returns a step that sends the operation for percent of its parent's amount. 0 means the full amount.
func (b *scenarioBuilder) buildPartialStep(key string, percent int) Step {
	return newSendStep(Request{Send: b.operation.Name, Order: "A", Key: key, Percent: percent})
}

// addConflicts sends, in sequence, operations that cannot both succeed.
func addConflicts(b *scenarioBuilder) {
	for _, request := range b.listConflictingOperations(b.flow) {
		b.addStepsPlan("then "+request.Send, b.buildPartialStep("k1", request.flowPercent), orderAWaitStep, newSendStep(request.Request))
	}
}

// addOtherOutcomes runs each flow in which the provider declines or defers a call.
func addOtherOutcomes(b *scenarioBuilder) {
	for _, flow := range b.listFlows(b.operation.Name) {
		if flow.hasForcedOutcome() {
			b.plans = append(b.plans, flow.BuildPlan(flow.Name+": retry", nil, orderAWaitStep, flow.buildRetryStep()))
			for _, request := range b.listFollowUpRequests(flow) {
				b.plans = append(b.plans, flow.BuildPlan(flow.Name+": then "+request.Send, nil, newSendStep(request.Request)))
			}
		}
	}
}

// addLateReturn reloads the page to which the browser returns, whatever the outcome of the payment.
func addLateReturn(b *scenarioBuilder) {
	returnStep := b.flow.buildRetryStep()
	returnStep.IsReturn = true
	for _, flow := range b.listFlows(b.operation.Name) {
		if b.operation.HasReturnRequest && !flow.IsReplay {
			b.plans = append(b.plans, flow.BuildPlan(flow.Name+": the browser returns again", nil, returnStep, orderAWaitStep, returnStep))
		}
	}
}

func addStaleWebhooks(b *scenarioBuilder) {
	redeliveryStep := Step{Webhook: "A"}
	for _, flow := range b.listFlows(b.operation.Name) {
		if !flow.hasWebhook() {
			continue
		}
		b.plans = append(b.plans, flow.BuildPlan(flow.Name+": old webhooks", nil, orderAWaitStep, redeliveryStep))
		for _, request := range b.listFollowUpRequests(flow) {
			request.Percent = 0
			name := flow.Name + ": old webhooks after " + request.Send
			b.plans = append(b.plans, flow.BuildPlan(name, nil, orderAWaitStep, newSendStep(request.Request), orderAWaitStep, redeliveryStep))
		}
	}
}

// addDuplicateInFlight sends the request again while the last call that moves money is paused.
func addDuplicateInFlight(b *scenarioBuilder) {
	for _, message := range slices.Backward(b.flow.Messages) {
		if message.Effect != "" {
			pause := message.buildFault(faults.Case{Kind: faults.Pause, Variant: faults.Before})
			pause.ConcurrentRequest = new(b.flow.Step.Request)
			b.addFlowPlan("duplicate in flight", []Fault{pause})
			return
		}
	}
}

func addSimilarKeys(b *scenarioBuilder) {
	if !b.operation.HasKey || b.operation.ParentName != "" || b.operation.Kind == history.OperationWrite && !b.operation.Baseline.CreatesResource {
		return
	}
	for _, keys := range [][2]string{{"k1", "k1.first"}, {"k1", "k1.last"}, {"k1.lower", "k1.upper"}} {
		name, firstStep := "keys "+keys[0]+" and "+keys[1], newSendStep(b.operation.BuildRequest("A", keys[0]))
		b.addStepsPlan(name, firstStep, orderAWaitStep, newSendStep(b.operation.BuildRequest("A", keys[1])))
		b.addStepsPlan(name+" on two orders", firstStep, newSendStep(b.operation.BuildRequest("B", keys[1])))
	}
}

func addLateRequest(b *scenarioBuilder) {
	b.addFlowPlan("late request", buildLinkFault(history.Client, faults.Late, faults.Settled), b.flow.buildRetryStep())
}

func addAbandonedRequest(b *scenarioBuilder) {
	b.plans = append(b.plans, b.flow.buildAbandonedPlan(b.operation.Name+": abandoned request", buildLinkFault(history.Client, faults.LoseReply, "")))
}

func addDelayedRetry(b *scenarioBuilder) {
	b.addFlowPlan("delayed retry", nil, Step{Idle: minRetryDelay + min(b.SettleTimeout, maxSettleDelay)}, b.flow.buildRetryStep())
}

func addOutages(b *scenarioBuilder) {
	isCovered := map[history.Role]bool{history.Client: true, history.Customer: true}
	for _, message := range b.flow.Messages {
		if role := message.Role; !isCovered[role] {
			isCovered[role] = true
			outage := buildLinkFault(role, faults.Outage, "")
			b.addFlowPlan(string(role)+" outage", outage, b.flow.buildRetryStep())
			b.addFlowPlan(string(role)+" outage during the retry", nil, newSendStep(b.flow.Step.Request, outage...), b.flow.buildRetryStep())
		}
	}
}

// addRaces sends requests simultaneously with no pause, which also tests the intervals in which no message crosses a link.
func addRaces(b *scenarioBuilder) {
	for _, request := range append(b.listConflictingRequests(b.flow), b.listCompatibleRequests(b.flow)...) {
		raceStep := Step{Race: []Request{request.adaptFlow(*b.flow).Step.Request, request.Request}}
		b.addStepsPlan("race with "+request.label, append([]Step{raceStep}, request.nextSteps...)...)
	}
	b.addStepsPlan("burst of duplicates", Step{Race: slices.Repeat([]Request{b.flow.Step.Request}, 8)})
}

// addBatchedWrites injects faults into a write that several orders may share. The first order's statement is paused while
// the other orders are queued, and the fault is injected into the next statement. One request is a duplicate, which must not fail the batch.
func addBatchedWrites(b *scenarioBuilder) {
	if b.operation != b.listChildOperations("")[0] {
		return
	}
	var raceRequests []Request
	for i, order := range []string{"A", "B", "C", "D", "D"} {
		raceRequests = append(raceRequests, b.operation.BuildRequest(order, "k"+order))
		raceRequests[i].Instance = 1
	}
	for _, message := range b.flow.Messages {
		if message.Role != history.Store || !message.isWrite || !message.isCommit() || message.isPoll || message.Occurrence > 1 {
			continue
		}
		pause := message.buildFault(faults.Case{Kind: faults.Pause, Variant: faults.Before})
		for _, fault := range b.buildFaults(faults.ListCases(history.Store, faults.InSweep), message) {
			if fault.Occurrence = 2; !fault.HasTrait(faults.DisconnectsClient) {
				b.addStepsPlan(fmt.Sprintf("batched write, %s at %s", fault, message), Step{Race: raceRequests, Faults: []Fault{fault, pause}})
			}
		}
	}
}
