package properties

import "github.com/paytwice/paytwice/history"

// This file evaluates the model's preconditions: the reasons for which a correct service may not apply an operation.

// conflictsWith reports whether applying other could make the operation's precondition false.
func (o *operation) conflictsWith(other *operation) bool {
	isEnabledByOther := o.Kind == history.OperationRefund && other.Kind == history.OperationCapture && other.isApplied()
	return other != o && other.order.Ref == o.order.Ref && other.isFollowUp() == o.isFollowUp() && !isEnabledByOther
}

func (o *operation) hasConflictingOperation() bool { return o.group.hasOperation(o.conflictsWith) }

// mayLackPrecondition reports whether the payment or amount that a follow-up acts on wasn't known to exist when it
// was first sent: the payment may have failed, may not have been charged, or may have a smaller amount.
func (o *operation) mayLackPrecondition() bool {
	if o.isFollowUp() && (o.group.hasOptionalOutcome() || o.group.history.MayHaveExpiry()) || o.mayLackFunds() {
		return true
	}
	return o.isFollowUp() && !o.group.hasOperation(func(other *operation) bool {
		isSamePayment := other.resourceID == "" && other.isAcknowledged() || other.resourceID == o.Parent || other.Parent == o.Parent
		providesFunds := !other.isFollowUp() || other.resourceID == o.Parent && other.Baseline.CreatesResource
		if o.Kind == history.OperationRefund {
			providesFunds = other.collectsMoney() || providesFunds && other.countEffects(chargeRule) > 0
		}
		return other != o && isSamePayment && providesFunds && other.wasAppliedBefore(o.responses[0].Start) &&
			(other.Amount == 0 || other.Amount >= o.Amount)
	})
}

// hasRefusalCause reports whether the history shows why a correct service could refuse or fail the operation.
// Another payload under the same key isn't such a cause.
func (o *operation) hasRefusalCause() bool {
	g := o.group
	return o.Baseline.ExpectsRefusal || g.hasFailure() || g.hasParkedRecord() || o.mayLackPrecondition() ||
		g.hasOperation(func(other *operation) bool { return o.conflictsWith(other) && !o.sharesKeyAndRoute(other) })
}

// isReopened reports whether a payment was charged back, or the client may have voided or fully refunded one, which allows a new payment.
func (g *orderGroup) isReopened() bool {
	refundedAmount := sumRequestedAmounts(filterItems(g.listOperations(history.OperationRefund), (*operation).mayBeApplied))
	return g.hasEffect(chargeRule, (*effect).isChargedBack) || g.hasOperation(func(o *operation) bool {
		return o.mayBeApplied() && (o.Kind == history.OperationVoid || o.collectsMoney() && refundedAmount > 0 && o.Amount <= refundedAmount)
	})
}

// excludesOtherPayments reports whether at most one of the operation and its order's other payments may be applied.
func (o *operation) excludesOtherPayments() bool { return o.isOncePerOrder() && !o.group.isReopened() }

func sumRequestedAmounts(operations []*operation) int64 {
	return sumValues(operations, func(o *operation) int64 { return o.Amount })
}
