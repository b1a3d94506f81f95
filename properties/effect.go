package properties

import (
	"slices"

	"github.com/paytwice/paytwice/history"
)

// effect is a ledger entry. The attribution stage sets the fields after rule.
type effect struct {
	*history.Effect
	index int
	rule  *EffectRule

	// owner is the operation that the effect is attributed to, or nil.
	owner *operation
	// reservation is the effect that this effect consumes, or nil.
	reservation *effect
	// consumers and isReleased record how a reservation was closed.
	consumers  []*effect
	isReleased bool
	// isCompensated marks an effect that the service reversed without a request, and isCompensation the reversing entry.
	isCompensated, isCompensation bool
	// remainder is the later effect that obtained the amount that this partial approval left open. It has isRemainder set.
	remainder   *effect
	isRemainder bool
}

func (e *effect) isDone() bool { return e.State == history.EffectDone }

func (e *effect) isPending() bool { return e.State == history.EffectPending }

func (e *effect) isFailed() bool { return e.State == history.EffectFailed }

// wasApplied reports whether the effect succeeded, even if it has been reversed or has failed since.
func (e *effect) wasApplied() bool {
	return e.isDone() || e.State == history.EffectReversed || e.HasFailedLate()
}

func (e *effect) isReversed() bool { return e.isCompensated || e.State == history.EffectReversed }

// isActive reports whether the effect is part of the ledger's net change.
// A consumed reservation is active while at least one of its consumers is active.
func (e *effect) isActive() bool {
	if len(e.consumers) > 0 {
		return e.isDone() && slices.ContainsFunc(e.consumers, (*effect).isActive)
	}
	return e.isDone() && !e.isCompensated && !e.isCompensation && !e.isReleased
}

func (e *effect) isUnattributed() bool { return e.isActive() && e.owner == nil && !e.isRemainder }

// isOpenReservation reports whether the effect is an active reservation with no consumer.
func (e *effect) isOpenReservation() bool {
	return e.rule.isReservation() && e.isActive() && len(e.consumers) == 0
}

func (e *effect) isCancellation() bool { return e.rule.CancelsParent && e.isDone() }

// sumAmounts sums the approved amounts of effects.
func sumAmounts(effects []*effect) int64 {
	return sumValues(effects, (*effect).GetApprovedAmount)
}
