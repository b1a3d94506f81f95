package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// RuleNoResponse is the rule of a finding that only a retry can resolve.
const RuleNoResponse = "no-answer"

// checkProgress checks no-lost-operation: the progress requirement.
func checkProgress(g *orderGroup) (isTested bool) {
	for _, o := range g.operations {
		g.checkFinalResponse(o)
		g.checkCompletion(o)
		g.checkDuplicateResponse(o)
	}
	g.checkFinalRecords()
	g.checkMissingSideEffects()
	// Otherwise a service could pass by parking every operation.
	if g.hasParkedRecord() && !g.faults.affectsService && !g.hasFailure() && !g.hasOperation((*operation).isInBurst) {
		g.addFinding("parked", Unfinished, g.citeGroupEvidence(),
			fmt.Sprintf("%s was parked for review with no cause", g),
			"No fault was injected on the service's own links, and the provider declined nothing.")
	}
	if operationCount := len(g.allOperations); operationCount > 0 && g.allOperations[operationCount-1].group == g {
		g.checkProbe(g.allOperations[operationCount-1])
	}
	if slices.ContainsFunc(g.ledger, func(e *effect) bool { return e.isPending() || e.PendingWebhookCount > 0 }) {
		g.addFinding("provider", Tolerated, evidence{}, fmt.Sprintf("%s waits for its provider", g), "")
	}
	return len(g.operations) > 0
}

// minBurstSize is the number of simultaneous requests that may overload a service until its own calls time out.
const minBurstSize = 32

func (o *operation) isInBurst() bool {
	first := o.responses[0]
	return countMatches(o.group.history.Attempts, func(a history.Attempt) bool { return a.Start <= first.End && first.Start <= a.End }) >= minBurstSize
}

// hasSavedError reports whether the service replays a server error as the key's final response, and maySaveError allows it.
func (o *operation) hasSavedError() bool {
	return o.lastResponse.class == history.ServerError && o.lastResponse.IsReplayed && o.maySaveError()
}

// maySaveError reports whether a server error may be final: the contract allows it, and no part of the operation was applied.
func (o *operation) maySaveError() bool {
	areErrorsSaved := o.group.settings.AreErrorsSaved
	return (areErrorsSaved == nil || *areErrorsSaved) && o.isUnapplied()
}

// mayErrorBeRefusal reports whether a persistent error that doesn't state its meaning can be an accurate final refusal.
func (o *operation) mayErrorBeRefusal() bool {
	return o.isUnapplied() || o.mayConflictBeRefusal() || len(o.effects) == 0 && o.group.hasFailure() || o.group.hasOptionalOutcome()
}

// isUnapplied reports whether no response, effect or record shows any part of the operation.
func (o *operation) isUnapplied() bool {
	g := o.group
	otherRecordLimit := g.getRecordLimit(func(other *operation) bool { return other != o && other.mayBeApplied() })
	hasRecord := g.countRecords(history.RecordPending) > g.initialRecordCount || g.countRecords(history.RecordDone, history.RecordHeld) > otherRecordLimit
	return !o.isAcknowledgedOrHasEffects() && !hasRecord
}

func (g *orderGroup) checkFinalResponse(o *operation) {
	lastResponse := o.lastResponse
	if o.IsAbandoned || g.history.IsReevaluated || lastResponse.isFinal() || o.hasSavedError() {
		return
	}
	firmness := Unfinished
	// mismatch-rejected reports a server error for a key that is bound to another payload.
	if lastResponse.class == history.ServerError && (o.maySaveError() || slices.ContainsFunc(o.siblings, (*operation).isAcknowledged)) ||
		lastResponse.class == history.UnspecifiedError && o.mayErrorBeRefusal() ||
		lastResponse.isConflict() && o.mayConflictBeRefusal() || o.mayAwaitOperator() {
		firmness = Tolerated
	}
	lastResult := fmt.Sprintf("status %d", lastResponse.Status)
	switch lastResponse.class {
	case history.NoResponse:
		lastResult = "no response"
	case history.UnspecifiedError:
		lastResult = "an error with " + lastResult
	}
	g.addFinding(RuleNoResponse, firmness, citeOperations(o),
		fmt.Sprintf("%s never gets a final response", o),
		fmt.Sprintf("After healing it was retried with its own key until the settle timeout, and it still gets %s.", lastResult))
}

// mayAwaitOperator reports whether no retry at the provider can resolve the operation, and the service may leave it unresolved:
// it has moved no money, or it is parked, or the lookup couldn't show that it is parked.
func (o *operation) mayAwaitOperator() bool {
	g := o.group
	return g.faults.savesResponse && (len(o.effects) == 0 || g.hasParkedRecord() || !o.hasObservableState())
}

// hasObservableState reports whether the lookup would show a record of the operation's own, with its status.
func (o *operation) hasObservableState() bool {
	return o.group.hasCountableRecords() && o.group.countRecords(history.RecordListed) == 0 && (!o.isFollowUp() || o.Baseline.RecordCount > 0)
}

// mayConflictBeRefusal reports whether a persistent 409 can be a final rejection instead of a permanently locked key.
func (o *operation) mayConflictBeRefusal() bool {
	g, firstResponse := o.group, o.responses[0]
	// A new key can't be locked, unless a fault affects its first attempt.
	wasRefusedInitially := firstResponse.class == history.Refused && firstResponse.Status == o.lastResponse.Status && !overlapsServiceFault(g.history, firstResponse.Attempt)
	hasRefusalReason := wasRefusedInitially || o.Baseline.ExpectsRefusal || len(o.siblings) > 0 ||
		o.hasConflictingOperation() || o.mayLackPrecondition() || g.hasFailure() || g.hasParkedRecord()
	return o.Key == "" || hasRefusalReason && !o.isAcknowledgedOrHasEffects()
}

