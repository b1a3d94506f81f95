package scenarios

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// listWorkerPoints returns the points that pause a message until another instance's workers have run: each message of
// the flow's background work, which thereby races its twin, and each commit that precedes that work.
func (s *ServiceProfile) listWorkerPoints(flow *Flow, profile Profile) (points []FaultPoint) {
	if flow.IsReplay || !slices.ContainsFunc(flow.Messages, MessageRef.isBackgroundWork) {
		return nil
	}
	for _, message := range flow.Messages {
		// A pause before a read is no stronger than one before the write that depends on it.
		changesState := message.isPoll || message.isWrite || message.Effect != ""
		isCommit := message.Role == history.Store && strings.HasPrefix(message.Name, "COMMIT")
		if !message.isInherited && (message.isBackgroundWork() && changesState || message.isBeforeResponse && isCommit) {
			pause := message.buildPause()
			pause.AwaitsWorkers = true
			points = append(points, s.buildPausePoints(flow, message, profile, "the workers", pause)...)
		}
	}
	return points
}

// HasBackgroundWork reports whether any flow has a message that belongs to neither a request nor an event's handler.
func (s *ServiceProfile) HasBackgroundWork() bool {
	return slices.ContainsFunc(s.Flows, func(flow Flow) bool { return slices.ContainsFunc(flow.Messages, MessageRef.isBackgroundWork) })
}

func (m MessageRef) isBackgroundWork() bool {
	return !m.isBeforeResponse && !m.isInHandler && m.Role != history.Webhook
}
