package scenarios

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// RunCountMargin is the difference between the numbers of fault-free runs with and without a message that decides whether
// it belongs to a flow. Three identical runs suffice, and each run that differs, as under CPU load, requires two more.
const RunCountMargin = 3

// UnstableMessage is a message that only some of a flow's fault-free runs have.
type UnstableMessage struct {
	FlowName string
	MessageRef
	// IsUndecided means that the message isn't a read, and the numbers of runs with and without the message differ by less than RunCountMargin.
	IsUndecided bool
}

// Describe returns the flow, the link and the name of the message.
func (m UnstableMessage) Describe() string { return fmt.Sprintf("%s: %s", m.FlowName, m.getKey()) }

// MayChangeState reports whether the message is a write or a call that moves money.
func (m MessageRef) MayChangeState() bool {
	return m.Effect != "" || m.isWrite && !strings.HasPrefix(m.Name, "GET ")
}

// IsAtOccurrenceLimit reports whether later messages of this name in the step, if there are any, get no fault.
func (m MessageRef) IsAtOccurrenceLimit() bool { return m.Occurrence == maxOccurrences }

// IsBeforeResponse reports whether the client is still waiting for its response when the message has completed.
func (m MessageRef) IsBeforeResponse() bool { return m.isBeforeResponse }

// IsInHandler reports whether the service sends the message while it handles a webhook.
func (m MessageRef) IsInHandler() bool { return m.isInHandler }

// GetReceiver returns the name of the provider or store that received the message.
func (m MessageRef) GetReceiver() string { return m.receiver }

// selectFrequentMessages returns the messages of a flow, given the numbered messages of each of its fault-free runs, and the
// messages that some run lacks. The flow has each message that most runs have. It also has a less frequent message that changes
// state, if it recurs and the flow has no other message of that name.
func selectFrequentMessages(flowName string, messagesByRun [][]MessageRef) (flowMessages []MessageRef, unstableMessages []UnstableMessage) {
	totalCount, runCounts := len(messagesByRun), map[string]int{}
	for _, message := range slices.Concat(messagesByRun...) {
		runCounts[message.String()]++
	}
	// The most typical run determines the order of the messages and their timing.
	computeScore := func(messages []MessageRef) (score int) {
		for _, m := range messages {
			score += 2*runCounts[m.String()] - totalCount
		}
		return score
	}
	rankedRuns := slices.SortedStableFunc(slices.Values(messagesByRun), func(a, b []MessageRef) int { return cmp.Compare(computeScore(b), computeScore(a)) })
	messages, isVisited := slices.Concat(rankedRuns...), map[string]bool{}
	for _, message := range messages {
		if isVisited[message.String()] {
			continue
		}
		isVisited[message.String()] = true
		runCount := runCounts[message.String()]
		message.IsIntermittent, message.IsRare = runCount < totalCount, 2*runCount <= totalCount
		if message.IsIntermittent {
			// Other statements represent a read, and the reads of a large service rarely repeat exactly.
			isUndecided := (message.isCommit() || !message.isReadOnly) && max(2*runCount-totalCount, totalCount-2*runCount) < RunCountMargin
			unstableMessages = append(unstableMessages, UnstableMessage{flowName, message, isUndecided})
		}
		if !message.IsRare || message.MayChangeState() && message.Occurrence == 1 && runCount > 1 {
			flowMessages = append(flowMessages, message)
		}
	}
	return flowMessages, unstableMessages
}