// checkCompletion checks that an accepted or partly applied operation has all its effects, or has visibly failed.
func (g *orderGroup) checkCompletion(o *operation) {
	isPartlyApplied := o.Kind == history.OperationPay && o.hasUnknownOutcome() && len(o.effects) > 0
	mustComplete := o.isAcknowledged() && !o.guaranteesEffects() || isPartlyApplied
	if o.missingEffect == nil || !mustComplete || g.hasParkedRecord() || !o.hasSucceeded() && g.hasFailureEvidence(o) {
		return
	}
	// Without a record of its own, an operation that failed correctly is indistinguishable from a lost operation.
	isUnobservable := !o.hasObservableState()
	isPreempted := o.isFollowUp() && g.hasOperation(func(other *operation) bool { return o.conflictsWith(other) && other.isApplied() })
	firmness := Unfinished
	if !o.hasSucceeded() && (isUnobservable && g.faults.affectsProvider || isPreempted || o.mayLackPrecondition()) {
		firmness = Tolerated
	}
	g.addFinding("no-effect", firmness, citeOperations(o),
		fmt.Sprintf("%s was accepted, but %s", o, g.describeMissingEffect(o.missingEffect)),
		fmt.Sprintf("At the settle timeout the ledger held no %s for it, and no record showed that it had failed.", o.missingEffect.Name))
}

// hasFailureEvidence reports whether a decline, a record or a void shows that o ended without its effect.
// The responses may not report the failure: a service may replay a 202 indefinitely.
func (g *orderGroup) hasFailureEvidence(o *operation) bool {
	isVoided := g.countRecords(history.RecordVoided) > 0 || g.hasOperation(func(other *operation) bool {
		return other.Kind == history.OperationVoid && (other.hasSucceeded() || other.mayBeApplied() && g.hasEffect(voidRule, (*effect).isDone))
	})
	// A captured amount can still be refunded after the remainder is voided.
	isValidAfterVoid := o.Kind == history.OperationVoid || o.Kind == history.OperationRefund && g.hasEffect(chargeRule, (*effect).isActive)
	return g.hasFailure() && !g.hasPendingEffect() || isVoided && !isValidAfterVoid
}

func (g *orderGroup) checkFinalRecords() {
	if !g.settings.HasLookup || g.isLookupIncomplete {
		return
	}
	requiredCount, owners := g.getRequiredRecords((*operation).isAcknowledgedOrHasEffects)
	pendingCount := g.countRecords(history.RecordPending)
	// The final record of a declined payment doesn't substitute for the record of an applied payment.
	isAppliedButPending := slices.ContainsFunc(owners, func(o *operation) bool { return o.isApplied() && o.hasRecordInState(history.RecordPending) })
	appliedCount, _ := g.getRequiredRecords(func(o *operation) bool { return o.isAcknowledgedOrHasEffects() && o.isApplied() })
	firmness := Unfinished
	if g.hasFailure() && !isAppliedButPending && len(g.records)-pendingCount-g.countRecords(history.RecordFailed) >= appliedCount {
		// A lookup may omit failed payments, and an order may stay open for another payment.
		firmness = Tolerated
	}
	switch {
	case g.lookupError != "":
		g.addFinding("lookup", Indeterminate, g.citeGroupEvidence(), fmt.Sprintf("the records of %s can't be read", g), g.lookupError)
	case g.hasOptionalOutcome() && len(g.records) > 0:
		// The record may stay open, with a status such as "disputed" or "awaiting payment", until a person acts.
	case len(g.records)-pendingCount >= requiredCount && !isAppliedButPending || g.hasParkedRecord():
		if pendingCount > g.initialRecordCount || pendingCount > 0 && g.hasOperation((*operation).hasUnknownOutcome) {
			g.addFinding("pending", Tolerated, evidence{}, fmt.Sprintf("%s has a pending record", g), "")
		}
	case pendingCount > 0:
		g.addFinding("pending", firmness, citeOperations(owners...),
			fmt.Sprintf("%s stays %q", g.formatSummaryPrefix(), g.getRecordStatus(history.RecordPending)),
			"It was acknowledged or moved money, and its record was not final at the settle timeout.")
	default:
		g.addFinding("no-record", firmness, citeOperations(owners...),
			fmt.Sprintf("%s is missing from the service's records", g.formatSummaryPrefix()),
			fmt.Sprintf("It was acknowledged or moved money, and the lookup showed %d of %d records at the settle timeout.", len(g.records), requiredCount))
	}
}

// formatSummaryPrefix returns the start of a summary: the group's name, and its net charged amount if positive.
func (g *orderGroup) formatSummaryPrefix() string {
	if chargedAmount := g.getNetAmount(chargeRule); chargedAmount > 0 {
		return fmt.Sprintf("%s was charged %s and", g, g.formatMoney(chargedAmount))
	}
	return g.String()
}

// checkProbe checks the history's last operation. An earlier probe may fail while the service recovers.
func (g *orderGroup) checkProbe(o *operation) {
	if o.IsProbe && !o.isAcknowledged() {
		g.addFinding("fresh-order", Unfinished, citeOperations(o),
			"after healing, the service accepts no new orders",
			"A new order was retried until the settle timeout, and its last response was: "+o.lastResponse.Response)
	}
}
