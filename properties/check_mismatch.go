package properties

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// checkMismatchRejected checks the first half of the identity requirement: a key is bound to one payload.
func checkMismatchRejected(g *orderGroup) (isTested bool) {
	for _, laterOperation := range g.operations {
		for _, earlierOperation := range laterOperation.siblings {
			switch {
			case earlierOperation.index > laterOperation.index:
				continue
			case earlierOperation.sharesKeyAndRoute(laterOperation):
				g.checkOnePayloadPerKey(earlierOperation, laterOperation)
				g.checkMismatchStatus(earlierOperation, laterOperation, describeDifference(earlierOperation, laterOperation))
				g.checkMismatchStatus(laterOperation, earlierOperation, describeDifference(earlierOperation, laterOperation))
			default:
				g.checkOneResultPerRoute(earlierOperation, laterOperation)
			}
			isTested = true
		}
	}
	return isTested
}

func (g *orderGroup) checkOnePayloadPerKey(earlierOperation, laterOperation *operation) {
	areBothApplied := earlierOperation.isApplied() && laterOperation.isApplied()
	// Every capture returns its payment's id, so equal ids are no evidence if earlierOperation may have failed and released the key.
	idIdentifiesResult := earlierOperation.resourceID != "" && (laterOperation.Baseline.CreatesResource || !g.hasFailure())
	switch {
	case haveEqualIDs(earlierOperation, laterOperation) && (idIdentifiesResult || areBothApplied):
		g.addFinding("replayed", Permanent, citeOperations(laterOperation, earlierOperation),
			fmt.Sprintf("key %s was reused %s and got the old %d", laterOperation.Key, describeDifference(earlierOperation, laterOperation), filterItems(laterOperation.responses, response.isAcknowledgement)[0].Status),
			"Two different requests had one key, and both received the same result instead of a client error.")
	case areBothApplied:
		firmness := Standing
		if earlierOperation.hasSucceeded() && laterOperation.hasSucceeded() {
			firmness = Permanent
		}
		g.addFinding("accepted", firmness, citeOperations(laterOperation, earlierOperation),
			fmt.Sprintf("key %s was reused %s, and both requests were applied", laterOperation.Key, describeDifference(earlierOperation, laterOperation)),
			"Two different requests had one key, and each was acknowledged or moved money.")
	case !g.checkNewResource(earlierOperation, laterOperation):
		g.checkNewResource(laterOperation, earlierOperation)
	}
}

// checkNewResource checks that no response to o identifies a new resource, even a pending or failed one, while keyOwner holds the key.
func (g *orderGroup) checkNewResource(keyOwner, o *operation) (hasFinding bool) {
	if !o.Baseline.CreatesResource || keyOwner.resourceID == "" {
		return false
	}
	// If neither operation can have failed, the first one to be accepted never released the key.
	isNeverReleased := !keyOwner.mayHaveFailed() && !o.mayHaveFailed()
	for _, r := range o.responses {
		isCreation := r.class == history.Accepted || r.class == history.Failed && (r.Status == http.StatusCreated || o.group.isUniqueRecordID(r.ID))
		isOwnersID := slices.ContainsFunc(keyOwner.responses, func(other response) bool { return other.ID == r.ID })
		isBound := isNeverReleased || keyOwner.hasSucceeded() && keyOwner.firstSuccess.End < r.Start
		if isCreation && r.ID != "" && !isOwnersID && isBound {
			g.addFinding("accepted", Standing, citeOperations(o, keyOwner),
				fmt.Sprintf("key %s was reused %s and got a %d with a new id", o.Key, describeDifference(keyOwner, o), r.Status),
				fmt.Sprintf("The key was bound to %s, and another request received %s instead of a client error.", keyOwner.resourceID, r.ID))
			return true
		}
	}
	return false
}

// mayHaveFailed reports whether a fault or a reason for a refusal can have failed the operation after it was accepted.
func (o *operation) mayHaveFailed() bool { return o.group.faults.affectsService || o.hasRefusalCause() }

// checkMismatchStatus checks that o doesn't receive repeated server errors after the last fault because its key is bound to keyOwner.
func (g *orderGroup) checkMismatchStatus(keyOwner, o *operation, difference string) {
	const minErrorCount = 3
	recentResponses := o.responses[max(0, len(o.responses)-minErrorCount):]
	errorCount := countMatches(recentResponses, func(r response) bool { return r.class == history.ServerError && r.Step == 0 })
	if keyOwner.isAcknowledged() && errorCount == minErrorCount {
		g.addFinding("server-error", Standing, citeOperations(o, keyOwner),
			fmt.Sprintf("key %s was reused %s and got %d instead of a client error", o.Key, difference, o.lastResponse.Status),
			"The key was bound, no fault was active, and every attempt received a server error.")
	}
}

// checkOneResultPerRoute checks that a key that is reused on another route is rejected or treated as a new key.
func (g *orderGroup) checkOneResultPerRoute(earlierOperation, laterOperation *operation) {
	mayReturnSameID := func(o *operation) bool {
		return o.resourceID == o.Parent && !o.Baseline.CreatesResource || o.startsPayment() && g.settings.IsOncePerOrder && earlierOperation.Order == laterOperation.Order
	}
	// Serial ids from two tables can be equal by chance, so the bodies or the ledger must confirm the replay.
	isReplay := haveEqualBodies(earlierOperation, laterOperation) ||
		earlierOperation.usesLedger() && laterOperation.usesLedger() && (len(earlierOperation.effects) == 0) != (len(laterOperation.effects) == 0)
	if haveEqualIDs(earlierOperation, laterOperation) && earlierOperation.resourceID != "" && !mayReturnSameID(earlierOperation) && !mayReturnSameID(laterOperation) && isReplay {
		g.addFinding("other-path", Standing, citeOperations(laterOperation, earlierOperation),
			fmt.Sprintf("%s got the response of %s %s", laterOperation, earlierOperation.Name, earlierOperation.order.Name),
			fmt.Sprintf("One key was sent to %s and to %s, and both responses contain id %s.", earlierOperation.Route, laterOperation.Route, earlierOperation.resourceID))
	}
}

// haveEqualIDs reports whether both operations were acknowledged with the same id, which may be empty.
func haveEqualIDs(a, b *operation) bool {
	return a.isAcknowledged() && b.isAcknowledged() && a.resourceID == b.resourceID
}

// haveEqualBodies reports whether b received the body of one of a's acknowledgements.
func haveEqualBodies(a, b *operation) bool {
	return slices.ContainsFunc(a.responses, func(r response) bool {
		return r.isAcknowledgement() && slices.ContainsFunc(b.responses, func(other response) bool { return other.Digest == r.Digest })
	})
}

// describeDifference returns how the two payloads differ, as a suffix for the phrase "the key was reused".
func describeDifference(earlierOperation, laterOperation *operation) string {
	switch changedField := cmp.Or(laterOperation.ChangedField, earlierOperation.ChangedField); {
	case earlierOperation.Amount != laterOperation.Amount:
		return "with another amount"
	case changedField != "":
		return "with another " + strings.TrimPrefix(strings.TrimPrefix(changedField, "$"), ".")
	case earlierOperation.Order != laterOperation.Order:
		return "for order " + laterOperation.order.Name
	default:
		return "with another body"
	}
}
