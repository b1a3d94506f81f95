package scenarios

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// This file generates the fault points that order a provider's events against the service's other work.

// eventRelation relates a message to the webhooks of its step, in the first fault-free run.
type eventRelation struct {
	// causesEvents marks a call whose effect has events.
	causesEvents bool
	// isAfterEvent means that a webhook started earlier, so the message may be work that its handler did or enqueued.
	isAfterEvent bool
	// isInHandler means that a webhook to the message's instance was in flight.
	isInHandler bool
}

func getEventRelation(h *history.History, message history.Message) (relation eventRelation) {
	for _, webhook := range h.Messages {
		if webhook.Role != history.Webhook || webhook.Step != message.Step || message.Role == history.Webhook {
			continue
		}
		relation.causesEvents = relation.causesEvents || message.Effect != "" && webhook.Call != nil && webhook.Call.Parent == message.Effect
		if webhook.Start < message.Start {
			relation.isAfterEvent = true
			relation.isInHandler = relation.isInHandler || webhook.Instance == message.Instance && message.Start < webhook.End
		}
	}
	return relation
}

func (m MessageRef) causesOwnEvents() bool { return m.causesEvents && !m.isInherited }

// findEventCall returns the flow's first call whose events can be withheld. A call that an earlier event triggers would then never be sent.
func (f *Flow) findEventCall() (call MessageRef, isFound bool) {
	if index := slices.IndexFunc(f.Messages, func(message MessageRef) bool { return message.causesOwnEvents() && !message.isAfterEvent }); index >= 0 {
		return f.Messages[index], true
	}
	return MessageRef{}, false
}

func (f *Flow) defersOutcome() bool {
	return slices.ContainsFunc(f.Step.Faults, func(fault Fault) bool { return fault.HasTrait(faults.DefersOutcome) })
}

// buildEventPause returns a pause at message during which the selected events are delivered.
func (f *Flow) buildEventPause(message MessageRef, selection EventSelection) Fault {
	pause := message.buildPause()
	if message.causesEvents {
		pause.Variant = faults.After
	}
	// A poll that follows an event may claim the job that the event's handler enqueued.
	pause.ConcurrentEvents, pause.AwaitsWorkers = selection, slices.ContainsFunc(f.Messages, func(m MessageRef) bool { return m.isPoll && m.isAfterEvent })
	return pause
}

// EventStaging is a plan that fixes the order of a flow's events and its other work. In a fault-free run they race,
// and the loser may skip the messages at which a defect shows.
type EventStaging struct {
	Plan Plan
	flow *Flow
	// storeMessages receives the messages that precede the release of the plan's last fault.
	storeMessages func([]MessageRef)
}

// ListEventStagings returns the stagings of a flow whose messages have been discovered. Each stores its result in flow.
func (s *ServiceProfile) ListEventStagings(flow *Flow) []EventStaging {
	call, isFound := flow.findEventCall()
	if !isFound || !slices.Contains(s.Families, faults.OnProvider) {
		return nil
	}
	stagings := []EventStaging{{flow.BuildPlan("events last: "+flow.Name, []Fault{buildWithholdFault(faults.Case{})}), flow, func(messages []MessageRef) {
		if index := slices.IndexFunc(messages, func(m MessageRef) bool { return m.String() == call.String() }); index >= 0 {
			flow.messagesBeforeEvents = messages[index+1:]
		}
	}}}
	// The event of a deferred outcome never races the response, so the flow already has its handler's messages.
	if !flow.defersOutcome() {
		plan := flow.BuildPlan("events first: "+flow.Name, []Fault{flow.buildEventPause(call, NewEvents)})
		stagings = append(stagings, EventStaging{plan, flow, func(messages []MessageRef) {
			flow.earlyHandlerMessages = slices.DeleteFunc(messages, func(m MessageRef) bool { return !m.isAfterEvent })
		}})
	}
	return stagings
}

// DiscoverMessages stores the messages of runs of the staging's plan, as Flow.DiscoverMessages selects them, and reports whether that is final.
func (s EventStaging) DiscoverMessages(runs []*history.History, isPoll func(name string) bool) (isDecided bool) {
	var prefixes []*history.History
	for _, h := range runs {
		var releasedAt history.Time
		for _, activation := range h.Faults[len(h.Faults)-1].Activations {
			releasedAt = activation.ReleasedAt
		}
		messages := slices.DeleteFunc(slices.Clone(h.Messages), func(m history.Message) bool { return m.Start > releasedAt })
		prefixes = append(prefixes, &history.History{Attempts: h.Attempts, Messages: messages})
	}
	stagedFlow := Flow{SetupSteps: s.flow.SetupSteps, Step: s.flow.Step, isIntermittent: s.flow.isIntermittent}
	unstableMessages := stagedFlow.DiscoverMessages(prefixes, isPoll)
	s.storeMessages(stagedFlow.Messages)
	return !slices.ContainsFunc(unstableMessages, func(m UnstableMessage) bool { return m.IsUndecided })
}

func buildWithholdFault(faultCase faults.Case) Fault {
	faultCase.Kind = faults.Withhold
	return MessageRef{Role: history.Webhook}.buildFault(faultCase)
}

