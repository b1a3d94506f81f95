package timeline

import (
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
)

// addClockAdvances adds one line for each advance of the plan, and one for each run of advances between which nothing else occurred.
func (b *builder) addClockAdvances() {
	var duration time.Duration
	for i, advance := range b.history.ClockAdvances {
		duration += advance.Duration
		if advances := b.history.ClockAdvances; advance.IsWhileSettling && i+1 < len(advances) && advances[i+1].IsWhileSettling && !b.hasLineBetween(advance, advances[i+1]) {
			continue
		}
		b.addLine(Line{Kind: Event, From: b.getServiceLane(0), Text: "the clock advances by " + duration.String(), timestamp: advance.At})
		duration = 0
	}
}

func (b *builder) hasLineBetween(first, second history.ClockAdvance) bool {
	return slices.ContainsFunc(b.lines, func(line Line) bool { return first.At < line.timestamp && line.timestamp < second.At })
}
