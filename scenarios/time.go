package scenarios

import (
	"fmt"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// This file builds the plans in which time passes.

const (
	// orderExpiryAdvance exceeds the usual lifetime of an unpaid order, and is within that of a hosted checkout.
	orderExpiryAdvance = 23 * time.Hour
	// holdExpiryAdvance exceeds the seven days for which a card's hold is valid.
	holdExpiryAdvance = 8 * 24 * time.Hour
)

// isRecurring reports whether operation or one of its ancestors has a billing period.
func (s *ServiceProfile) isRecurring(operation *Operation) bool {
	return operation.BillingPeriod > 0 || operation.ParentName != "" && s.isRecurring(s.FindOperation(operation.ParentName))
}

var twoStepWithholdFault = buildWithholdFault(faults.Case{StepCount: 2})

// listDowntimePoints returns the points at which the provider expires the key of message before the service knows its outcome.
func (s *ServiceProfile) listDowntimePoints(flow *Flow, message MessageRef, profile Profile) (points []FaultPoint) {
	if profile == Quick || flow.IsReplay || flow.hasForcedOutcome() || s.isRecurring(s.FindOperation(flow.Operation)) {
		return nil
	}
	for _, faultCase := range faults.ListCases(message.Role, faults.InTimeSweep) {
		if fault := message.buildFault(faultCase); s.canInjectFault(fault, message) {
			injectedFaults := []Fault{fault}
			if message.causesEvents {
				// A provider backs off while the service is down, so its events come after the service's own recovery.
				injectedFaults = append(injectedFaults, twoStepWithholdFault)
			}
			point := flow.buildPoint(message, fault.String(), faultCase.Rank, injectedFaults, orderAWaitStep)
			point.Fault = fault
			points = append(points, point)
		}
	}
	return points
}

// addExpiry lets orders, holds and the service's keys expire.
func addExpiry(b *scenarioBuilder) {
	if !b.HasFakeClock || b.isRecurring(b.operation) {
		return
	}
	b.addFlowPlan("a day passes", nil, orderAWaitStep, Step{Advance: orderExpiryAdvance})
	if b.operation.HasKey && b.KeyRetention > time.Minute {
		b.addFlowPlan("retry before the key expires", nil, orderAWaitStep, Step{Advance: (b.KeyRetention - time.Minute).Truncate(time.Minute) + time.Second}, b.flow.buildRetryStep())
	}
	if b.operation.Baseline.HasCustomer {
		b.addFlowPlan("the customer pays a day later", buildLinkFault(history.Customer, faults.CustomerBehavior, faults.PaysLate), Step{Advance: orderExpiryAdvance})
	}
	for _, flow := range b.listFlows(b.operation.Name) {
		if _, hasEvent := flow.findEventCall(); hasEvent && !flow.IsReplay && !flow.hasLateOutcome() {
			b.plans = append(b.plans, flow.BuildPlan(flow.Name+": its events come a day later", []Fault{twoStepWithholdFault}, Step{Advance: orderExpiryAdvance}))
		}
	}
	if b.operation.Kind == history.OperationCapture || b.operation.Kind == history.OperationVoid {
		b.addStepsPlan("the hold has expired", orderAWaitStep, Step{Advance: holdExpiryAdvance}, b.flow.Step)
	}
}

func addRenewals(b *scenarioBuilder) {
	if period := b.operation.BillingPeriod; period > 0 {
		b.addFlowPlan("two renewals", nil, orderAWaitStep, Step{Advance: period}, orderAWaitStep, Step{Advance: period})
	}
}

// listRenewalPoints returns the points that inject each essential fault into the charge of the next billing period.
// If the customer pays the first period, the provider renews with no call.
func (s *ServiceProfile) listRenewalPoints(flow *Flow, message MessageRef) (points []FaultPoint) {
	period := s.FindOperation(flow.Operation).BillingPeriod
	if period == 0 || flow.IsReplay || flow.hasForcedOutcome() || message.Role != history.Provider || !message.Effect.CollectsMoney() {
		return nil
	}
	for _, faultCase := range faults.ListCases(message.Role, faults.InSweep) {
		if fault := message.buildFault(faultCase); faultCase.IsEssential && s.canInjectFault(fault, message) {
			label := fault.String() + " in the next period"
			plan := flow.BuildPlan(fmt.Sprintf("%s: %s at %s", flow.Name, label, message), nil, orderAWaitStep, Step{Advance: period, Faults: []Fault{fault}})
			points = append(points, FaultPoint{Fault: fault, Label: label, rank: faultCase.Rank, Plans: []Plan{plan}})
		}
	}
	return points
}
