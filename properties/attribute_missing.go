package properties

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// findMissingEffect returns the first effect that applying the operation requires and the ledger lacks, or nil.
func (o *operation) findMissingEffect() *EffectRule {
	if i := slices.IndexFunc(effectRules, o.lacksEffect); i >= 0 {
		return effectRules[i]
	}
	return nil
}

func (o *operation) lacksEffect(rule *EffectRule) bool {
	g := o.group
	switch {
	case !g.settings.HasLedger || !o.expectsEffect(rule) || rule.RequiredOnlyFor != "" && rule.RequiredOnlyFor != o.Kind:
		return false
	case rule.CancelsParent:
		return !g.hasReversal() && slices.ContainsFunc(g.ledger, (*effect).isCancellable)
	case rule.isReservation():
		// A follow-up may have released the reservation, on request or because its capture failed. It may also have expired.
		return o.countEffects(rule) == 0 && !o.sharesEffect(rule) && (!g.hasReversal() || !g.hasOperation((*operation).isFollowUp) && !g.history.MayHaveExpiry())
	default:
		return o.countAppliedEffects(rule) < o.getEffectLimit(rule) && !o.sharesEffect(rule) && !g.isReversedOnRequest(cmp.Or(rule.Compensates, rule))
	}
}

func (g *orderGroup) hasReversal() bool {
	return slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.isCancellation() || e.isReversed() || e.isChargedBack() })
}

// isCancellable reports whether a void operation must cancel e.
// A provider may release the remainder of a partly consumed reservation automatically.
func (e *effect) isCancellable() bool {
	isPartlyConsumed := len(e.consumers) > 0 && sumAmounts(e.consumers) < e.GetApprovedAmount()
	return e.isDone() && (e.Kind == history.Charge || e.rule.isReservation() && !isPartlyConsumed)
}

// isReversedOnRequest reports whether a void or refund may have been applied by reversing every effect of rule.
func (g *orderGroup) isReversedOnRequest(rule *EffectRule) bool {
	return (g.hasOperationKind(history.OperationVoid) || g.hasOperationKind(history.OperationRefund)) &&
		g.hasEffect(rule, (*effect).isReversed) && !g.hasEffect(rule, (*effect).isActive)
}

// sharesEffect reports whether another operation's effect also satisfies this operation.
func (o *operation) sharesEffect(rule *EffectRule) bool {
	g := o.group
	return g.hasOperation(func(other *operation) bool {
		switch {
		case other == o || other.countAppliedEffects(rule) == 0:
			return false
		case o.Baseline.CreatesResource && o.resourceID != "" && o.resourceID == other.resourceID, o.sharesKeyAndRoute(other):
			// distinct-keys and mismatch-rejected check whether o and other may share a result.
			return true
		case o.startsPayment():
			return o.isOncePerOrder() && other.Order == o.Order
		default:
			// A service may respond 200 to mean "already captured" or "already refunded in full".
			return !o.Baseline.CreatesResource && (rule.Compensates == nil || g.getNetAmount(rule) >= g.getNetAmount(rule.Compensates))
		}
	})
}
