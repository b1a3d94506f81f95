package properties

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// RuleRefusedInFlight is the rule of a final refusal that a duplicate of an applied operation received.
const RuleRefusedInFlight = "refused-in-flight"

// checkStableReplay checks that a retry of an applied operation returns the same result.
func checkStableReplay(g *orderGroup) (isTested bool) {
	for _, o := range g.operations {
		isTested = isTested || len(o.responses) > 1
		// Without a key each request may open another checkout, which is no result until it is paid.
		mayOpenCheckouts := o.Baseline.HasCustomer && o.Key == ""
		// Without a ledger, checkDuplicateIDs reports two new ids as a duplicate.
		if ids := o.listResultIDs(); len(ids) > 1 && !mayOpenCheckouts && (o.usesLedger() || !o.Baseline.CreatesResource) {
			g.addFinding("ids", Permanent, citeOperations(o),
				fmt.Sprintf("%s got two different results", o),
				fmt.Sprintf("It is one request, and its responses contain both id %s and id %s.", ids[0], ids[1]))
		}
		previousFindingCount := len(g.findings)
		if o.Key != "" && o.hasSucceeded() {
			g.checkStableOutcome(o)
		}
		if o.Key != "" && len(g.findings) == previousFindingCount {
			g.checkRefusalsInFlight(o)
		}
		if o.Key != "" && g.settings.HasIdenticalReplay {
			g.checkIdenticalBodies(o)
		}
	}
	return isTested
}

func (g *orderGroup) declaresSavedErrors() bool {
	return g.settings.AreErrorsSaved != nil && *g.settings.AreErrorsSaved
}

func (g *orderGroup) checkStableOutcome(o *operation) {
	// A replay may return the current state, which a later void or failed capture changes.
	mayHaveChanged := g.hasOperation(func(other *operation) bool { return other != o && other.isFollowUp() })
	for _, r := range o.responses {
		switch {
		case r.isConcurrent && r.class != history.Failed:
			// A replay may also lock the key, so a concurrent attempt can be rejected. checkRefusalsInFlight checks how.
		case r.isRefusal() && g.hasLateOutcomeBefore(r.End):
			// A replay may return the current state.
		case r.isRefusal() && r.Start > o.firstSuccess.End && (r.class != history.Failed || !mayHaveChanged):
			g.addFinding("refused-later", Permanent, citeOperations(o),
				fmt.Sprintf("%s got a %d, and its retry a %d", o, o.firstSuccess.Status, r.Status),
				"The same request with the same key first succeeded and was then refused.")
			return
		case g.declaresSavedErrors() && (r.isDefinitive || r.class == history.Failed) && r.End < o.firstSuccess.Start:
			g.addFinding("succeeded-later", Permanent, citeOperations(o),
				fmt.Sprintf("%s was refused with %d, and its retry succeeded", o, r.Status),
				"The contract declares that errors are saved, and the same request was first refused and then succeeded.")
			return
		}
	}
}

// checkRefusalsInFlight checks that a duplicate of an applied operation didn't get a final refusal in place of the in-flight response.
func (g *orderGroup) checkRefusalsInFlight(o *operation) {
	// With another payload under the key, any client error may report the mismatch.
	if !o.isAcknowledged() || !o.isApplied() || len(o.siblings) > 0 {
		return
	}
	// An attempt may have been refused for a cause and released the key, after which another attempt was applied.
	hasCause := o.hasRefusalCause() || g.faults.disruptsService
	for _, r := range o.responses {
		// Unless the contract declares the in-flight response, any client error but 402 Payment Required can be that response.
		isFinalRefusal := r.class == history.Refused && (g.settings.DeclaresInFlight || r.Status == http.StatusPaymentRequired)
		isContradiction := isFinalRefusal && (!hasCause || g.declaresSavedErrors() && o.hasSucceeded()) ||
			r.class == history.Failed && !hasCause && !g.hasOperation((*operation).isFollowUp)
		// A refusal that precedes every attempt that may have applied the operation wasn't a duplicate of it.
		// Without a ledger, it may also be a decline that followed an attempt with no result.
		isDuplicate := r.mayBeLocked && slices.ContainsFunc(o.responses, func(other response) bool {
			return other.Start <= r.End && (other.isAcknowledgement() || other.isTransientFailure() && o.usesLedger())
		})
		if isDuplicate && isContradiction {
			g.addFinding(RuleRefusedInFlight, Standing, citeOperations(o),
				fmt.Sprintf("%s was applied, but a concurrent attempt was refused with %d", o, r.Status),
				"That response is a final refusal, and doesn't match the contract's `in-flight` response.")
			return
		}
	}
}

func (g *orderGroup) checkIdenticalBodies(o *operation) {
	savedResponses := filterItems(o.responses, func(r response) bool {
		return r.class == history.Succeeded || !o.hasSucceeded() && r.isDefinitive && g.declaresSavedErrors()
	})
	if slices.ContainsFunc(savedResponses, func(r response) bool { return r.Digest != savedResponses[0].Digest }) {
		g.addFinding("bytes", Permanent, citeOperations(o),
			fmt.Sprintf("%s was replayed with a different body", o),
			"The contract declares that replays are identical, and two final responses differ.")
	}
}
