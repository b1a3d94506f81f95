package scenarios

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// This file derives the equivalence classes of the fault points at a store.
//
// A segment is a sequence of statements that ends with a commit, or before a provider call or a response. Nothing that another
// request can read changes within it, so every failure in it leaves the same state, and one statement represents the others.
// The code that handles the failure may still differ, so each table that an operation writes keeps one dropped statement.

// segmentPosition holds the attributes of a statement that decide which of its fault points represent others.
type segmentPosition struct {
	startsUnit, startsSegment, endsSegment bool
	// isFirstOnTables means that the statement depends on mutable state, and is the first of its segment to use its tables in that way.
	isFirstOnTables bool
	// isRaceBoundary means that a concurrent request can have another result before this statement than before the next boundary.
	isRaceBoundary, precedesRaceBoundary bool
	// isDecisiveRead marks a read of mutable state before the first commit. A request decides from those reads whether it is
	// a duplicate and within its limits, so another request that runs between any two of them can mislead it.
	isDecisiveRead bool
	// isLaterCommit marks the end of a transaction other than the unit's first. A concurrent request that runs before it reads the
	// same state as one that runs before the transaction's first write.
	isLaterCommit bool
}

// isCommit reports whether other requests can observe an effect of the message as soon as it has completed.
func (m MessageRef) isCommit() bool {
	return m.Role != history.Store || m.isPoll || !m.isReadOnly && !m.isInTransaction
}

// mutableTables holds the tables that some flow writes. The table "" stands for all tables of its store.
type mutableTables map[[2]string]bool

func (s *ServiceProfile) findMutableTables() mutableTables {
	isMutable := mutableTables{}
	for _, flow := range s.Flows {
		for _, m := range slices.Concat(flow.Messages, flow.messagesBeforeEvents, flow.earlyHandlerMessages) {
			if m.Role != history.Store || m.isReadOnly || strings.HasPrefix(m.Name, "COMMIT") {
				continue
			}
			tables := faults.GetTableAccess(m.Name).Tables
			// A function can write any table.
			if len(tables) == 0 || strings.HasPrefix(faults.GetSelector(history.Message{Role: m.Role, Name: m.Name}), "SELECT") {
				tables = []string{""}
			}
			for _, table := range tables {
				isMutable[[2]string{m.receiver, table}] = true
			}
		}
	}
	return isMutable
}

// identifyAccess returns a key that is equal for the statements that use the same mutable tables in the same way,
// or "" for a read of data that no flow writes.
func (isMutable mutableTables) identifyAccess(m MessageRef) string {
	access := faults.GetTableAccess(m.Name)
	if len(access.Tables) == 0 || access.TakesLock || !m.isReadOnly {
		return m.Name
	}
	store := strings.TrimSuffix(m.receiver, faults.ReplicaSuffix)
	return strings.Join(slices.DeleteFunc(access.Tables, func(table string) bool {
		return !isMutable[[2]string{store, table}] && !isMutable[[2]string{store, ""}]
	}), " ")
}

// locateStatements returns a copy of s in which each statement has its segmentPosition.
func (s *ServiceProfile) locateStatements() *ServiceProfile {
	isMutable, result := s.findMutableTables(), *s
	result.Flows = slices.Clone(s.Flows)
	for i := range result.Flows {
		flow := &result.Flows[i]
		for _, messages := range []*[]MessageRef{&flow.Messages, &flow.messagesBeforeEvents, &flow.earlyHandlerMessages} {
			*messages = slices.Clone(*messages)
			for _, unit := range splitUnitsOfWork(*messages) {
				isMutable.locateInUnit(unit)
			}
		}
	}
	return &result
}

// splitUnitsOfWork separates the messages of a request, of the handlers of its events, and of its background work, which interleave.
func splitUnitsOfWork(messages []MessageRef) map[[2]bool][]*MessageRef {
	units := map[[2]bool][]*MessageRef{}
	for i := range messages {
		if m := &messages[i]; m.Role != history.Client {
			isInHandler := m.isInHandler || m.Role == history.Webhook
			key := [2]bool{isInHandler, m.isBeforeResponse && !isInHandler}
			units[key] = append(units[key], m)
		}
	}
	return units
}

