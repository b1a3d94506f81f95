package faults

import (
	"context"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// Withhold makes the providers send no event for a number of steps, to simulate a backlog in their webhook queues.
const Withhold Kind = "withhold"

// The variants of Withhold, apart from the default, which releases the events in order.
const (
	// Reversed releases the newest event first.
	Reversed = "reversed"
	// Burst releases several copies of each event at once, which also tests a handler that sends no message across a link.
	Burst = "burst"
)

func describeWithheldEvents(releaseText string) Description {
	return Description{Text: "the provider's events are delayed", ReleaseText: releaseText}
}

var withholdKind = FaultKind{
	name:   Withhold,
	roles:  webhookRole,
	traits: CoversLink | OnlyDelays | WithholdsEvents,
	variants: []variant{
		{description: describeWithheldEvents("the events are sent")},
		{name: Reversed, description: describeWithheldEvents("the events are sent, the newest first")},
		{name: Burst, description: describeWithheldEvents("the events are sent, each several times at once")},
	},
	// The executor controls the providers, and ends the fault only if it has withheld an event.
	injectIntoLinks: func(_ context.Context, in *linkInjection, _ []*link.Link) func() {
		return func() {
			in.recordActivation()
			in.recorder.updateState(func() { in.recorder.faults[in.faultIndex].Activations[0].ReleasedAt = history.Now() })
		}
	},
	cases: []Case{
		{usage: InEventSweep, roles: webhookRole, Variant: Reversed, Rank: 2, IsQuick: true},
		{usage: InEventSweep, roles: webhookRole, Variant: Burst, Rank: 8, IsQuick: true},
	},
}
