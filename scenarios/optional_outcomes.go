package scenarios

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// optionalOutcomeRank ranks a point of an optional outcome after the lost responses and races at the same call.
const optionalOutcomeRank = 3

// BuildLateOutcomeFlows returns the flows in which one provider call of this flow succeeds, and later fails or is disputed.
func (f Flow) BuildLateOutcomeFlows() (flows []Flow) {
	for _, message := range f.Messages {
		for _, faultCase := range faults.ListOutcomeCases(message.features) {
			// One handler processes the events of all occurrences. listOutcomePoints forces the outcome on each occurrence.
			if fault := message.buildFault(faultCase); fault.HasTrait(faults.ChangesOutcomeLater) && message.Occurrence == 1 {
				flows = append(flows, f.buildOutcomeFlow(message, fault.String(), fault))
			}
		}
	}
	return flows
}

// hasLateOutcome reports whether the flow forces a late failure or a dispute. Its messages are those that follow that outcome.
func (f *Flow) hasLateOutcome() bool {
	return slices.ContainsFunc(f.Step.Faults, func(fault Fault) bool { return fault.HasTrait(faults.ChangesOutcomeLater) })
}

// followsLateOutcome reports whether message started after a late outcome in h.
func followsLateOutcome(h *history.History, message history.Message) bool {
	return slices.ContainsFunc(h.Effects, func(e history.Effect) bool { return e.LateOutcomeAt != 0 && e.LateOutcomeAt <= message.Start })
}

// listOutcomePoints returns a fault point for each optional outcome that the provider call in message can have.
func (s *ServiceProfile) listOutcomePoints(flow *Flow, message MessageRef) (points []FaultPoint) {
	if flow.IsReplay || flow.hasForcedOutcome() {
		return nil
	}
	for _, fault := range s.buildFaults(faults.ListOutcomeCases(message.features), message) {
		name := fmt.Sprintf("%s: %s at %s", flow.Name, fault, message)
		points = append(points, FaultPoint{Fault: fault, Label: fault.String(), rank: optionalOutcomeRank, Plans: s.buildOutcomePlans(*flow, message, name, fault)})
	}
	return points
}

// buildOutcomePlans returns the plans that force an optional outcome, and then send each request and event that depends on it.
func (s *ServiceProfile) buildOutcomePlans(flow Flow, message MessageRef, name string, fault Fault) []Plan {
	if len(flow.SetupSteps) > 0 && flow.SetupSteps[len(flow.SetupSteps)-1].Wait == "" {
		// The oracle compares a record with its status before the operation.
		flow.SetupSteps = append(slices.Clone(flow.SetupSteps), orderAWaitStep)
	}
	plans := []Plan{flow.BuildPlan(name, []Fault{fault}, orderAWaitStep, flow.buildRetryStep())}
	if fault.HasTrait(faults.ChangesOutcomeLater) {
		plans = append(plans, flow.BuildPlan(name+", then its events again", []Fault{fault}, orderAWaitStep, Step{Webhook: "A"}))
	} else {
		// The service then learns the outcome from its recovery, which is other code than that which reads the response.
		lostResponse := message.buildFault(faults.Case{Kind: faults.LoseReply})
		plans = append(plans, flow.BuildPlan(fmt.Sprintf("%s, with %s", name, lostResponse), []Fault{fault, lostResponse}, flow.buildRetryStep()))
	}
	for _, request := range slices.Concat(s.listFollowUpRequests(&flow), s.listConflictingOperations(&flow)) {
		plans = append(plans, request.adaptFlow(flow).BuildPlan(name+", then "+request.label, []Fault{fault}, orderAWaitStep, newSendStep(request.Request)))
	}
	return plans
}
