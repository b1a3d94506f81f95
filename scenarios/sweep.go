package scenarios

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// Profile selects the fault points of a check.
type Profile string

// The profiles.
const (
	// Quick includes the client and provider faults, and kill faults at the calls that have an effect.
	Quick Profile = "quick"
	// Full includes every single fault, at one statement of each equivalence class.
	Full Profile = "full"
	// Deep includes every statement, and adds a second fault at each message by which a service recovers from the first fault.
	Deep Profile = "deep"
)

// FaultPoint is one fault at one message of one flow, with the plans that inject it.
type FaultPoint struct {
	Flow    *Flow
	Message MessageRef
	Fault   Fault
	// Label describes the fault.
	Label string
	Plans []Plan
	// RepresentedCount is the number of equivalent points that the sweep omits in favour of this one.
	RepresentedCount int
	// rank is lower for a point that is likelier to find a violation.
	rank int
}

// ListFaultPoints returns the fault points of every flow, in order of rank. Unless profile is Deep, it has one of each equivalence class.
func (s *ServiceProfile) ListFaultPoints(profile Profile) (points []FaultPoint) {
	s = s.locateStatements()
	for i := range s.Flows {
		flow, startIndex := &s.Flows[i], len(points)
		addPoints := func(newPoints []FaultPoint) {
			for _, point := range newPoints {
				point.Flow = flow
				point.rank += s.computeRankPenalty(point)
				points = append(points, point)
			}
		}
		for _, message := range flow.Messages {
			messagePoints := slices.Concat(s.listFailurePoints(flow, message, profile), s.listRacePoints(flow, message, profile), s.listOutcomePoints(flow, message), s.listDowntimePoints(flow, message, profile), s.listRenewalPoints(flow, message))
			for j := range messagePoints {
				messagePoints[j].Message = message
			}
			addPoints(messagePoints)
		}
		addPoints(s.listEventPoints(flow, profile))
		addPoints(s.listWorkerPoints(flow, profile))
		addPoints(s.listRedeliveryPoints(flow, profile))
		if profile != Deep {
			points = append(points[:startIndex], s.selectRepresentatives(points[startIndex:])...)
		}
	}
	compareRanks := func(a, b FaultPoint) int { return cmp.Compare(a.rank, b.rank) }
	slices.SortStableFunc(points, compareRanks)
	demoteRepeatedFaults(points)
	slices.SortStableFunc(points, compareRanks)
	return points
}

// demoteRepeatedFaults raises the rank of a fault that an earlier point injects at the same message, which the same
// code probably handles. The penalty is smaller if that point is at another message of the same flow and role.
func demoteRepeatedFaults(points []FaultPoint) {
	isInjected := map[[2]string]bool{}
	for i, point := range points {
		for scope, penalty := range map[string]int{point.Message.String(): 3, point.Flow.Name + " " + string(point.Message.Role): 1} {
			key := [2]string{point.Label, scope}
			if isInjected[key] {
				points[i].rank += penalty
			}
			isInjected[key] = true
		}
	}
}

// computeRankPenalty returns a higher penalty for a point that is less directly related to a movement of money.
func (s *ServiceProfile) computeRankPenalty(point FaultPoint) (penalty int) {
	flow, message := point.Flow, point.Message
	if flow.hasForcedOutcome() && message.Role != history.Webhook {
		penalty += 2
	}
	// A concurrent request under another key tests a guard that only this operation has.
	if s.FindOperation(flow.Operation).Kind != history.OperationPay && (point.Fault.ConcurrentRequest == nil || point.Fault.ConcurrentRequest.Key == flow.Step.Key) {
		penalty += 2
	}
	if message.Role == history.Store && !message.isWrite && !flow.IsReplay || message.Role == history.Provider && message.Effect == "" {
		penalty += 2
	}
	return penalty
}