// listEventPoints returns the points that race, delay, reorder and forge the events of flow.
func (s *ServiceProfile) listEventPoints(flow *Flow, profile Profile) (points []FaultPoint) {
	if !slices.ContainsFunc(flow.Messages, MessageRef.causesOwnEvents) && !flow.hasLateOutcome() || !slices.Contains(s.Families, faults.OnProvider) {
		return nil
	}
	for _, message := range flow.Messages {
		if message.isAfterEvent {
			points = append(points, s.buildPausePoints(flow, message, profile, "the events again", flow.buildEventPause(message, AllEvents))...)
		}
	}
	// The events of a late outcome follow the call's response and all of the operation's work.
	call, isFound := flow.findEventCall()
	if !isFound || flow.hasLateOutcome() {
		return points
	}
	for _, message := range append([]MessageRef{call}, flow.messagesBeforeEvents...) {
		points = append(points, s.buildPausePoints(flow, message, profile, "the events", flow.buildEventPause(message, NewEvents))...)
	}
	callPause := flow.buildEventPause(call, NewEvents)
	for _, message := range flow.earlyHandlerMessages {
		points = append(points, s.buildPausePoints(flow, message, profile, "the response and the events again", callPause, flow.buildEventPause(message, AllEvents))...)
		for _, request := range slices.Concat(s.listFollowUpRequests(flow), s.listConflictingOperations(flow)) {
			pause := message.buildPause()
			pause.ConcurrentRequest = &request.Request
			points = append(points, s.buildPausePoints(request.adaptFlow(*flow), message, profile, "the response and "+request.label, callPause, pause)...)
		}
	}
	for _, faultCase := range faults.ListCases(call.Role, faults.InEventSweep) {
		if fault := call.buildFault(faultCase); s.hasEventOrigin(call, history.EventOrigin(fault.Variant)) {
			points = append(points, flow.buildPoint(call, fault.String(), faultCase.Rank, []Fault{fault}))
		}
	}
	return append(points, s.listWithholdPoints(flow, call)...)
}

// hasEventOrigin reports whether the receiver of call has such events. The customer pays at any provider.
func (s *ServiceProfile) hasEventOrigin(call MessageRef, origin history.EventOrigin) bool {
	for provider, origins := range s.EventOrigins {
		if (provider == call.receiver || call.Role == history.Customer) && slices.Contains(origins, origin) {
			return true
		}
	}
	return false
}

// listWithholdPoints returns the points that deliver the events of call only after other work has ended.
func (s *ServiceProfile) listWithholdPoints(flow *Flow, call MessageRef) (points []FaultPoint) {
	for _, faultCase := range faults.ListCases(history.Webhook, faults.InEventSweep) {
		fault := buildWithholdFault(faultCase)
		points = append(points, flow.buildPoint(call, fault.String(), faultCase.Rank, []Fault{fault}))
	}
	// The remaining points wait for the service, and its other flows recover in the same way.
	operationFlows := s.listFlows(flow.Operation)
	if operationFlows[slices.IndexFunc(operationFlows, func(f *Flow) bool { _, isFound := f.findEventCall(); return isFound })] != flow {
		return points
	}
	points = append(points, flow.buildPoint(call, "withhold until settled", 4, []Fault{buildWithholdFault(faults.Case{StepCount: 2})}, orderAWaitStep))
	for _, request := range s.listFollowUpRequests(flow) {
		fault := buildWithholdFault(faults.Case{Variant: faults.Reversed, StepCount: 2})
		points = append(points, flow.buildPoint(call, fmt.Sprintf("%s after %s", fault, request.label), 3, []Fault{fault}, newSendStep(request.Request)))
	}
	// The faults are persistent, because an SDK's own resend would hide the service's recovery.
	for _, faultCase := range []faults.Case{{Kind: faults.LoseReply, IsPersistent: true}, {Kind: faults.ErrorAfter, IsPersistent: true}} {
		recoveryFaults := []Fault{call.buildFault(faultCase), buildWithholdFault(faults.Case{})}
		if recoveryFaults[0].CheckFields() != nil {
			continue
		}
		point := flow.buildPoint(call, fmt.Sprintf("withhold until the retry after %s", faultCase.Kind), 3, recoveryFaults)
		point.Plans = append(point.Plans, flow.buildAbandonedPlan(point.Plans[0].Name+", abandoned", recoveryFaults))
		points = append(points, point)
	}
	return points
}

// checkEventSupport returns an error if fault needs events that no provider of the target sends.
func (s *ServiceProfile) checkEventSupport(fault Fault) error {
	if (fault.WithholdsEvents() || fault.ConcurrentEvents != "") && len(s.EventOrigins) == 0 {
		return fmt.Errorf("fault %q needs a provider with a `webhook`", fault.Kind)
	}
	if !fault.HasTrait(faults.SendsExtraEvents) {
		return nil
	}
	origin := history.EventOrigin(fault.GetVariant())
	for _, origins := range s.EventOrigins {
		if slices.Contains(origins, origin) {
			return nil
		}
	}
	if origin == history.ForeignEvent {
		return errors.New("a foreign event needs a preset, or a provider with `shared-account: true`")
	}
	return errors.New("a forged event needs a service that knows the signing secret; pass it ${provider.secret}, or set `webhook.secret`")
}
