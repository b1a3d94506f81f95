package cause

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

func isAcknowledgedWebhook(m history.Message) bool {
	return m.Role == history.Webhook && m.Status/100 == 2
}

// findExtraEvent returns the index of an acknowledged event with one of origins, or -1.
func (a *analysis) findExtraEvent(origins ...history.EventOrigin) int {
	return slices.IndexFunc(a.Messages, func(m history.Message) bool {
		return isAcknowledgedWebhook(m) && m.Call != nil && slices.Contains(origins, m.Call.Origin)
	})
}

func newExtraEventRule(lesson, cause string, origins ...history.EventOrigin) rule {
	return rule{lesson, cause,
		func(a *analysis) bool {
			// The fault also withholds the real events, which may be what the violation needs.
			return a.hasFinding(properties.BooksAgree, "failure-moved-money", "record-without-money", "success-without-money", "refusal-moved-money")
		},
		func(a *analysis) evidence {
			return citeLines("The service acknowledged the event of line #, and its state then matches that event instead of the ledger.", referToMessage(a.findExtraEvent(origins...)))
		}}
}

// findWebhookDuringPause returns a fault that paused one of the service's own messages, and the index of a webhook that the
// service acknowledged meanwhile. It returns (nil, -1) if a client's request ran too, since either may have caused the violation.
func (a *analysis) findWebhookDuringPause() (pause *firedFault, webhookIndex int) {
	for i, f := range a.firedFaults {
		hasConcurrentRequest := slices.ContainsFunc(a.Attempts, func(attempt history.Attempt) bool { return f.At < attempt.Start && attempt.Start < f.ReleasedAt })
		webhookIndex = findLastIndex(a.Messages, func(m history.Message) bool {
			return isAcknowledgedWebhook(m) && f.At < m.Start && m.End < f.ReleasedAt
		})
		if f.hasTrait(faults.CreatesRace) && f.Role != history.Webhook && !hasConcurrentRequest && webhookIndex >= 0 {
			return &a.firedFaults[i], webhookIndex
		}
	}
	return nil, -1
}

func citeWebhookRace(a *analysis) evidence {
	pause, webhookIndex := a.findWebhookDuringPause()
	return citeLines("The event of line # was handled while line # was held, and one effect was counted twice.", referToMessage(webhookIndex), referToFault(pause))
}

// citeEarlyWebhook cites the order's last acknowledged event, if the service had no result of its call at that time.
func citeEarlyWebhook(a *analysis) evidence {
	const suffix = ", and the record stayed open (line #)."
	if pause, webhookIndex := a.findWebhookDuringPause(); pause != nil {
		return citeLines("The event of line # was acknowledged while line # was held"+suffix, referToMessage(webhookIndex), referToFault(pause), a.referToLastLookup())
	}
	webhookIndex := findLastIndex(a.Messages, func(m history.Message) bool { return isAcknowledgedWebhook(m) && a.includesOrder(m.Order) })
	callIndex := slices.IndexFunc(a.Messages, func(m history.Message) bool { return a.isOrderCall(m) && m.Status/100 == 2 })
	// A failed write or a kill also explains an open record.
	hasOtherCause := a.findJobFault() != nil
	if hasOtherCause || webhookIndex < 0 || callIndex < 0 || a.Messages[callIndex].End < a.Messages[webhookIndex].End {
		return missingEvidence
	}
	return citeLines("The last event (line #) was acknowledged before the call returned its result (line #)"+suffix, referToMessage(webhookIndex), referToMessage(callIndex), a.referToLastLookup())
}

// findExcessTime returns the end of the first lookup that exceeded the ledger, or else the end of the history.
func (a *analysis) findExcessTime() history.Time {
	if i := slices.IndexFunc(a.Lookups, func(lookup history.LookupResult) bool { return a.exceedsLedger(lookup, lookup.End) }); i >= 0 {
		return a.Lookups[i].End
	}
	return a.End
}

