package properties

import (
	"slices"

	"github.com/paytwice/paytwice/history"
)

// A full refund is either requested by a client or the service's own compensation. Between equal payments of one order, the
// likeliest choice can be wrong, so a history is contradictory only if every choice is.

// maxAmbiguousRefunds bounds the search, which evaluates the history once for each subset of them.
const maxAmbiguousRefunds = 5

// attributeAndCheck runs the three stages, with the first choice of compensations that leaves no contradiction, or else the likeliest.
func attributeAndCheck(h *history.History) (index *historyIndex, testedProperties []string) {
	runStages := func(compensationIDs []string) (*historyIndex, []string) {
		index := buildHistoryIndex(h, classifyOperations(h))
		index.compensationIDs = compensationIDs
		index.attributeObservations()
		return index, index.checkProperties()
	}
	if index, testedProperties = runStages(nil); !index.hasContradiction() {
		return index, testedProperties
	}
	refundIDs := index.listAmbiguousRefunds()
	for subset := 1; subset < 1<<min(len(refundIDs), maxAmbiguousRefunds); subset++ {
		var compensationIDs []string
		for i, id := range refundIDs {
			if subset>>i&1 == 1 {
				compensationIDs = append(compensationIDs, id)
			}
		}
		// A refund that was acknowledged and isn't in the ledger may be tolerated, but not to explain a second charge.
		if otherIndex, otherProperties := runStages(compensationIDs); !otherIndex.hasContradiction() && otherIndex.countMissingRefunds() <= index.countMissingRefunds() {
			return otherIndex, otherProperties
		}
	}
	return index, testedProperties
}

func (index *historyIndex) hasContradiction() bool {
	return slices.ContainsFunc(index.findings, Finding.IsSignificant)
}

// countMissingRefunds counts the acknowledged operations that lack their refund.
func (index *historyIndex) countMissingRefunds() int {
	return countMatches(index.allOperations, func(o *operation) bool { return o.isAcknowledged() && o.missingEffect == refundRule })
}

// listAmbiguousRefunds returns the IDs of the full refunds in the groups that have several effects that they could reverse.
func (index *historyIndex) listAmbiguousRefunds() (refundIDs []string) {
	for _, g := range index.groups {
		for _, e := range g.ledger {
			if e.isDone() && g.findFullyReversedParent(e) != nil && len(g.listEffects(e.rule.Compensates, (*effect).wasApplied)) > 1 {
				refundIDs = append(refundIDs, e.ID)
			}
		}
	}
	return refundIDs
}

// findFullyReversedParent returns the effect whose whole amount e returns, or nil.
func (g *orderGroup) findFullyReversedParent(e *effect) *effect {
	for _, parent := range g.ledger {
		if parent.ID == e.Parent && parent.rule == e.rule.Compensates && parent.isDone() && parent.GetApprovedAmount() == e.Amount {
			return parent
		}
	}
	return nil
}

func (g *orderGroup) hasChosenCompensation() bool {
	return slices.ContainsFunc(g.ledger, func(e *effect) bool { return slices.Contains(g.compensationIDs, e.ID) })
}

// pairChosenCompensations pairs each effect of compensationIDs with its parent.
func (g *orderGroup) pairChosenCompensations() {
	for _, e := range filterItems(g.ledger, func(e *effect) bool { return slices.Contains(g.compensationIDs, e.ID) }) {
		if parent := g.findFullyReversedParent(e); !parent.isCompensated {
			parent.isCompensated, e.isCompensation = true, true
		}
	}
}
