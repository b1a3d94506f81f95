package properties

import (
	"slices"

	"github.com/paytwice/paytwice/history"
)

// This file reduces the ledger to its net change, which is what the at-most-once requirement limits.

// linkParents applies each effect that consumes or cancels another to its parent.
// A capture or void that references no known entry applies to the oldest open reservation.
func (g *orderGroup) linkParents() {
	var orphans []*effect
	for _, child := range g.ledger {
		if i := slices.IndexFunc(g.ledger, func(e *effect) bool { return e.ID == child.Parent }); i >= 0 {
			g.ledger[i].applyChild(child)
		} else if child.Kind.ClosesHold() && child.isDone() {
			orphans = append(orphans, child)
		}
	}
	for _, child := range orphans {
		if i := slices.IndexFunc(g.ledger, (*effect).isOpenReservation); i >= 0 {
			g.ledger[i].applyChild(child)
		}
	}
}

func (e *effect) applyChild(child *effect) {
	switch {
	case child.rule == e.rule.ConsumedBy && child.wasApplied():
		e.consumers, child.reservation = append(e.consumers, child), e
	case child.isCancellation() && e.rule.isReservation():
		e.isReleased = true
	case child.isCancellation():
		// Some providers void a charge that hasn't settled yet.
		e.isCompensated = true
	}
}

// pairCompensations pairs each effect of rule that no client requested with the effect that it reverses.
func (g *orderGroup) pairCompensations(rule *EffectRule) {
	for _, compensation := range g.listEffects(rule, (*effect).isUnattributed) {
		if original := g.findCompensatedEffect(compensation); original != nil {
			original.isCompensated, compensation.isCompensation = true, true
			if original.owner != nil {
				g.rematchEffects(original.rule)
			}
		}
	}
}

// rematchEffects repeats the matching of rule's effects after a compensation. The compensated effect's former owner
// may be a more likely owner of another effect than that effect's current owner.
func (g *orderGroup) rematchEffects(rule *EffectRule) {
	for _, e := range g.listEffects(rule, func(e *effect) bool { return e.owner != nil }) {
		e.owner.effects = slices.DeleteFunc(e.owner.effects, func(other *effect) bool { return other == e })
		e.owner = nil
	}
	g.matchEffects(rule, outcomeUnknown, (*operation).matchesBaseline)
}

// findCompensatedEffect returns the effect whose reversal contradicts the responses least,
// or nil if it is more likely that a client requested compensation.
func (g *orderGroup) findCompensatedEffect(compensation *effect) *effect {
	originals := g.listEffects(compensation.rule.Compensates, func(e *effect) bool {
		return e.isActive() && e.GetApprovedAmount() == compensation.Amount && !e.isRemainder
	})
	if slices.ContainsFunc(originals, (*effect).isUnattributed) {
		// If the referenced effect has an owner, that owner can be assigned the unattributed effect instead.
		return originals[slices.IndexFunc(originals, func(e *effect) bool { return e.isUnattributed() || e.ID == compensation.Parent })]
	}
	for _, e := range originals {
		// A client can only request the refund of a payment whose id it has received.
		if e.ID == compensation.Parent && !e.owner.isAcknowledged() && len(e.owner.listResourceIDs(history.Duplicate)) == 0 {
			return e
		}
		if e.ID == compensation.Parent && g.mayBelongToUnacknowledgedOperation(e, compensation.At) {
			return e
		}
	}
	requesters := filterItems(g.operations, func(o *operation) bool {
		return o.expectsEffect(compensation.rule) && o.matchesAmount(compensation) && o.wasSentBy(compensation.At)
	})
	// Each requester with an unknown outcome may own one of the unattributed effects.
	if len(originals) == 0 || len(g.listEffects(compensation.rule, (*effect).isUnattributed)) <= countMatches(requesters, (*operation).hasUnknownOutcome) {
		return nil
	}
	leastLikelyEffect := slices.MaxFunc(originals, func(a, b *effect) int { return compareOwnership(a.owner, a, b.owner, b) })
	// A service that refunds a whole successful payment after a request for a part has moved the wrong amount.
	hasUnmatchedRequest := g.hasOperation(func(o *operation) bool {
		return o.Kind == history.OperationRefund && o.isAcknowledged() && o.wasSentBy(compensation.At) && len(o.effects) == 0
	})
	if hasUnmatchedRequest && leastLikelyEffect.owner.hasSucceeded() {
		return nil
	}
	if o := leastLikelyEffect.owner; len(requesters) > 0 && (o.hasSucceeded() || o.outcome == outcomeAccepted && !g.hasFailure()) {
		return nil
	}
	return leastLikelyEffect
}