func (isMutable mutableTables) locateInUnit(unit []*MessageRef) {
	var isAccessed map[string]bool
	hasCommitted, isAfterCall := false, true
	for i, m := range unit {
		m.startsUnit, m.startsSegment = i == 0 || unit[i-1].isOneWay, i == 0 || unit[i-1].endsSegment
		m.endsSegment = m.isCommit() || i == len(unit)-1 || unit[i+1].Role != history.Store || unit[i+1].isPoll
		if m.startsSegment {
			isAccessed = map[string]bool{"": true}
		}
		access, isFirstAccess := isMutable.identifyAccess(*m), len(isAccessed) == 1
		m.isFirstOnTables, isAccessed[access] = !isAccessed[access], true
		m.isLaterCommit = hasCommitted && i > 0 && unit[i-1].isInTransaction && m.Role == history.Store && m.isCommit()
		switch {
		case m.isCommit(), faults.GetTableAccess(m.Name).TakesLock:
			m.isRaceBoundary = true
		case m.isReadOnly:
			// An event or a request can overtake a unit of work while that waits for a provider, so its next read may be unexpected.
			m.isRaceBoundary, m.isDecisiveRead = access != "" && isFirstAccess && isAfterCall, access != "" && !hasCommitted && !m.isAfterEvent
		default:
			// Every earlier read is stale here, and the transaction doesn't hold this lock yet.
			m.isRaceBoundary = m.startsSegment || unit[i-1].isReadOnly
		}
		if i > 0 {
			unit[i-1].precedesRaceBoundary = m.isRaceBoundary
		}
		isAfterCall = m.Role != history.Store || m.isPoll || isAfterCall && !m.isCommit()
		hasCommitted = hasCommitted || m.isCommit() && m.isWrite && m.Role != history.Webhook
	}
}

// isRepresented reports whether another point of the sweep leaves the same state as point.
func (s *ServiceProfile) isRepresented(point FaultPoint) bool {
	m, fault := point.Message, point.Fault
	if fault.HasTrait(faults.KillsProcess) && !fault.HasTrait(faults.AfterDelivery) && m.Role == history.Store && !m.startsUnit && s.IsStateBehindLinks {
		// This equals a kill after the previous message.
		return true
	} else if m.isCommit() {
		return m.isLaterCommit && fault.ConcurrentRequest != nil
	}
	isRepeatedRead := m.isReadOnly && !faults.GetTableAccess(m.Name).TakesLock && s.isCoveredByEarlierFlow(point.Flow, m)
	switch {
	case fault.HasTrait(faults.CreatesRace):
		return !m.isRaceBoundary && (!m.isDecisiveRead || fault.ConcurrentRequest == nil) || isRepeatedRead
	case fault.HasTrait(faults.SuspendsProcess):
		return !m.precedesRaceBoundary
	case fault.HasTrait(faults.KillsProcess):
		return fault.HasTrait(faults.AfterDelivery) || !m.startsSegment
	case fault.HasTrait(faults.LosesResponse) && !fault.HasTrait(faults.AwaitsSenderTimeout):
		// The statement has no effect without its commit, so this equals a drop.
		return true
	case m.endsSegment:
		return false
	default:
		isDrop := fault.HasTrait(faults.HidesOutcome) && !fault.HasTrait(faults.AfterDelivery)
		return !isDrop || !m.isFirstOnTables || s.isCoveredByEarlierFlow(point.Flow, m)
	}
}

// onlyTestsHandler reports whether a drop or a lost response at the end of the segment leaves the same state as the point.
// Those have the plans that abandon that state, and that follow it with other operations.
func (p FaultPoint) onlyTestsHandler() bool {
	return p.Fault.Link == history.Store && (!p.Message.endsSegment || p.Fault.HasTrait(faults.ReturnsError|faults.AwaitsSenderTimeout))
}

// selectRepresentatives returns the points that no other point represents. points must be those of one flow, in the order of its messages.
func (s *ServiceProfile) selectRepresentatives(points []FaultPoint) (representatives []FaultPoint) {
	// A point is counted for the next representative with its fault, or else for the last representative.
	pendingCounts := map[string]int{}
	for _, point := range points {
		if s.isRepresented(point) {
			pendingCounts[point.Label]++
			continue
		}
		if point.onlyTestsHandler() {
			point.Plans = point.Plans[:min(1, len(point.Plans))]
		}
		point.RepresentedCount = pendingCounts[point.Label]
		delete(pendingCounts, point.Label)
		representatives = append(representatives, point)
	}
	for label, count := range pendingCounts {
		index := len(representatives) - 1
		for index > 0 && representatives[index].Label != label {
			index--
		}
		if index >= 0 {
			representatives[index].RepresentedCount += count
		}
	}
	return representatives
}