// isCountedForEachReport reports whether an effect is counted twice, and only its events can have caused that.
func isCountedForEachReport(a *analysis) bool {
	excessTime := a.findExcessTime()
	_, retryIndex := a.findAttemptPair(func(first, second history.Attempt) bool {
		// The client repeats an accepted request after the excess appears.
		return first.Operation == second.Operation && second.Start < excessTime && (second.Step > 0 || first.Class != history.Accepted)
	})
	hasOnlyWebhookFaults := len(a.firedFaults) > 0 && !slices.ContainsFunc(a.firedFaults, func(f firedFault) bool { return f.Role != history.Webhook && !f.hasTrait(faults.DefersOutcome) })
	return a.isCountedTwice() && !a.hasEffect(isDeclined) && a.findFault(history.Store, faults.AnyTrait) == nil && (retryIndex < 0 || hasOnlyWebhookFaults)
}

// citeRepeatedReports cites two reports of the last effect before the excess: two equal events if there are any, or else an event and the browser's return or the call.
func citeRepeatedReports(a *analysis) evidence {
	excessTime := a.findExcessTime()
	isOrderEvent := func(m history.Message) bool {
		return m.Role == history.Webhook && a.includesOrder(m.Order) && m.Start < excessTime
	}
	lastIndex := findLastIndex(a.Messages, isOrderEvent)
	if lastIndex < 0 || a.Messages[lastIndex].Call == nil {
		return missingEvidence
	}
	lastEvent := a.Messages[lastIndex]
	if firstIndex := slices.IndexFunc(a.Messages[:lastIndex], func(m history.Message) bool { return isOrderEvent(m) && m.Request == lastEvent.Request }); firstIndex >= 0 {
		return citeLines("Lines # and # deliver the same event, and the ledger has its effect once.", referToMessage(firstIndex), referToMessage(lastIndex))
	}
	if returnIndex := slices.IndexFunc(a.Messages, func(m history.Message) bool { return m.Role == history.Browser && m.Order == lastEvent.Order }); returnIndex >= 0 {
		return citeLines("The event of line # and the browser's return of line # report one payment.", referToMessage(lastIndex), referToMessage(returnIndex))
	}
	return citeLines("The call of line # and the event of line # report one effect, and nothing else repeats it.",
		a.referToEffect(func(e history.Effect) bool { return e.ID == lastEvent.Call.Parent }), referToMessage(lastIndex))
}

// findStaleWebhook returns the index of the last webhook that arrived after a newer one, or -1. A webhook is older if it
// repeats an earlier one or is about an earlier effect.
func (a *analysis) findStaleWebhook() int {
	getEffectIndex := func(m history.Message) int {
		return slices.IndexFunc(a.Effects, func(e history.Effect) bool { return m.Call != nil && e.ID == m.Call.Parent })
	}
	for i, m := range slices.Backward(a.Messages) {
		if m.Role != history.Webhook || !a.includesOrder(m.Order) {
			continue
		}
		if slices.ContainsFunc(a.Messages[:i], func(earlier history.Message) bool {
			return earlier.Role == history.Webhook && earlier.Order == m.Order && (earlier.Request == m.Request || getEffectIndex(earlier) > getEffectIndex(m))
		}) {
			return i
		}
	}
	if fault := a.findFault(history.Webhook, faults.AnyTrait); fault != nil {
		return fault.Index
	}
	return -1
}

// isStaleWebhookApplied reports whether a record that was or should be final lost that state, with no fault but those of events.
func isStaleWebhookApplied(a *analysis) bool {
	hasRegressed := a.hasFinding(properties.WithinLimits, "final-state") || a.hasFinding(properties.NoLostOperation, "pending", "no-answer") ||
		a.hasFinding(properties.StableReplay, "refused-later")
	return hasRegressed && len(a.listWebhooks()) > 1 && !slices.ContainsFunc(a.firedFaults, func(f firedFault) bool {
		return f.Role != history.Webhook && !f.hasTrait(faults.DefersOutcome|faults.CreatesRace|faults.FailsEffect|faults.WithholdsEvents)
	})
}

func citeStaleWebhook(a *analysis) evidence {
	return citeLines("Line # is the last of the late or repeated events, and line # shows the final record.", referToMessage(a.findStaleWebhook()), a.referToLastLookup())
}
