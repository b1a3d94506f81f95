package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// operation is an operation that has at least one attempt, with the results of each stage.
type operation struct {
	*history.Operation
	index int
	order *history.Order
	group *orderGroup

	// The classification stage sets these fields.
	responses []response
	// lastResponse belongs to the attempt that reached the service last. firstSuccess is nil if none succeeded.
	lastResponse response
	firstSuccess *response
	outcome      outcome
	// resourceID is the id in the response that determined the outcome.
	resourceID string
	// siblings are the other operations that the same caller sent with the same key.
	siblings []*operation

	// The attribution stage sets these fields.
	// effects are the active effects within the operation's limits, and surplusEffects the effects that exceed the limits.
	effects, surplusEffects []*effect
	// lateFailures are the operation's effects that succeeded and later failed.
	lateFailures []*effect
	// missingEffect is the first effect that applying the operation requires and the ledger lacks, or nil.
	missingEffect *EffectRule
}

// startsPayment reports whether the operation starts a payment.
func (o *operation) startsPayment() bool {
	return o.Kind == history.OperationPay || o.Kind == history.OperationAuthorize
}

// collectsMoney reports whether the operation requests to charge the customer.
func (o *operation) collectsMoney() bool {
	return o.Kind == history.OperationPay || o.Kind == history.OperationCapture
}

func (o *operation) isAuthorization() bool { return o.Kind == history.OperationAuthorize }

// isFollowUp reports whether the operation acts on the result of an earlier operation.
func (o *operation) isFollowUp() bool { return o.Parent != "" }

// usesLedger reports whether the operation's baseline has any effect.
func (o *operation) usesLedger() bool { return len(o.Baseline.Effects) > 0 }

// isOncePerOrder reports whether the at-most-once requirement applies to the order instead of the key. That is true if the
// contract declares it, and for an operation that confirms a payment which an earlier operation created.
func (o *operation) isOncePerOrder() bool {
	return o.startsPayment() && (o.group.settings.IsOncePerOrder || o.isFollowUp() && !o.Baseline.CreatesResource)
}

// sharesKeyAndRoute reports whether o and other have the same key and route, so that at most one may be applied.
// A path that contains the amount is the same route for every amount.
func (o *operation) sharesKeyAndRoute(other *operation) bool {
	isSameRoute := o.Route == other.Route || o.Amount != other.Amount && o.Name == other.Name && o.Order == other.Order && o.Parent == other.Parent
	return isSameRoute && slices.Contains(o.siblings, other)
}

func (o *operation) hasSucceeded() bool { return o.outcome == outcomeSucceeded }

func (o *operation) isAcknowledged() bool { return o.outcome <= outcomeAccepted }

func (o *operation) hasUnknownOutcome() bool { return o.outcome == outcomeUnknown }

func (o *operation) isRefused() bool { return o.outcome == outcomeRefused }

// mayBeApplied reports whether the operation's responses allow it to have been applied.
func (o *operation) mayBeApplied() bool { return !o.isRefused() }

func (o *operation) isAcknowledgedOrHasEffects() bool {
	return o.isAcknowledged() || len(o.effects) > 0
}

// isApplied reports whether a response, the ledger or a record proves that the operation was applied.
// An acceptance is no proof: the operation may fail later and release its key.
func (o *operation) isApplied() bool {
	return o.hasSucceeded() || len(o.effects) > 0 ||
		!o.usesLedger() && (o.hasRecordInState(history.RecordDone) || o.hasRecordInState(history.RecordHeld))
}

// wasAppliedBefore reports whether the operation was applied before timestamp.
// Only the ledger records when a queued operation was applied.
func (o *operation) wasAppliedBefore(timestamp history.Time) bool {
	if len(o.effects) > 0 {
		return o.effects[0].SettledAt < timestamp
	}
	return o.hasSucceeded() && o.wasSentBy(timestamp)
}

func (o *operation) wasSentBy(timestamp history.Time) bool {
	return slices.ContainsFunc(o.responses, func(r response) bool { return r.Start <= timestamp })
}

func (o *operation) countEffects(rule *EffectRule) int {
	return countMatches(o.effects, func(e *effect) bool { return e.rule == rule })
}

// listResourceIDs returns the distinct ids in the responses of one class.
func (o *operation) listResourceIDs(class history.ResponseClass) (ids []string) {
	for _, r := range o.responses {
		if r.class == class && r.ID != "" && !slices.Contains(ids, r.ID) {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// listResultIDs returns the distinct ids that the responses returned as the operation's result.
func (o *operation) listResultIDs() []string {
	ids := o.listResourceIDs(history.Succeeded)
	if len(ids) <= 1+countMatches(o.group.ledger, (*effect).HasFailedLate) {
		// An operation that has failed late may release its key, and a retry then has a new result.
		ids = ids[:min(1, len(ids))]
	}
	// A 202 may identify a job. A second job is a second result only if no fault or decline can have failed the first job.
	if len(ids) < 2 && !o.group.hasFailure() && !o.group.faults.affectsService {
		if jobIDs := o.listResourceIDs(history.Accepted); len(jobIDs) > 1 {
			return jobIDs
		}
	}
	return ids
}

func (o *operation) String() string {
	if o.Key == "" {
		return fmt.Sprintf("%s %s", o.Name, o.order.Name)
	}
	return fmt.Sprintf("%s %s, key %s", o.Name, o.order.Name, o.Key)
}
