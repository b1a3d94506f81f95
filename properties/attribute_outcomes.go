package properties

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/money"
)

// This file attributes the optional outcomes: late failures, disputes and partial approvals.

// linkRemainders marks each effect that requests exactly the amount that an earlier partial approval left open.
// Both effects together apply one operation, so the remainder is not attributed separately.
func (g *orderGroup) linkRemainders() {
	for _, partial := range filterItems(g.ledger, (*effect).IsPartiallyApproved) {
		i := slices.IndexFunc(g.ledger, func(e *effect) bool {
			return e.Kind == partial.Kind && e.isDone() && !e.isRemainder && e.At > partial.At && e.Amount == partial.Amount-partial.ApprovedAmount
		})
		if i >= 0 {
			partial.remainder, g.ledger[i].isRemainder = g.ledger[i], true
			for _, consumer := range g.ledger[i].consumers {
				consumer.isRemainder = true
			}
		}
	}
}

// getShortfall returns the requested amount that the provider didn't approve and the service didn't obtain with another call.
func (e *effect) getShortfall() int64 {
	if e.remainder != nil {
		return 0
	}
	return e.Amount - e.GetApprovedAmount()
}

// isLimitedToApprovedAmount reports whether e is a capture or refund that a partial approval reduced from the operation's amount.
func (o *operation) isLimitedToApprovedAmount(e *effect) bool {
	expectedAmount, _ := o.getExpectedAmount(e.Kind)
	return (e.Kind == history.Capture || e.Kind == history.Refund) && e.Amount < expectedAmount && slices.ContainsFunc(o.group.ledger, func(partial *effect) bool {
		if partial.At >= e.At || !partial.IsPartiallyApproved() || partial.ApprovedAmount != e.Amount {
			return false
		}
		requestedAmount, isKnown := o.getExpectedAmount(partial.Kind)
		return !o.startsPayment() || !isKnown || partial.Amount == requestedAmount
	})
}

// attributeLateFailures assigns each effect that failed late to an operation. The effect is not part of the net change,
// so the service may produce it again, but it proves that the operation's success was accurate.
func (g *orderGroup) attributeLateFailures() {
	for maxOutcome := outcomeSucceeded; maxOutcome <= outcomeUnknown; maxOutcome++ {
		for _, e := range filterItems(g.ledger, func(e *effect) bool { return e.HasFailedLate() && e.owner == nil }) {
			g.augmentMatching(e, map[*operation]bool{}, func(o *operation, e *effect) bool {
				return o.outcome <= maxOutcome && o.wasSentBy(e.At) && o.matchesAmount(e)
			})
		}
	}
	for _, o := range g.operations {
		o.lateFailures = filterItems(o.effects, (*effect).HasFailedLate)
		o.effects = slices.DeleteFunc(o.effects, (*effect).HasFailedLate)
	}
}

// mayBelongToUnacknowledgedOperation reports whether an earlier late failure could have applied the owner of e instead of e,
// which leaves e to a payment that had no acknowledgement at timestamp.
func (g *orderGroup) mayBelongToUnacknowledgedOperation(e *effect, timestamp history.Time) bool {
	mayBeOwnersFailure := func(failure *effect) bool {
		return failure.HasFailedLate() && failure.At < e.At && e.owner.wasSentBy(failure.At)
	}
	return g.hasEffect(e.rule, mayBeOwnersFailure) &&
		g.hasOperation(func(o *operation) bool {
			wasAcknowledged := slices.ContainsFunc(o.responses, func(r response) bool { return r.isAcknowledgement() && r.End < timestamp })
			return !wasAcknowledged && o.collectsMoney() && o.wasSentBy(e.At) && o.matchesAmount(e)
		})
}

// countAppliedEffects returns the number of the operation's effects of rule that are active or have failed late.
func (o *operation) countAppliedEffects(rule *EffectRule) int {
	return o.countEffects(rule) + countMatches(o.lateFailures, func(e *effect) bool { return e.rule == rule })
}

func (e *effect) hasLateOutcome() bool { return e.LateOutcomeAt != 0 }

// isChargedBack reports whether e collected money that a late failure or a dispute has returned to the customer.
func (e *effect) isChargedBack() bool { return e.hasLateOutcome() && e.rule == chargeRule }

// isPaymentDisputed reports whether e, or an effect that consumes it, is disputed.
func (e *effect) isPaymentDisputed() bool {
	return e.IsDisputed() || slices.ContainsFunc(e.consumers, (*effect).IsDisputed)
}

// hasLateOutcomeBefore reports whether an effect failed late or was disputed before timestamp.
func (g *orderGroup) hasLateOutcomeBefore(timestamp history.Time) bool {
	return slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.hasLateOutcome() && e.LateOutcomeAt < timestamp })
}

