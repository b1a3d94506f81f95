package ledger

import (
	"time"
	"unique"

	"github.com/paytwice/paytwice/history"
)

// lateOutcomeDelay is the time between a success and its late outcome, unless Ledger.HoldsLateOutcomes is set.
const lateOutcomeDelay = 100 * time.Millisecond

// approvedPercent is the share of the requested amount that a partial approval grants, as with Stripe's test card.
const approvedPercent = 70

// getApprovedAmount returns the part of requestedAmount that the outcome approves.
func (o Outcome) getApprovedAmount(requestedAmount int64) int64 {
	if partialAmount := requestedAmount * approvedPercent / 100; o == PartiallyApproved && partialAmount > 0 {
		return partialAmount
	}
	return requestedAmount
}

// GetOptionalOutcome returns the optional outcome that a route must support to have o, or 0.
func (o Outcome) GetOptionalOutcome() history.CallFeature {
	return optionalOutcomes[o]
}

var optionalOutcomes = map[Outcome]history.CallFeature{
	SucceededThenFailed: history.CanFailLate, SucceededThenDisputed: history.CanBeDisputed, PartiallyApproved: history.CanBePartiallyApproved,
}

// lateOutcome is the change that follows the success of one entry.
type lateOutcome struct {
	channel history.ReportChannel
	// notifyProvider updates the provider's objects and sends its events.
	notifyProvider func()
	// appliedAt is zero until the entry has changed.
	appliedAt history.Time
}

// ScheduleLateOutcome schedules the failure or dispute that entry.Outcome specifies, if it specifies one.
// notifyProvider is called with the lock held, after the entry has changed.
func (l *Ledger) ScheduleLateOutcome(entry *Entry, channel history.ReportChannel, notifyProvider func()) {
	if entry.Outcome != SucceededThenFailed && entry.Outcome != SucceededThenDisputed {
		return
	}
	entry.lateOutcome = &lateOutcome{channel: channel, notifyProvider: notifyProvider}
	if !l.HoldsLateOutcomes {
		l.RunAfter(lateOutcomeDelay, func() { l.ApplyLateOutcome(entry) })
	}
}

// ApplyLateOutcome applies the entry's scheduled late outcome, and reports whether it did. An entry that has since been
// refunded or reversed keeps its state: its money would be returned twice through no fault of the service.
func (l *Ledger) ApplyLateOutcome(entry *Entry) bool {
	change := entry.lateOutcome
	if change == nil || change.appliedAt != 0 || !entry.IsDone() || entry.HasDependents([]*Entry{entry}) {
		return false
	}
	change.appliedAt = history.Now()
	if entry.Outcome == SucceededThenFailed {
		entry.State = unique.Make(history.EffectFailed)
	}
	change.notifyProvider()
	l.NotifyWatchers()
	return true
}

// IsDisputed reports whether the entry, or a capture of it, has been charged back.
func (e *Entry) IsDisputed() bool {
	for _, capture := range e.listActiveChildren(history.Capture) {
		if capture.IsDisputed() {
			return true
		}
	}
	return e.Outcome == SucceededThenDisputed && e.lateOutcome != nil && e.lateOutcome.appliedAt != 0
}

// copyOptionalOutcome sets the fields of effect that describe the entry's partial approval or late outcome.
func (e *Entry) copyOptionalOutcome(effect *history.Effect) {
	if e.RequestedAmount != e.Amount {
		effect.Amount, effect.ApprovedAmount = e.RequestedAmount, e.Amount
	}
	if change := e.lateOutcome; change != nil && change.appliedAt != 0 {
		effect.LateOutcomeAt, effect.ReportedBy = change.appliedAt, change.channel
	}
}
