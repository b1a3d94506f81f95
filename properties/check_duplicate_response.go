package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// This file is the part of no-lost-operation for a client error that only states that the key is in use.

// isConfirmedAsDuplicate reports whether the operation's last response states that its key is in use, and can only mean that
// the operation is or will be applied: the key has no other payload, and there is no refusal or acceptance that the response could replay.
func (o *operation) isConfirmedAsDuplicate() bool {
	r, g := o.lastResponse, o.group
	// The response may replay an acceptance or identify a resource, whose failure only a record's status would show.
	hasStatuses := g.hasCountableRecords() && g.countRecords(history.RecordListed) == 0
	mayHideFailure := (r.ID != "" || o.Baseline.IsAsync) && g.faults.affectsProvider && !hasStatuses
	return r.Class == history.Duplicate && o.Key != "" && !o.IsAbandoned && len(o.siblings) == 0 &&
		!slices.ContainsFunc(o.responses, func(r response) bool { return r.isRefusal() || r.Class == history.Accepted }) &&
		!o.hasRefusalCause() && !mayHideFailure
}

// checkDuplicateResponse checks that an operation exists if the client stopped retrying it because its key is in use.
// checkCompletion and checkFinalRecords check an operation that was acknowledged or has effects.
func (g *orderGroup) checkDuplicateResponse(o *operation) {
	if o.isAcknowledgedOrHasEffects() || g.hasPendingEffect() || !o.isConfirmedAsDuplicate() {
		return
	}
	requiredCount, _ := g.getRequiredRecords((*operation).isAcknowledgedOrHasEffects)
	var observation string
	switch {
	case o.missingEffect != nil:
		observation = g.describeMissingEffect(o.missingEffect)
	case g.hasCountableRecords() && o.Baseline.RecordCount > 0 && len(g.records)-g.countRecords(history.RecordPending) <= requiredCount:
		observation = "it has no final record"
	default:
		return
	}
	g.addFinding("duplicate-of-nothing", Unfinished, citeOperations(o),
		fmt.Sprintf("%s is rejected as a duplicate, but %s", o, observation),
		fmt.Sprintf("The key has one payload, so status %d tells the client that this request was already processed.", o.lastResponse.Status))
}
