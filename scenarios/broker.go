package scenarios

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
)

// responseTraits are those of the faults that need a sender which waits for a response.
const responseTraits = faults.ReturnsError | faults.AwaitsSenderTimeout | faults.DisconnectsClient

// listRedeliveryPoints returns the points at which a broker redelivers a message while its first consumer still runs.
// The connection is lost as soon as the delivery has arrived, and each later write is paused in turn while the second consumer runs.
func (s *ServiceProfile) listRedeliveryPoints(flow *Flow, profile Profile) (points []FaultPoint) {
	var connectionLoss *Fault
	for _, message := range flow.Messages {
		switch {
		case flow.IsReplay, message.isInherited:
		case message.isDelivery:
			if connectionLoss = new(message.buildFault(faults.Case{Kind: faults.LoseReply})); !s.canInjectFault(*connectionLoss, message) {
				return nil
			}
		case connectionLoss != nil && !message.isOneWay && (message.isWrite || message.Effect != ""):
			pause := message.buildPause()
			pause.AwaitsWorkers = true
			points = slices.Concat(points, s.buildPausePoints(flow, message, profile, "a redelivery", *connectionLoss, pause))
		}
	}
	return points
}

// canReuseKeyAsOtherCaller reports whether a second caller can send operation under the first caller's key. A message has no caller.
func (s *ServiceProfile) canReuseKeyAsOtherCaller(operation *Operation) bool {
	return s.CallerCount > 1 && operation.HasKey && operation.ParentName == "" && !operation.Baseline.IsPublished
}
