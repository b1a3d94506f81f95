package scenarios

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// maxRecoveryOccurrence bounds the second faults at one statement, which a polling client repeats many times.
const maxRecoveryOccurrence = 2

var calleeRoles = []history.Role{history.Provider, history.Registry, history.Peer}

// BuildFirstFaultPlan returns the plan whose history shows how the service recovers from this point's fault, if the fault starts a pair.
// In the profile Full, only a fault after the delivery of a call with an effect starts a pair.
func (p FaultPoint) BuildFirstFaultPlan(profile Profile) (plan Plan, startsPair bool) {
	isInProfile := profile == Deep || profile != Quick && p.Message.mayMoveMoney() && p.Fault.HasTrait(faults.AfterDelivery)
	if !isInProfile || !p.Fault.HasTrait(faults.StartsPair) || p.Fault.IsPersistent || p.Flow.IsReplay || p.Flow.hasForcedOutcome() || p.Message.Role == history.Client {
		return Plan{}, false
	}
	return p.Flow.BuildPlan(fmt.Sprintf("%s: %s at %s", p.Flow.Name, p.Fault, p.Message), []Fault{p.Fault}, orderAWaitStep), true
}

// BuildPairPlans returns copies of firstPlan with a second fault, at each message that followed the first fault in its history h.
// Unless profile is Deep, only provider, registry and peer calls are included.
func (s *ServiceProfile) BuildPairPlans(firstPlan Plan, h *history.History, isPoll func(string) bool, profile Profile) (plans []Plan) {
	if len(h.Faults) == 0 || len(h.Faults[0].Activations) == 0 {
		return nil
	}
	firstMessage := h.Messages[h.Faults[0].Activations[0].Index]
	prefix := &history.History{Messages: slices.DeleteFunc(slices.Clone(h.Messages), func(m history.Message) bool { return m.Start > firstMessage.Start })}
	for step := h.Faults[0].Step; step <= len(firstPlan.Steps); step++ {
		prefixLength := len(numberMessages(listStepMessages(prefix, step, isPoll), nil))
		for _, message := range numberMessages(listStepMessages(h, step, isPoll), nil)[prefixLength:] {
			if message.Occurrence > maxRecoveryOccurrence || profile != Deep && !slices.Contains(calleeRoles, message.Role) {
				continue
			}
			// A resend after an error response is the resend after a lost response, but a service may query only after an error.
			if faults.HasTrait(h.Faults[0], faults.ReturnsError) && message.features&history.QueriesState == 0 {
				continue
			}
			selector := message
			if step == h.Faults[0].Step && message.Role == firstMessage.Role && message.Name == firstMessage.Name {
				selector.Occurrence-- // the second fault doesn't count the message that the first one claimed
			}
			for _, secondFault := range s.buildFaults(faults.ListCases(message.Role, faults.InRecovery), selector) {
				plan := firstPlan.Clone()
				plan.Name = fmt.Sprintf("%s, then %s at %s", firstPlan.Name, secondFault, message)
				plan.Steps[step-1].Faults = append(plan.Steps[step-1].Faults, secondFault)
				plans = append(plans, plan)
			}
		}
	}
	return plans
}
