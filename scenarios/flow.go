package scenarios

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// Flow is one execution path of an operation, with the messages that occur in its fault-free runs.
type Flow struct {
	Name      string
	Operation string
	// SetupSteps holds the steps that precede Step.
	SetupSteps []Step
	// Step sends the operation. Its faults only force the provider's outcome.
	Step Step
	// IsReplay means that Step repeats a request that has completed.
	IsReplay bool
	Messages []MessageRef
	// isIntermittent means that the call whose outcome the flow forces is intermittent, and so are all of its messages.
	isIntermittent bool
	// messagesBeforeEvents follow the call that causes events, while those are withheld.
	// earlyHandlerMessages are sent for the events that arrive before that call's response.
	messagesBeforeEvents, earlyHandlerMessages []MessageRef
}

var orderAWaitStep = Step{Wait: "A"}

// BuildDefaultFlow returns the flow in which an operation succeeds. If a setup operation sends messages
// after its response, the flow includes a wait step, so that those messages are not counted in the flow's own step.
func (s *ServiceProfile) BuildDefaultFlow(operation *Operation, hasTrailingWork func(operation string) bool) Flow {
	flow := Flow{Name: operation.Name, Operation: operation.Name, SetupSteps: s.BuildSetupSteps(operation, "A"), Step: newSendStep(operation.BuildRequest("A", "k1"))}
	if slices.ContainsFunc(flow.SetupSteps, func(step Step) bool { return hasTrailingWork(step.Send) }) {
		flow.SetupSteps = append(flow.SetupSteps, orderAWaitStep)
	}
	return flow
}

func (s *ServiceProfile) listFlows(operationName string) (flows []*Flow) {
	for i := range s.Flows {
		if s.Flows[i].Operation == operationName {
			flows = append(flows, &s.Flows[i])
		}
	}
	return flows
}

// findDefaultFlow returns the operation's flow that has no forced outcome. An undiscovered flow has no messages.
func (s *ServiceProfile) findDefaultFlow(operation *Operation) *Flow {
	for _, flow := range s.listFlows(operation.Name) {
		if !flow.IsReplay && !flow.hasForcedOutcome() {
			return flow
		}
	}
	return new(s.BuildDefaultFlow(operation, func(string) bool { return false }))
}

// BuildReplayFlow returns the flow that sends the same request again, after the first request has completed.
func (f Flow) BuildReplayFlow(hasTrailingWork bool) Flow {
	f.Name, f.IsReplay = f.Name+", replayed", true
	f.SetupSteps = append(slices.Clone(f.SetupSteps), f.Step)
	if hasTrailingWork {
		f.SetupSteps = append(f.SetupSteps, orderAWaitStep)
	}
	return f
}

// BuildOutcomeFlows returns the flows in which one provider call of this flow is declined or left pending.
func (f Flow) BuildOutcomeFlows(getOutcomes func(provider, message string) (canDecline, canDefer bool)) (flows []Flow) {
	for _, message := range f.Messages {
		if message.Effect == "" {
			continue
		}
		addFlow := func(outcome string, faultCase faults.Case) {
			flows = append(flows, f.buildOutcomeFlow(message, outcome, message.buildFault(faultCase)))
		}
		canDecline, canDefer := getOutcomes(message.receiver, message.Name)
		if canDecline {
			addFlow("declined", faults.Case{Kind: faults.Decline})
		}
		if canDefer {
			addFlow("pending", faults.Case{Kind: faults.Pending})
			addFlow("pending, then failed", faults.Case{Kind: faults.Pending, Variant: faults.Fail})
		}
	}
	return flows
}

// BuildEarlyReturnFlows returns the flow in which the browser's return does the work that the events otherwise do, if there is one.
func (f Flow) BuildEarlyReturnFlows(operation *Operation) []Flow {
	if call, isFound := f.findEventCall(); isFound && call.Role == history.Customer && operation.HasReturnRequest {
		return []Flow{f.buildOutcomeFlow(call, "with an early return", call.buildFault(faults.Case{Kind: faults.CustomerBehavior, Variant: faults.ReturnsEarly}))}
	}
	return nil
}