// hasOptionalOutcome reports whether any effect failed late, was disputed or was partially approved.
func (g *orderGroup) hasOptionalOutcome() bool {
	return slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.hasLateOutcome() || e.IsPartiallyApproved() })
}

// getRecordedAmountTolerance returns how far the late outcomes allow a recorded amount of rule to be below and above the net amount.
// A dispute may be recorded as a reduced charge or as a refund. checkLateFailures checks the late failures that were reported.
func (g *orderGroup) getRecordedAmountTolerance(rule *EffectRule) (below, above int64) {
	disputedAmount := sumAmounts(g.listEffects(chargeRule, (*effect).IsDisputed))
	above = sumAmounts(g.listEffects(rule, (*effect).HasFailedLate))
	if rule == chargeRule {
		return disputedAmount, above
	}
	return 0, above + sumAmounts(g.listEffects(chargeRule, (*effect).isChargedBack))
}

// getRetainedAmount returns the amount that was charged, and was neither refunded nor disputed.
func (g *orderGroup) getRetainedAmount() int64 {
	return g.getNetAmount(chargeRule) - g.getNetAmount(refundRule) - sumAmounts(g.listEffects(chargeRule, (*effect).IsDisputed))
}

// listBalanceAdjustments returns each amount that the optional outcomes of the operation's effects may add to its balance change.
// It returns nil if those amounts can't be derived, as when an authorization moved the balance and its capture has failed.
func (o *operation) listBalanceAdjustments() map[int64]bool {
	sign, change := o.Baseline.BalanceSign, o.getBalanceChange()
	isConverted := o.Baseline.Expectation.Provider.ChangesAmount()
	if sign != 0 && (isConverted || o.Amount == 0) && slices.ContainsFunc(o.group.ledger, (*effect).IsPartiallyApproved) {
		return nil
	}
	adjustments, appliedAmount, appliedChange := map[int64]bool{0: true}, o.GetMovedAmount(), change
	effects := slices.Concat(o.effects, o.lateFailures)
	if i := slices.IndexFunc(effects, o.isPartlyFunded); i >= 0 {
		appliedAmount = effects[i].GetApprovedAmount()
		balanceAmount, _ := money.ApplyRule(o.Baseline.Expectation.Balance, appliedAmount)
		appliedChange = sign * balanceAmount
		// The service may credit nothing until the order is paid in full.
		adjustments = map[int64]bool{appliedChange - change: true, -change: true}
	}
	for _, e := range filterItems(effects, (*effect).hasLateOutcome) {
		if o.Kind == history.OperationCapture && o.group.hasOperation(func(other *operation) bool { return other.isAuthorization() && other.Baseline.BalanceSign != 0 }) {
			return nil
		}
		// A fee may be returned or kept.
		reversals := []int64{-appliedChange, -sign * appliedAmount}
		if e.IsDisputed() || e.ReportedBy == "" {
			reversals = append(reversals, 0)
		}
		adjustments = addChanges(adjustments, reversals)
	}
	return adjustments
}

// isPartlyFunded reports whether a partial approval has left e with less than the operation's amount.
func (o *operation) isPartlyFunded(e *effect) bool {
	return e.getShortfall() > 0 || o.isLimitedToApprovedAmount(e)
}

// isReducedByProvider reports whether a late failure or a partial approval has reduced the operation's amount.
func (o *operation) isReducedByProvider() bool {
	return len(o.lateFailures) > 0 || slices.ContainsFunc(o.effects, o.isPartlyFunded)
}

const (
	// maxDisputeEventCount bounds the search for the number of times that one dispute was debited.
	maxDisputeEventCount = 8
	// maxDisputeFee is the largest fee, in minor units, that a service may debit for a dispute without a declaration.
	maxDisputeFee = 10_000
)

// findRepeatedDispute returns the disputed effect whose repeated debit accounts for a disallowed change of the balance, or nil.
func findRepeatedDispute(operations []*operation, allowedChanges map[int64]bool, change int64) *effect {
	for _, o := range operations {
		for _, e := range filterItems(o.effects, (*effect).IsDisputed) {
			for repeatCount := range int64(maxDisputeEventCount) {
				if allowedChanges[change+repeatCount*o.getBalanceChange()] || allowedChanges[change+repeatCount*o.Baseline.BalanceSign*o.GetMovedAmount()] {
					return e
				}
			}
		}
	}
	return nil
}

// mayIncludeDisputeFee reports whether change is an allowed change less a fee that the service passed on for a dispute.
func mayIncludeDisputeFee(operations []*operation, allowedChanges map[int64]bool, change int64) bool {
	for _, o := range filterItems(operations, func(o *operation) bool { return slices.ContainsFunc(o.effects, (*effect).IsDisputed) }) {
		for allowedChange := range allowedChanges {
			if fee := o.Baseline.BalanceSign * (allowedChange - change); 0 < fee && fee <= maxDisputeFee {
				return true
			}
		}
	}
	return false
}
