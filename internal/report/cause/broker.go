package cause

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// brokerRules recognize the defects of a service that sends its work through a message broker.
var brokerRules = []rule{
	{"", "A consumer acknowledges its message before the work is complete, so the broker doesn't deliver it again after a failure.",
		func(a *analysis) bool { return a.isWorkUnfinished() && a.findFinalAck() >= 0 },
		func(a *analysis) evidence {
			return citeLines("Line # acknowledges the message, the fault of line # leaves the work unfinished, and no delivery follows.",
				referToMessage(a.findFinalAck()), referToFault(a.findServiceFault()))
		}},
	{"", "A message that the broker delivers again repeats a provider call, and the provider can't recognize it as a duplicate.",
		requireDuplicateCalls(func(a *analysis, _ *duplicateCalls) bool { return a.findRedelivery() >= 0 }),
		func(a *analysis) evidence {
			return citeLines("Line # is a redelivery, and the calls of lines # and # both took effect.", referToMessage(a.findRedelivery()),
				referToMessage(a.duplicateCalls.firstCall.Index), referToMessage(a.duplicateCalls.secondCall.Index))
		}},
}

// isWorkUnfinished reports whether the history's only order was left incomplete by a single fault that failed a message or killed a process.
func (a *analysis) isWorkUnfinished() bool {
	return a.hasFinding(properties.NoLostOperation, "no-effect", "pending", "no-record") && len(a.Orders) == 1 &&
		len(a.firedFaults) == 1 && a.findServiceFault() != nil && a.firedFaults[0].hasTrait(faults.KillsProcess|faults.FailsRequest)
}

// findFinalAck returns the index of an ack that follows every delivery, or -1.
func (a *analysis) findFinalAck() int {
	index := findLastIndex(a.Messages, func(m history.Message) bool { return m.IsDelivery || m.UnackedDelta != 0 })
	if index < 0 || a.Messages[index].UnackedDelta >= 0 {
		return -1
	}
	return index
}

// findRedelivery returns the index of the last redelivery before the second of the duplicate calls, or -1.
func (a *analysis) findRedelivery() int {
	if a.duplicateCalls.secondAttempt != nil && !a.IsPublished(*a.duplicateCalls.secondAttempt) {
		return -1
	}
	for index, m := range slices.Backward(a.Messages[:a.duplicateCalls.secondCall.Index]) {
		if m.IsRedelivery {
			return index
		}
	}
	return -1
}