// buildOutcomeFlow returns a copy of the flow in which fault forces the named outcome on message.
func (f Flow) buildOutcomeFlow(message MessageRef, outcome string, fault Fault) Flow {
	callName := strings.TrimSpace(message.LinkName + " " + string(message.Effect))
	if message.Occurrence > 1 {
		callName += fmt.Sprintf(" (%d)", message.Occurrence)
	}
	f.Name = fmt.Sprintf("%s, %s %s", f.Name, callName, outcome)
	f.Step.Faults, f.isIntermittent = []Fault{fault}, message.IsIntermittent
	return f
}

// DiscoverMessages sets the flow's messages to those that selectFrequentMessages selects, and returns the messages that some run lacks.
// isPoll recognizes the statements that the service sends while idle.
func (f *Flow) DiscoverMessages(runs []*history.History, isPoll func(name string) bool) []UnstableMessage {
	step := len(f.SetupSteps) + 1
	isSlowPoll := findSlowPolls(runs, step)
	messagesByRun := make([][]MessageRef, len(runs))
	for i, h := range runs {
		messagesByRun[i] = listStepMessages(h, step, func(name string) bool { return isSlowPoll[name] || isPoll(name) })
	}
	isMultiLink := findMultiLinkMessages(messagesByRun)
	for i := range runs {
		messagesByRun[i] = numberMessages(messagesByRun[i], isMultiLink)
	}
	messages, unstableMessages := selectFrequentMessages(f.Name, messagesByRun)
	f.Messages = []MessageRef{{Role: history.Client, Occurrence: 1, IsIntermittent: f.isIntermittent, isBeforeResponse: true, isInherited: f.hasLateOutcome()}}
	// A derived flow is a copy of the default flow, whose stagings don't apply to it.
	f.messagesBeforeEvents, f.earlyHandlerMessages = nil, nil
	isInherited := f.hasForcedOutcome()
	for _, message := range messages {
		if isInherited && message.Role == history.Customer {
			// The forced outcome follows the customer's visit, and so the client's response.
			f.Messages[0].isInherited = true
		}
		isInherited = isInherited && !f.forcesMessageOutcome(message)
		message.isInherited, message.IsIntermittent = isInherited, message.IsIntermittent || f.isIntermittent
		if slices.ContainsFunc(f.Step.Faults, Fault.WithholdsEvents) {
			// The default flow has the events, and stages them against this flow's messages.
			if message.causesEvents = false; message.Role == history.Webhook || message.isAfterEvent {
				continue
			}
		}
		if message.followsLateOutcome || !f.hasLateOutcome() {
			f.Messages = append(f.Messages, message)
		}
	}
	return unstableMessages
}

func (f *Flow) hasForcedOutcome() bool { return len(f.Step.Faults) > 0 }

func (f *Flow) forcesMessageOutcome(message MessageRef) bool {
	return slices.ContainsFunc(f.Step.Faults, func(fault Fault) bool {
		occurrence := message.Occurrence
		if fault.LinkName == "" {
			occurrence = message.roleOccurrence
		}
		return fault.SelectsLink(message.Role, message.receiver) && fault.Message == message.Name && max(1, fault.Occurrence) == occurrence
	})
}

// BuildPlan returns a plan that runs the flow with injectedFaults added to its step, and then nextSteps.
func (f *Flow) BuildPlan(name string, injectedFaults []Fault, nextSteps ...Step) Plan {
	step := f.Step
	step.Faults = slices.Concat(step.Faults, injectedFaults)
	return newPlan(name, slices.Concat(f.SetupSteps, []Step{step}, nextSteps)...)
}

// buildAbandonedPlan returns a plan that runs the flow with a client that never retries.
func (f Flow) buildAbandonedPlan(name string, injectedFaults []Fault) Plan {
	f.Step.IsAbandoned = true
	return f.BuildPlan(name, injectedFaults)
}

func (f *Flow) buildRetryStep() Step { return newSendStep(f.Step.Request) }
