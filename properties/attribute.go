package properties

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// attributeObservations runs the second stage. It selects the attribution that is most favourable to the service,
// so that a surplus or missing effect is a contradiction under every possible attribution.
func (index *historyIndex) attributeObservations() {
	for _, g := range index.groups {
		g.attributeEffects()
		g.attributeLateFailures()
		g.surplusRecordOwner = g.findSurplusRecordOwner()
		for _, o := range g.operations {
			o.missingEffect = o.findMissingEffect()
		}
	}
	if index.history.Balance != nil && len(index.groups) > 0 {
		index.groups[0].balance = index.attributeBalance()
	}
}

// attributeEffects assigns each active effect to an operation. Effects that match a baseline are assigned first,
// then effects that are within an operation's limit. The remaining effects are surplus.
func (g *orderGroup) attributeEffects() {
	g.linkParents()
	g.linkRemainders()
	g.pairChosenCompensations()
	for _, rule := range effectRules {
		if rule.Compensates != nil && !g.hasChosenCompensation() {
			// An effect that belongs to no acknowledged operation may be the service's own compensation.
			g.matchEffects(rule, outcomeAccepted, (*operation).matchesBaseline)
			g.pairCompensations(rule)
		} else if rule.comparesAmount() {
			g.matchEffects(rule, outcomeUnknown, (*operation).matchesBaseline)
		}
	}
	for _, rule := range effectRules {
		if rule.isAttributed() {
			g.matchEffects(rule, outcomeUnknown, func(*operation, *effect) bool { return true })
			for _, e := range g.listEffects(rule, (*effect).isUnattributed) {
				g.attributeUnmatchedEffect(e)
			}
		}
	}
}

// matchEffects assigns unattributed effects to eligible operations, in order of outcome up to worstOutcome.
func (g *orderGroup) matchEffects(rule *EffectRule, worstOutcome outcome, isEligible func(*operation, *effect) bool) {
	for maxOutcome := outcomeSucceeded; maxOutcome <= worstOutcome; maxOutcome++ {
		effects := g.listEffects(rule, (*effect).isUnattributed)
		// A consumed reservation is matched first, so that any remaining open reservation is the surplus.
		slices.SortStableFunc(effects, func(a, b *effect) int { return cmp.Compare(len(b.consumers), len(a.consumers)) })
		for _, e := range effects {
			g.augmentMatching(e, map[*operation]bool{}, func(o *operation, e *effect) bool {
				return o.outcome <= maxOutcome && o.wasSentBy(e.At) && isEligible(o, e) && !o.isOrderPaidByOther(rule)
			})
		}
	}
}

// augmentMatching finds an owner for e along an augmenting path, reassigning that owner's effect if necessary.
// A greedy matching isn't sufficient: an earlier operation could be assigned the only effect that a later operation is eligible for.
func (g *orderGroup) augmentMatching(e *effect, visited map[*operation]bool, isEligible func(*operation, *effect) bool) bool {
	candidates := slices.DeleteFunc(g.rankCandidates(e), func(o *operation) bool { return visited[o] || !isEligible(o, e) })
	for _, o := range candidates {
		if o.canOwnEffect(e) {
			e.owner, o.effects = o, append(o.effects, e)
			return true
		}
	}
	for _, o := range candidates {
		if visited[o] {
			continue
		}
		visited[o] = true
		for i, assignedEffect := range o.effects {
			if assignedEffect.rule == e.rule && (!e.rule.IsPerRecipient || e.hasSameRecipient(assignedEffect)) && g.augmentMatching(assignedEffect, visited, isEligible) {
				e.owner, o.effects[i] = o, e
				return true
			}
		}
	}
	return false
}

