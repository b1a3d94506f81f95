package defect

import (
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/scenarios"
)

// ListConditions returns the conditions of h, a run of plan. A fault that didn't fire isn't a condition.
// The conditions of a minimal plan are a trigger of its defect.
func ListConditions(plan scenarios.Plan, h *history.History) Trigger {
	return newTrigger(slices.Concat(listStepConditions(plan), listRequestConditions(plan), ListHistoryConditions(h)))
}

func newTrigger(conditions []Condition) Trigger {
	slices.Sort(conditions)
	return append(Trigger{}, slices.Compact(conditions)...)
}

func listStepConditions(plan scenarios.Plan) (conditions []Condition) {
	for _, step := range plan.Steps {
		for _, request := range step.Race {
			conditions = append(conditions, newCondition(eventRace, request.Send))
		}
		for condition, isMet := range map[Condition]bool{
			eventIdle: step.Idle > 0 || step.Advance > 0, eventCopies: step.CopyCount > 0, eventRedelivery: step.Webhook != "",
			eventLongPause: slices.ContainsFunc(step.Faults, func(f scenarios.Fault) bool { return f.RetriesUntilFinal || f.AwaitsWorkers }),
		} {
			if isMet {
				conditions = append(conditions, condition)
			}
		}
	}
	return conditions
}

func listRequestConditions(plan scenarios.Plan) (conditions []Condition) {
	firstRequestByKey := map[string]scenarios.Request{}
	for _, step := range plan.Steps {
		for _, r := range step.ListAllRequests() {
			if _, exists := firstRequestByKey[r.Key]; !exists {
				firstRequestByKey[r.Key] = r
			}
			firstRequest := firstRequestByKey[r.Key]
			for condition, isMet := range map[Condition]bool{
				eventAbandon:    r.IsAbandoned,
				eventSimilarKey: strings.Contains(r.Key, "."),
				newCondition(eventChanged+" "+r.Change, r.Send):              r.Change != "",
				newCondition(eventReusedKey+" on another order", r.Send):     r.Order != firstRequest.Order,
				newCondition(eventReusedKey+" on another operation", r.Send): r.Send != firstRequest.Send,
				newCondition(eventReusedKey+" by another caller", r.Send):    max(1, r.Caller) != max(1, firstRequest.Caller),
			} {
				if isMet {
					conditions = append(conditions, condition)
				}
			}
		}
	}
	return conditions
}

// ListHistoryConditions returns the conditions that h shows without its plan. h may be nil.
func ListHistoryConditions(h *history.History) Trigger {
	if h == nil {
		return Trigger{}
	}
	var conditions []Condition
	isSent := map[int]bool{}
	for _, attempt := range h.Attempts {
		if isSent[attempt.Operation] {
			conditions = append(conditions, newCondition(eventRetry, h.Operations[attempt.Operation].Name))
		}
		isSent[attempt.Operation] = true
	}
	// isExplained marks the messages whose missing response is part of a fault's own event.
	isExplained := map[int]bool{}
	for _, fault := range h.Faults {
		if len(fault.Activations) == 0 {
			continue
		}
		conditions = append(conditions, listFaultConditions(h, fault)...)
		if faults.HasTrait(fault, faults.FailsRetries) {
			conditions = append(conditions, eventPersistent)
		}
		if fault.Role != history.Client && faults.HasTrait(fault, faults.KillsProcess|faults.SuspendsProcess) {
			isExplained[fault.Activations[0].Index] = true
		}
	}
	// The service also gets no response if it times out during a pause or a hang-up, or on a busy machine.
	for i, m := range h.Messages {
		if (m.Role == history.Provider || m.Role == history.Registry || m.Role == history.Peer) && m.End != 0 && m.Status == 0 && !isExplained[i] {
			conditions = append(conditions, newCondition(eventNoResponse, string(m.Role), m.Name))
		}
	}
	return newTrigger(conditions)
}

func listFaultConditions(h *history.History, fault history.InjectedFault) (conditions []Condition) {
	if !faults.HasTrait(fault, faults.CreatesRace) && (fault.Role != history.Client || !faults.HasTrait(fault, faults.DuplicatesRequest)) {
		return []Condition{buildFailureCondition(h, fault)}
	}
	// A race that a pause stages also occurs between simultaneous requests, so its location is its operations and not a message.
	for _, attempt := range h.Attempts {
		if attempt.Step == fault.Step {
			conditions = append(conditions, newCondition(eventRace, h.Operations[attempt.Operation].Name))
		}
	}
	return conditions
}

func buildFailureCondition(h *history.History, fault history.InjectedFault) Condition {
	messageName, status := "", 0
	switch index := fault.Activations[0].Index; {
	case index < 0 || faults.HasTrait(fault, faults.CoversLink):
	case fault.Role == history.Client:
		messageName = h.Operations[h.Attempts[index].Operation].Name
	default:
		messageName, status = faults.GetSelector(h.Messages[index]), h.Messages[index].Status
	}
	event := fault.Fault
	switch {
	case faults.HasTrait(fault, faults.ReturnsError):
		event = classifyErrorStatus(status)
	case faults.HasTrait(fault, faults.FailsRequest|faults.RejectsRequest):
		event = eventNoResponse
	}
	return newCondition(event, string(fault.Role), messageName)
}

// classifyErrorStatus returns the event of an injected error. The error of a store has the status 0.
func classifyErrorStatus(status int) string {
	switch {
	case status == 0 || status >= http.StatusInternalServerError:
		return eventServerError
	case status >= http.StatusBadRequest:
		return eventClientError
	default:
		return eventInvalidResponse
	}
}
