package timeline

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// The maximum numbers of store messages shown before and after a faulted message, and while that message is paused.
const (
	storeContextCount          = 2
	maxConcurrentStoreMessages = 5
)

// selectStoreMessages returns the indexes of the store messages to show: faulted messages, adjacent messages, and the
// messages of a concurrent request.
func (b *builder) selectStoreMessages() map[int]bool {
	isSelected := map[int]bool{}
	candidateIndexes := b.listRelevantMessages(history.Store)
	for _, fault := range b.history.Faults {
		for _, faultActivation := range fault.Activations {
			if faults.HasTrait(fault, faults.DelaysReplica) {
				for _, i := range b.filterStaleReads(candidateIndexes, faultActivation) {
					isSelected[i] = true
				}
			}
			if fault.Role != history.Store || faultActivation.Index < 0 || faultActivation.Index >= len(b.history.Messages) {
				continue
			}
			isSelected[faultActivation.Index] = true
			var precedingIndexes, concurrentIndexes, followingIndexes []int
			for _, i := range candidateIndexes {
				switch m := b.history.Messages[i]; {
				case i == faultActivation.Index:
				case m.Start <= b.history.Messages[faultActivation.Index].Start:
					precedingIndexes = append(precedingIndexes, i)
				case m.Start < faultActivation.ReleasedAt:
					concurrentIndexes = append(concurrentIndexes, i)
				default:
					followingIndexes = append(followingIndexes, i)
				}
			}
			for _, i := range slices.Concat(precedingIndexes[max(0, len(precedingIndexes)-storeContextCount):], concurrentIndexes[:min(len(concurrentIndexes), maxConcurrentStoreMessages)], followingIndexes[:min(len(followingIndexes), storeContextCount)]) {
				isSelected[i] = true
			}
		}
	}
	return isSelected
}

// filterStaleReads returns the last few of indexes that are messages to a replica during lag.
func (b *builder) filterStaleReads(indexes []int, lag history.FaultActivation) []int {
	indexes = slices.DeleteFunc(slices.Clone(indexes), func(i int) bool { return !faults.IsReplicaRead(b.history.Messages[i], lag) })
	return indexes[max(0, len(indexes)-maxConcurrentStoreMessages):]
}

// listRelevantMessages returns the indexes of the messages of role that can belong to this timeline, which excludes idle polls and other
// orders.
func (b *builder) listRelevantMessages(role history.Role) []int {
	if !b.history.IsExclusive {
		return nil
	}
	isDuringAttempt := func(m history.Message, isOrderIncluded bool) bool {
		return slices.ContainsFunc(b.history.Attempts, func(a history.Attempt) bool {
			return a.Start <= m.Start && m.Start <= a.End && b.includesOrder(b.history.Operations[a.Operation].Order) == isOrderIncluded
		})
	}
	isIdlePoll := map[string]bool{}
	for _, m := range b.history.Messages {
		if m.Role == role && m.IsEmpty && !isDuringAttempt(m, true) && !isDuringAttempt(m, false) {
			isIdlePoll[m.Name] = true
		}
	}
	var candidateIndexes []int
	for i, m := range b.history.Messages {
		isDuringLookup := slices.ContainsFunc(b.history.Lookups, func(lookup history.LookupResult) bool { return lookup.Start <= m.Start && m.Start <= lookup.End })
		if m.Role == role && (!m.IsEmpty || !isIdlePoll[m.Name]) && (isDuringAttempt(m, true) || !isDuringAttempt(m, false) && !isDuringLookup) {
			candidateIndexes = append(candidateIndexes, i)
		}
	}
	return candidateIndexes
}