// attributeUnmatchedEffect assigns e as a duplicate, or else to an operation with outcomeRefused.
func (g *orderGroup) attributeUnmatchedEffect(e *effect) {
	candidates := g.rankCandidates(e)
	if len(candidates) == 0 {
		return
	}
	// An operation can't own an effect that precedes its first attempt.
	if sentCandidates := filterItems(candidates, func(o *operation) bool { return o.wasSentBy(e.At) }); len(sentCandidates) > 0 {
		candidates = sentCandidates
	}
	o := candidates[max(0, slices.IndexFunc(candidates, func(o *operation) bool { return o.countEffects(e.rule) > 0 }))]
	if o.canOwnEffect(e) && !o.isOrderPaidByOther(e.rule) {
		e.owner, o.effects = o, append(o.effects, e)
	} else {
		e.owner, o.surplusEffects = o, append(o.surplusEffects, e)
	}
}

// rankCandidates returns the operations that could have produced e, the most likely first.
func (g *orderGroup) rankCandidates(e *effect) []*operation {
	candidates := filterItems(g.operations, func(o *operation) bool { return o.getEffectLimit(e.rule) > 0 })
	if sameAmountCandidates := filterItems(candidates, func(o *operation) bool { return o.matchesAmount(e) }); len(sameAmountCandidates) > 0 {
		candidates = sameAmountCandidates
	}
	slices.SortStableFunc(candidates, func(a, b *operation) int { return compareOwnership(a, e, b, e) })
	return candidates
}

// compareOwnership returns a negative value if a is more likely to own effectOfA than b is to own effectOfB.
func compareOwnership(a *operation, effectOfA *effect, b *operation, effectOfB *effect) int {
	return cmp.Or(cmp.Compare(a.outcome, b.outcome), cmp.Compare(a.countCounterevidence(effectOfA), b.countCounterevidence(effectOfB)))
}

// countCounterevidence counts the observations that make the operation an unlikely owner of e.
func (o *operation) countCounterevidence(e *effect) int {
	isPreempted := o.isFollowUp() && o.group.hasOperation(func(other *operation) bool {
		return other != o && other.Parent == o.Parent && (other.countEffects(e.rule) > 0 || other.Kind == history.OperationVoid && other.mayBeApplied())
	})
	// A client that kept retrying an applied operation would have received an acknowledgement.
	isUnconfirmed := o.hasUnknownOutcome() && (o.lastResponse.isRefusal() || !o.IsAbandoned && !o.lastResponse.isFinal())
	isKeyBound := slices.ContainsFunc(o.siblings, (*operation).isAcknowledged)
	// Only a follow-up consumes a reservation that is older than its first attempt.
	consumesOlderReservation := !o.isFollowUp() && e.reservation != nil && !o.wasSentBy(e.reservation.At)
	observations := []bool{isPreempted, isUnconfirmed, isKeyBound, consumesOlderReservation, !o.matchesBaseline(e), !slices.Contains(o.Baseline.Effects, e.Kind)}
	return countMatches(observations, func(isTrue bool) bool { return isTrue })
}

// matchesBaseline reports whether e matches an effect that the operation produces in a fault-free run.
func (o *operation) matchesBaseline(e *effect) bool {
	isConsumedByOther := slices.ContainsFunc(e.consumers, func(consumer *effect) bool {
		return consumer.owner != nil && consumer.owner != o && consumer.owner.startsPayment()
	})
	hasFailed := o.hasRecordInState(history.RecordFailed) || o.hasRecordInState(history.RecordVoided) && !e.isReleased && !o.group.hasOperationKind(history.OperationRefund)
	return o.expectsEffect(e.rule) && o.matchesAmount(e) && (!hasFailed || e.isPaymentDisputed()) && !isConsumedByOther && (!e.isOpenReservation() || !o.collectsMoney())
}

func (o *operation) canOwnEffect(e *effect) bool {
	return o.countEffects(e.rule) < o.getEffectLimit(e.rule) && (!e.rule.IsPerRecipient || countMatches(o.effects, e.hasSameRecipient) < max(1, o.Baseline.PeriodCount))
}

// isOrderPaidByOther reports whether another operation owns the order's only allowed effect of rule.
func (o *operation) isOrderPaidByOther(rule *EffectRule) bool {
	return o.excludesOtherPayments() && o.group.hasOperation(func(other *operation) bool {
		return other != o && other.startsPayment() && other.Order == o.Order && other.countEffects(rule) > 0
	})
}
