package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// checkDistinctKeys checks the second half of the identity requirement: different keys or callers have different results.
func checkDistinctKeys(g *orderGroup) (isTested bool) {
	for _, laterOperation := range g.operations {
		isTested = g.checkReplayedDecline(laterOperation) || isTested
		g.checkKeyOfOtherCaller(laterOperation)
		for _, earlierOperation := range g.listConfusableOperations(laterOperation) {
			isTested = true
			g.checkDistinctResults(earlierOperation, laterOperation)
			g.checkSimilarKeys(earlierOperation, laterOperation)
		}
	}
	return isTested
}

// listConfusableOperations returns the earlier operations with o's name and another key or caller
// that have o's order, a similar key, or o's resource id.
func (g *orderGroup) listConfusableOperations(o *operation) (confusableOperations []*operation) {
	if o.Key == "" || !o.Baseline.CreatesResource {
		return nil
	}
	for _, other := range slices.Concat(g.operations, g.operationsByKeyStem[getKeyStem(o.Key)], g.operationsByResourceID[o.resourceID]) {
		if other.index < o.index && other.Name == o.Name && !slices.Contains(o.siblings, other) && !slices.Contains(confusableOperations, other) {
			confusableOperations = append(confusableOperations, other)
		}
	}
	return confusableOperations
}

func (g *orderGroup) checkDistinctResults(earlierOperation, laterOperation *operation) {
	isOnePayment := g.settings.IsOncePerOrder && laterOperation.startsPayment() && earlierOperation.Order == laterOperation.Order
	// Each caller may have its own id sequence, so between callers the ledger or the bodies must confirm the replay.
	wereBothApplied := len(earlierOperation.effects) > 0 && len(laterOperation.effects) > 0 || !laterOperation.usesLedger() && !haveEqualBodies(earlierOperation, laterOperation)
	switch {
	case !haveEqualIDs(earlierOperation, laterOperation) || laterOperation.resourceID == "" || isOnePayment:
	case earlierOperation.order.Caller == laterOperation.order.Caller:
		g.addFinding("keys", Permanent, citeOperations(laterOperation, earlierOperation),
			fmt.Sprintf("%s was given the result of key %s", laterOperation, earlierOperation.Key),
			fmt.Sprintf("Two keys are two operations, and both responses contain id %s.", laterOperation.resourceID))
	case !wereBothApplied:
		g.addFinding("callers", Standing, citeOperations(laterOperation, earlierOperation),
			fmt.Sprintf("another caller sent key %s and was given the first caller's %s", laterOperation.Key, laterOperation.Name),
			fmt.Sprintf("Two callers sent two operations, and both responses contain id %s.", laterOperation.resourceID))
	}
}

// checkSimilarKeys detects a store that truncates or normalizes keys, in a service that also compares payloads.
func (g *orderGroup) checkSimilarKeys(earlierOperation, laterOperation *operation) {
	areSimilar := earlierOperation.Key != laterOperation.Key && getKeyStem(earlierOperation.Key) == getKeyStem(laterOperation.Key)
	hasNoOtherCause := len(g.operations) == 1 && len(g.ledger) == 0 && len(laterOperation.siblings) == 0 && !g.faults.affectsService
	if areSimilar && earlierOperation.hasSucceeded() && laterOperation.isRefused() && laterOperation.lastResponse.Class == history.Mismatch && hasNoOtherCause {
		g.addFinding("near-keys", Permanent, citeOperations(laterOperation, earlierOperation),
			fmt.Sprintf("%s was refused as a reuse of key %s", laterOperation, earlierOperation.Key),
			"The two keys are similar but not equal, and the second had never been sent.")
	}
}

// checkKeyOfOtherCaller detects keys that are unique across callers: an order's first request is refused with a key that only
// another caller has used, and succeeds with a new key.
func (g *orderGroup) checkKeyOfOtherCaller(o *operation) {
	if o.Key == "" || len(g.history.Faults) > 0 || len(o.siblings) > 0 || !o.responses[0].isRefusal() || o.isAcknowledgedOrHasEffects() {
		return
	}
	sameStemOperations := g.operationsByKeyStem[getKeyStem(o.Key)]
	ownerIndex := slices.IndexFunc(sameStemOperations, func(other *operation) bool { return other.Key == o.Key && other.index < o.index })
	orderOperations := filterItems(g.operations, func(other *operation) bool { return other.Order == o.Order })
	if ownerIndex < 0 || len(orderOperations) < 2 || orderOperations[0] != o {
		return
	}
	control := orderOperations[1]
	isSameRequest := control.Name == o.Name && control.Amount == o.Amount && control.ChangedField == o.ChangedField
	if isSameRequest && control.responses[0].Start > o.responses[0].End && control.responses[0].isAcknowledgement() {
		g.addFinding("refused-caller", Standing, citeOperations(o, sameStemOperations[ownerIndex], control),
			fmt.Sprintf("%s was refused because another caller had used the key", o),
			fmt.Sprintf("This caller had never sent the key, and the same request succeeded with key %s.", control.Key))
	}
}