// listFailurePoints returns the fault points of the registry's sweep cases at one message.
func (s *ServiceProfile) listFailurePoints(flow *Flow, message MessageRef, profile Profile) (points []FaultPoint) {
	// The default flow covers an inherited message, and the client's faults, which don't depend on later messages.
	if message.isInherited || message.Role == history.Client && flow.IsReplay {
		return nil
	}
	isEssentialOnly := profile != Deep && (flow.hasLateOutcome() || s.isCoveredByEarlierFlow(flow, message))
	for _, faultCase := range faults.ListCases(message.Role, faults.InSweep, faults.InSweepOnly) {
		fault := message.buildFault(faultCase)
		isKill := fault.HasTrait(faults.KillsProcess)
		switch {
		case !s.canInjectFault(fault, message),
			profile == Quick && (!faultCase.IsQuick || isKill && !message.mayMoveMoney()),
			flow.hasForcedOutcome() && fault.HasTrait(faults.ForcesOutcome),
			isEssentialOnly && !faultCase.IsEssential,
			profile == Full && isKill && !fault.HasTrait(faults.AfterDelivery) && s.IsStateBehindLinks && flow.hasDirectPredecessor(message),
			// A request or call that never arrives can't be declined, and its resend belongs to the default flow.
			message.Role == history.Client && flow.hasForcedOutcome() && !fault.HasTrait(faults.AfterDelivery|faults.DuplicatesRequest),
			flow.forcesMessageOutcome(message) && (fault.HasTrait(faults.FailsRetries) || !fault.HasTrait(faults.AfterDelivery|faults.DeliversLate|faults.StallsSender)):
			continue
		}
		name := fmt.Sprintf("%s: %s at %s", flow.Name, fault, message)
		point := FaultPoint{Fault: fault, Label: fault.String(), rank: faultCase.Rank}
		// The client of an asynchronous operation has nothing to retry once it has its response.
		if message.isBeforeResponse || !s.FindOperation(flow.Operation).Baseline.IsAsync || flow.IsReplay {
			point.Plans = []Plan{flow.BuildPlan(name, []Fault{fault}, flow.buildRetryStep())}
		}
		// In a replay the first request already has its response, so abandoning the second request adds no coverage.
		if flow.hasLateOutcome() {
			// The operation has ended before its late outcome, so the client neither retries nor abandons it.
			point.Plans = []Plan{flow.BuildPlan(name, []Fault{fault})}
		} else if !flow.IsReplay {
			point.Plans = append(point.Plans, flow.buildAbandonedPlan(name+", abandoned", []Fault{fault}))
		}
		if faultCase.IsEssential || faultCase.TestsConflicts {
			point.Plans = append(point.Plans, s.buildConflictPlans(flow, name, fault)...)
		}
		points = append(points, point)
	}
	return points
}

// isCoveredByEarlierFlow reports whether a declined or pending flow shares a message with an earlier flow of its operation.
// Every fault is injected in the earlier flow, and in this flow each would be the second fault of a pair.
func (s *ServiceProfile) isCoveredByEarlierFlow(flow *Flow, message MessageRef) bool {
	for i := 0; flow.hasForcedOutcome() && &s.Flows[i] != flow; i++ {
		earlierFlow := &s.Flows[i]
		if earlierFlow.Operation == flow.Operation && !earlierFlow.IsReplay && slices.ContainsFunc(earlierFlow.Messages, func(other MessageRef) bool {
			return other.getRoleKey() == message.getRoleKey() && other.roleOccurrence == message.roleOccurrence && !other.isInherited
		}) {
			return true
		}
	}
	return false
}

// hasDirectPredecessor reports whether a message directly follows a statement or call of the same unit of work.
// If all state is behind links, a kill before the message then equals a kill after its predecessor.
func (f *Flow) hasDirectPredecessor(message MessageRef) bool {
	previousMessage := f.Messages[slices.Index(f.Messages, message)-1]
	return previousMessage.Role != history.Client && previousMessage.Role != history.Webhook && !previousMessage.isInherited &&
		!previousMessage.isOneWay && !previousMessage.IsIntermittent && !message.IsIntermittent && previousMessage.isBeforeResponse == message.isBeforeResponse
}
