package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// checkReplayedDecline detects an operation that got an earlier operation's decline, because both had one provider key.
func (g *orderGroup) checkReplayedDecline(o *operation) (isTested bool) {
	startTime := o.responses[0].Start
	// After another fault, the call could be a late resend for the earlier operation.
	if o.Key == "" || len(o.siblings) > 0 || !g.faults.onlyForcesOutcomes || !g.wasFailureReportedBefore(o, startTime) {
		return false
	}
	if o.isApplied() || slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.At > startTime }) {
		return true
	}
	for _, i := range g.callIndexes {
		message := &g.history.Messages[i]
		declines := filterItems(g.ledger, func(e *effect) bool {
			return e.Key == message.Call.Key && e.Kind == message.Call.Kind && e.isFailed() && o.expectsEffect(e.rule)
		})
		if message.Start > startTime && message.Call.Key != "" && len(declines) > 0 {
			g.addFinding("replayed-decline", Standing, evidence{operations: g.operations, effects: declines, messageIndexes: []int{i}},
				fmt.Sprintf("%s got the decline of an earlier key", o),
				"Its call had the provider key of the declined call, so the provider replayed that decline and made no new attempt.")
			break
		}
	}
	return true
}

// wasFailureReportedBefore reports whether the other operations had all ended by timestamp, and a response or a lookup had shown a failure.
func (g *orderGroup) wasFailureReportedBefore(o *operation, timestamp history.Time) bool {
	if g.hasOperation(func(other *operation) bool { return other != o && other.lastResponse.getEndTime() > timestamp }) ||
		!slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.isFailed() && e.SettledAt < timestamp }) {
		return false
	}
	return g.hasOperation(func(other *operation) bool { return other != o && other.isRefused() }) ||
		slices.ContainsFunc(g.lookups, func(lookup *history.LookupResult) bool {
			return lookup.End < timestamp && slices.ContainsFunc(lookup.Records, func(r history.Record) bool { return r.State == history.RecordFailed })
		})
}
