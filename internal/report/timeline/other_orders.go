package timeline

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// minSummarizedOrderCount exceeds the number of orders in a random plan, whose other orders are unrelated to a finding.
const minSummarizedOrderCount = 3

// addOtherOrders adds one line for each step that sent requests for many of the orders that the timeline omits.
func (b *builder) addOtherOrders() {
	attemptsByStep := map[int][]history.Attempt{}
	for _, attempt := range b.history.Attempts {
		isCounted := slices.ContainsFunc(attemptsByStep[attempt.Step], func(other history.Attempt) bool { return other.Operation == attempt.Operation })
		if attempt.Step > 0 && !isCounted && !b.includesOrder(b.history.Operations[attempt.Operation].Order) {
			attemptsByStep[attempt.Step] = append(attemptsByStep[attempt.Step], attempt)
		}
	}
	for step, attempts := range attemptsByStep {
		if len(attempts) < minSummarizedOrderCount {
			continue
		}
		text := fmt.Sprintf("%s for %d other orders", b.history.Operations[attempts[0].Operation].Name, len(attempts))
		if attempts[1].Start < attempts[0].End {
			text += ", at once"
		}
		if declineCount := b.countOmittedDeclines(step); declineCount > 0 {
			text += fmt.Sprintf("; the provider declines %d", declineCount)
		}
		b.addLine(Line{Kind: Event, From: clientLane, Text: text, timestamp: attempts[0].Start})
	}
}

func (b *builder) countOmittedDeclines(step int) (declineCount int) {
	for _, effect := range b.history.Effects {
		isInStep := func(m history.Message) bool { return m.Step == step && m.Effect == effect.ID }
		if effect.State == history.EffectFailed && !b.includesOrder(effect.Order) && slices.ContainsFunc(b.history.Messages, isInStep) {
			declineCount++
		}
	}
	return declineCount
}
