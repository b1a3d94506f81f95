package scenarios

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// conflictingPercent is a percentage of the parent's amount at which two operations together exceed that amount.
const conflictingPercent = 60

// concurrentRequest is a request that may conflict with the request of a flow.
type concurrentRequest struct {
	Request
	label string
	// flowPercent is the Percent at which the flow's own request conflicts with this request, or 0.
	flowPercent       int
	retriesUntilFinal bool
	rank              int
	// nextSteps follow the step in which the request is sent.
	nextSteps []Step
}

// listConflictingRequests returns the flow's own request, its key with another payload,
// and each operation that conflicts with it on the same order.
func (s *ServiceProfile) listConflictingRequests(flow *Flow) []concurrentRequest {
	operation := s.FindOperation(flow.Operation)
	requests := []concurrentRequest{{Request: flow.Step.Request, label: "the same request"}}
	if flow.hasLateOutcome() {
		// The flow's request has completed, so a concurrent duplicate is only a replay.
		return nil
	} else if flow.hasForcedOutcome() {
		return requests
	}
	if len(operation.Changes) > 0 {
		changedRequest := flow.Step.Request
		changedRequest.Change = operation.Changes[0]
		requests = append(requests, concurrentRequest{Request: changedRequest, label: "another payload", rank: 3})
	}
	if operation.CanOverdraw {
		request := concurrentRequest{Request: operation.BuildRequest("B", "k2"), label: "another debit", flowPercent: conflictingPercent}
		if request.BalancePercent = conflictingPercent + 1; operation.HasAccountPerOrder {
			request.Order = "A"
		}
		requests = append(requests, request)
	}
	if operation.ParentName == "" {
		if operation.HasKey && s.IsOncePerOrder {
			requests = append(requests, concurrentRequest{Request: operation.BuildRequest("A", "k2"), label: "another key"})
		}
		return requests
	}
	for _, sibling := range s.listChildOperations(operation.ParentName) {
		request := concurrentRequest{Request: Request{Send: sibling.Name, Order: "A", Key: "k2"}, label: sibling.Name}
		if operation.IsDivisible && sibling.IsDivisible && sibling.Kind == operation.Kind {
			request.flowPercent, request.Percent = conflictingPercent, conflictingPercent+1
		}
		// With no key, only another amount makes the request another operation.
		if sibling != operation || operation.HasKey || operation.IsDivisible {
			requests = append(requests, request)
		}
	}
	return requests
}

// listFollowUpRequests returns the operations that a client can send as soon as it has the flow's response.
func (s *ServiceProfile) listFollowUpRequests(flow *Flow) (requests []concurrentRequest) {
	for _, child := range s.listChildOperations(flow.Operation) {
		requests = append(requests, concurrentRequest{Request: child.BuildRequest("A", "k2"), label: child.Name, rank: 2})
	}
	return requests
}

// listRacePoints returns the fault points that pause a message while each concurrent request runs.
func (s *ServiceProfile) listRacePoints(flow *Flow, message MessageRef, profile Profile) (points []FaultPoint) {
	if message.Role == history.Client || flow.IsReplay || profile == Quick && !message.mayMoveMoney() {
		return nil
	}
	requests := append(s.listConflictingRequests(flow), s.listCompatibleRequests(flow)...)
	if (!message.isBeforeResponse || message.isInHandler) && !flow.hasLateOutcome() {
		requests = append(requests, s.listFollowUpRequests(flow)...)
	}
	if s.FindOperation(flow.Operation).HasReturnRequest && !message.isBeforeResponse && !flow.hasLateOutcome() {
		request := concurrentRequest{Request: flow.Step.Request, label: "the browser's return"}
		request.IsReturn = true
		requests = append(requests, request)
	}
	if flow.defersOutcome() && message.isInHandler {
		// The other operations on the order meet a deferred outcome only in its event's handler.
		requests = append(requests, s.listConflictingOperations(s.findDefaultFlow(s.FindOperation(flow.Operation)))...)
	}
	variants := []string{faults.Before}
	switch {
	case message.isPoll:
		variants = []string{faults.After}
	case message.mayMoveMoney():
		// A pause after a statement is equivalent to a pause before the next message. A provider call may be followed by a write that crosses no link.
		variants = append(variants, faults.After)
		if message.isBeforeResponse {
			requests = append(requests, concurrentRequest{Request: flow.Step.Request, label: "the same request, retried", retriesUntilFinal: true, rank: 2})
		}
	}
	for i, variant := range variants {
		for _, request := range requests {
			fault := message.buildFault(faults.Case{Kind: faults.Pause, Variant: variant})
			fault.ConcurrentRequest, fault.RetriesUntilFinal = &request.Request, request.retriesUntilFinal
			if !s.canInjectFault(fault, message) || request.retriesUntilFinal && i > 0 {
				continue
			}
			point := FaultPoint{Fault: fault, Label: fmt.Sprintf("%s, concurrent: %s", fault, request.label), rank: request.rank + 4*i}
			if s.FindOperation(flow.Operation).Kind == history.OperationWrite {
				point.rank++
			}
			point.Plans = []Plan{request.adaptFlow(*flow).BuildPlan(fmt.Sprintf("%s: %s at %s", flow.Name, point.Label, message), []Fault{fault}, request.nextSteps...)}
			points = append(points, point)
		}
	}
	return points
}

// buildConflictPlans returns plans in which each conflicting operation directly follows the fault.
// While an operation's outcome is unknown, its amount must stay reserved.
func (s *ServiceProfile) buildConflictPlans(flow *Flow, name string, fault Fault) (plans []Plan) {
	if flow.IsReplay || fault.Link == history.Client {
		return nil
	}
	for _, request := range s.listConflictingOperations(flow) {
		plans = append(plans, request.adaptFlow(*flow).BuildPlan(name+", then "+request.label, []Fault{fault}, newSendStep(request.Request)))
	}
	return plans
}

// listConflictingOperations returns the conflicting requests that act on the same parent under another key.
func (s *ServiceProfile) listConflictingOperations(flow *Flow) []concurrentRequest {
	return slices.DeleteFunc(s.listConflictingRequests(flow), func(request concurrentRequest) bool {
		return request.Key == flow.Step.Key || s.FindOperation(flow.Operation).ParentName == ""
	})
}

// adaptFlow returns a copy of flow with the Percent that conflicts with this request.
func (r concurrentRequest) adaptFlow(flow Flow) *Flow {
	if r.BalancePercent != 0 {
		flow.Step.BalancePercent = r.flowPercent
	} else {
		flow.Step.Percent = cmp.Or(r.flowPercent, flow.Step.Percent)
	}
	return &flow
}

// buildPause returns a pause before the message, or after a poll, whose result decides whether it counts.
func (m MessageRef) buildPause() Fault {
	if m.isPoll {
		return m.buildFault(faults.Case{Kind: faults.Pause, Variant: faults.After})
	}
	return m.buildFault(faults.Case{Kind: faults.Pause, Variant: faults.Before})
}

// buildPausePoints returns the point of the last of pauses, which holds message while concurrentWork runs,
// or no point if the profile or the fault families exclude it.
func (s *ServiceProfile) buildPausePoints(flow *Flow, message MessageRef, profile Profile, concurrentWork string, pauses ...Fault) []FaultPoint {
	pause := pauses[len(pauses)-1]
	if profile == Quick && message.Effect == "" || !s.canInjectFault(pause, message) {
		return nil
	}
	return []FaultPoint{flow.buildPoint(message, fmt.Sprintf("%s, concurrent: %s", pause, concurrentWork), len(pauses)-1, pauses)}
}

// buildPoint returns the point of the last of injectedFaults, with one plan that runs the flow and then nextSteps.
func (f *Flow) buildPoint(message MessageRef, label string, rank int, injectedFaults []Fault, nextSteps ...Step) FaultPoint {
	plan := f.BuildPlan(fmt.Sprintf("%s: %s at %s", f.Name, label, message), injectedFaults, nextSteps...)
	return FaultPoint{Message: message, Fault: injectedFaults[len(injectedFaults)-1], Label: label, rank: rank, Plans: []Plan{plan}}
}
