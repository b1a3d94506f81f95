package cause

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/resend"
	"github.com/paytwice/paytwice/properties"
)

// duplicateRules distinguish the defects that cause one operation to be executed twice.
var duplicateRules = []rule{
	{"unavailable-as-refusal", "A 503 is treated as proof that the call did nothing, and it is sent again as a new call.", requireDuplicateCalls(isResentAfter503),
		citeDuplicateCalls("The call of line # took effect and got a 503, and line # sends it as a new call.")},
	{"blind-failover", "A second provider is tried while the outcome at the first is unknown.",
		requireDuplicateCalls(func(_ *analysis, d *duplicateCalls) bool {
			return d.firstCall.Link != d.secondCall.Link && d.firstCall.IsOutcomeHidden
		}), citeDuplicateCalls("The outcome of line # was hidden, and line # calls another provider.")},
	{"", "A retry finds the completed operation, and sends its provider call again.",
		requireDuplicateCalls(func(a *analysis, d *duplicateCalls) bool {
			return a.isFaultFreeRepeat() && d.firstAttempt != nil && d.secondAttempt != nil && !d.isSameAttempt() && a.isSameResource(*d.firstAttempt, *d.secondAttempt)
		}), citeDuplicateCalls("The calls of lines # and # were sent for two attempts that got the same id, with no fault between them.")},
	{"moving-fingerprint", "The key is recognized only briefly: the stored value depends on the time, or expires at once.",
		func(a *analysis) bool {
			return a.isFaultFreeRepeat() && (a.getLongestDelay() >= minExplicitDelay || a.hasReplayedResponse())
		}, citeRepeatedRequest("The request of line # was executed again as line #, but only after a delay.")},
	{"moving-fingerprint", "The key is recognized only briefly: the stored value depends on the time, or expires at once.", requireDuplicateCalls(isKeyLostDuringRecovery),
		citeDuplicateCalls("The key was locked and the call of line # was resumed, but a later retry started a new operation (line #).")},
	{"key-ignored", "This endpoint ignores the key.", (*analysis).isFaultFreeRepeat,
		citeRepeatedRequest("The request of line # had ended, and line # was executed again with no fault at the service.")},
	{"hangup-cancels", "The client's disconnect cancels the saving of the result, so the retry restarts the operation.", (*analysis).isExecutedTwice,
		func(a *analysis) evidence {
			fault := cmp.Or(a.findFault("", faults.DisconnectsClient), a.findFault(history.Client, faults.AwaitsSenderTimeout))
			return citeLines("The client disconnected (line #), and its retry (line #) was executed again.", referToFault(fault),
				referToRequest(a.findAttempt(func(attempt history.Attempt) bool { return fault != nil && attempt.Start > fault.At })))
		}},
	{"local-lock", "Duplicates are excluded by an in-process lock, which other instances don't share.",
		func(a *analysis) bool { return isCheckInsertRace(a) && a.spansInstances() },
		citeStoreRace("While line # was held, the duplicate of line # ran on another instance, which the violation requires.")},
	{"check-then-insert", "The key is looked up and then saved, and no constraint in the store stops a duplicate in between.", isCheckInsertRace,
		citeStoreRace("While line # was held, the duplicate of line # ran, and both were executed.")},
	{"", "Two workers take the same job, because its claim doesn't exclude the other.", requireDuplicateCalls(isJobTakenTwice),
		citeDuplicateCalls("Two instances sent the calls of lines # and # in the background, and no message had failed.")},
	{"key-saved-last", "The key is saved only after the money has moved, so a duplicate in flight finds nothing.", requireDuplicateCalls(isConcurrentRequestUnblocked),
		citeFaultAndCalls("While line # was held, a duplicate wasn't blocked, and each request sent a call (lines # and #).", selectFault("", faults.CreatesRace))},
	{"charge-in-transaction", "The provider is called inside a transaction, and a rollback can't undo the call.",
		func(a *analysis) bool {
			return a.isExecutedTwice() || a.hasFinding(properties.NoLostOperation, "no-record")
		}, citeCallInTransaction},
	{"lease-expires", "An expired lock is treated as proof that the first request had no effect, and the operation restarts.", requireDuplicateCalls(isLeaseTakeover),
		citeFaultAndCalls("After the fault of line #, the operation was taken over, and the call of line # was sent anew (line #).", (*analysis).findServiceFault)},
	{"fail-open", "An error from the key store counts as \"not seen\".", (*analysis).isExecutedTwice, citeFailOpen},
	{"fresh-client-key", "An outer layer retries automatically, and the inner layer treats each retry as a new operation.",
		requireDuplicateCalls(func(_ *analysis, d *duplicateCalls) bool { return d.isRestarted() && d.isSameAttempt() }),
		citeDuplicateCalls("One request of the client caused the calls of lines # and #, and their payloads differ.")},
	{"charge-then-save", "When the write after the call fails, the call is made again too.", requireDuplicateCalls(isResentAfterFailedWrite),
		citeFaultAndCalls("The statement that failed (line #) is between the calls of lines # and #, with no retry by the client.", selectFault(history.Store, faults.FailsRequest))},
	{"sdk-generated-key", "The provider key is reused only for immediate retries, as when an SDK generates it.",
		requireDuplicateCalls(func(_ *analysis, d *duplicateCalls) bool { return d.hasNewKey() && d.isFirstKeyResent }),
		citeDuplicateCalls("The call of line # was resent with its key, but line # has a new one.")},
	{"released-on-error", "An error releases the key although the call may have succeeded, so the retry restarts the operation.", requireDuplicateCalls(isKeyReleasedOnError),
		citeDuplicateCalls("The call of line # took effect, the client got a server error, and its next attempt sent the call of line #.")},
	{"fresh-provider-key", "The provider key changed between attempts.", requireDuplicateCalls(isResentWithNewKey),
		citeDuplicateCalls("The outcome of line # was hidden, and line # sends the same payload under another key.")},
}

// citeRepeatedRequest returns a citeEvidence function whose text refers to the first attempt, and to the first later one with another result.
func citeRepeatedRequest(text string) func(*analysis) evidence {
	return func(a *analysis) evidence {
		firstIndex := a.findAttempt(func(history.Attempt) bool { return true })
		first := a.Attempts[firstIndex]
		repeatIndex := a.findAttempt(func(attempt history.Attempt) bool {
			return attempt.Start >= first.End && !a.isSameResource(first, attempt)
		})
		return citeLines(text, referToRequest(firstIndex), referToRequest(repeatIndex))
	}
}

// isSameResource reports whether both responses identify one resource that the operation created.
func (a *analysis) isSameResource(first, second history.Attempt) bool {
	return first.ID != "" && first.ID == second.ID && a.Operations[first.Operation].Baseline.CreatesResource
}

// citeStoreRace returns a citeEvidence function whose text refers to a stalled statement, and to a request that started after it.
func citeStoreRace(text string) func(*analysis) evidence {
	return func(a *analysis) evidence {
		pause := a.findFault(history.Store, faults.StallsSender)
		return citeLines(text, referToFault(pause), referToRequest(a.findAttempt(func(attempt history.Attempt) bool { return attempt.Start > pause.At })))
	}
}

// isJobTakenTwice reports whether two instances sent the calls outside any request, although no fault had failed a message
// or delayed the first call.
func isJobTakenTwice(a *analysis, d *duplicateCalls) bool {
	attempts := a.listAttempts(a.involvedOperations[0])
	mayHaveTwoJobs := slices.ContainsFunc(attempts[1:], func(attempt history.Attempt) bool { return !a.isSameResource(attempts[0], attempt) })
	return a.Operations[a.involvedOperations[0]].Baseline.IsAsync && d.firstCall.Instance != d.secondCall.Instance && !d.isRestarted() && !mayHaveTwoJobs &&
		!slices.ContainsFunc(a.firedFaults, func(f firedFault) bool {
			return f.Role != history.Store || !f.hasTrait(faults.CreatesRace) || f.At > d.firstCall.Start
		})
}

// minExplicitDelay exceeds the client's retry delay, unless the plan has an explicit wait.
const minExplicitDelay = time.Second

// duplicateCalls holds the two provider calls by which one operation took effect twice.
type duplicateCalls struct {
	firstCall, secondCall resend.Send
	// firstAttempt and secondAttempt are the attempts during which the calls were sent, or nil for background work.
	firstAttempt, secondAttempt *history.Attempt
	isFirstKeyResent            bool
}

func requireDuplicateCalls(predicate func(*analysis, *duplicateCalls) bool) func(*analysis) bool {
	return func(a *analysis) bool {
		return a.duplicateCalls != nil && a.isExecutedTwice() && predicate(a, a.duplicateCalls)
	}
}

func (a *analysis) hasDuplicateFinding() bool {
	return a.hasFinding(properties.NoDoubleCapture) || a.hasFinding(properties.NoDoubleEffect)
}

// isExecutedTwice reports whether the finding is that one operation was executed twice. That includes a retry that is
// refused after a success: it was executed again, and only the payment's state prevented a second effect.
func (a *analysis) isExecutedTwice() bool {
	return len(a.involvedOperations) == 1 &&
		(a.hasDuplicateFinding() || a.hasFinding(properties.StableReplay, "ids", "refused-later") || a.hasFinding(properties.BooksAgree, "records"))
}

func (a *analysis) findDuplicateCalls() *duplicateCalls {
	var effectiveSends []resend.Send
	for i, m := range a.Messages {
		if m.Role != history.Webhook && m.Call != nil && m.Effect != "" && a.includesOrder(m.Order) {
			effectiveSends = append(effectiveSends, resend.Send{Message: &a.Messages[i], Index: i, IsOutcomeHidden: resend.IsOutcomeHidden(a.History, i)})
		}
	}
	for i, firstSend := range effectiveSends {
		for _, secondSend := range effectiveSends[i+1:] {
			if firstSend.Call.Kind != secondSend.Call.Kind || firstSend.Call.Amount != secondSend.Call.Amount {
				continue
			}
			return &duplicateCalls{
				firstCall: firstSend, secondCall: secondSend, firstAttempt: a.findEnclosingAttempt(*firstSend.Message), secondAttempt: a.findEnclosingAttempt(*secondSend.Message),
				isFirstKeyResent: slices.ContainsFunc(a.Messages[firstSend.Index+1:], func(m history.Message) bool {
					return m.Call != nil && m.Call.Key == firstSend.Call.Key
				}),
			}
		}
	}
	return nil
}

// findEnclosingAttempt returns the latest attempt on the order of m that was in flight on its instance and wasn't rejected as busy, or
// nil.
func (a *analysis) findEnclosingAttempt(m history.Message) *history.Attempt {
	for i, attempt := range slices.Backward(a.Attempts) {
		if attempt.Start <= m.Start && m.Start <= attempt.End && attempt.Instance == m.Instance && attempt.Class != history.Busy && a.Operations[attempt.Operation].Order == m.Order {
			return &a.Attempts[i]
		}
	}
	return nil
}

// isRestarted reports whether the calls differ in their payload, which means that the operation was executed again from the
// start.
func (d *duplicateCalls) isRestarted() bool {
	return d.firstCall.Call.PayloadDigest != d.secondCall.Call.PayloadDigest
}

func (d *duplicateCalls) hasNewKey() bool {
	return !d.isRestarted() && d.firstCall.Call.Key != "" && d.firstCall.Call.Key != d.secondCall.Call.Key
}

func (d *duplicateCalls) isSameAttempt() bool {
	return d.firstAttempt != nil && d.firstAttempt == d.secondAttempt
}

// isFaultFreeRepeat reports whether a retry of a completed request was executed again, without any fault.
func (a *analysis) isFaultFreeRepeat() bool {
	if !a.isExecutedTwice() || a.Operations[a.involvedOperations[0]].Key == "" || !a.isServiceFaultFree() || a.findFault(history.Client, faults.AwaitsSenderTimeout|faults.DuplicatesRequest|faults.StallsSender|faults.DeliversLate) != nil {
		return false
	}
	attempts := a.listAttempts(a.involvedOperations[0])
	return len(attempts) > 1 && !areAttemptsOverlapping(attempts[0], attempts[1])
}

// getLongestDelay returns the longest interval between two steps in which the client sent nothing.
func (a *analysis) getLongestDelay() (longestDelay time.Duration) {
	for i := 1; i < len(a.Attempts); i++ {
		if attempt := a.Attempts[i]; attempt.Step > 0 && slices.Contains(a.involvedOperations, attempt.Operation) {
			longestDelay = max(longestDelay, attempt.Start.Sub(a.Attempts[i-1].End))
		}
	}
	return longestDelay
}

// hasReplayedResponse reports whether any retry received an earlier result, which proves that the service reads the key.
func (a *analysis) hasReplayedResponse() bool {
	return a.hasAttempt(func(attempt history.Attempt) bool {
		return attempt.Class == history.Succeeded && attempt.ID != "" && a.Operations[attempt.Operation].Baseline.CreatesResource && a.hasAttempt(func(otherAttempt history.Attempt) bool {
			return otherAttempt.Operation == attempt.Operation && otherAttempt.Start > attempt.Start && otherAttempt.ID == attempt.ID
		})
	})
}

// isCheckInsertRace reports whether the duplicate ran while the first request was paused at the store, before any money
// moved.
func isCheckInsertRace(a *analysis) bool {
	pauseFault := a.findFault(history.Store, faults.StallsSender)
	if pauseFault == nil || !a.isExecutedTwice() && !a.hasFinding(properties.MismatchRejected, "accepted") {
		return false
	}
	return a.duplicateCalls == nil || a.duplicateCalls.firstCall.Start > pauseFault.At && a.duplicateCalls.secondAttempt != nil
}

// spansInstances reports whether the race involved two instances. The shrinker retains the second instance only if the violation
// requires it.
func (a *analysis) spansInstances() bool {
	return a.hasAttempt(func(attempt history.Attempt) bool {
		return a.hasAttempt(func(otherAttempt history.Attempt) bool {
			return areAttemptsOverlapping(attempt, otherAttempt) && attempt.Instance != otherAttempt.Instance
		})
	})
}

// hasBusyResponse reports whether an attempt was rejected as busy before the second call.
func (a *analysis) hasBusyResponse(d *duplicateCalls) bool {
	return a.hasAttempt(func(attempt history.Attempt) bool {
		return attempt.Class == history.Busy && attempt.Start < d.secondCall.Start
	})
}

// isKeyLostDuringRecovery reports whether a retry was treated as new although the key was locked and the operation was being resumed
// correctly.
func isKeyLostDuringRecovery(a *analysis, d *duplicateCalls) bool {
	isResumed := slices.ContainsFunc(a.Messages[d.firstCall.Index+1:d.secondCall.Index], func(m history.Message) bool {
		return m.Role != history.Webhook && m.Call != nil && m.Call.Key != "" && m.Call.Key == d.firstCall.Call.Key
	})
	return isResumed && d.isRestarted() && d.secondAttempt != nil && a.hasBusyResponse(d)
}

// isConcurrentRequestUnblocked reports whether a concurrent duplicate reached the provider during or after the first request's call,
// without being blocked.
func isConcurrentRequestUnblocked(a *analysis, d *duplicateCalls) bool {
	return a.findFault("", faults.CreatesRace) != nil && d.firstAttempt != nil && d.secondAttempt != nil && !d.isSameAttempt() && !a.hasBusyResponse(d) && !d.hasNewKey() &&
		a.findOpenTransaction(d.firstCall.Index) < 0
}

// isInstanceStatement reports whether m is a statement of the instance that sent call. An idle poll on another connection says
// nothing about the caller's transaction.
func isInstanceStatement(m, call history.Message) bool {
	return m.Role == history.Store && m.Instance == call.Instance && !m.IsEmpty
}

// findOpenTransaction returns the index of the statement that precedes the call at callIndex if its transaction is open, or -1.
func (a *analysis) findOpenTransaction(callIndex int) int {
	statementIndex := findLastIndex(a.Messages[:callIndex], func(m history.Message) bool { return isInstanceStatement(m, a.Messages[callIndex]) })
	if statementIndex < 0 || !a.Messages[statementIndex].IsInTransaction {
		return -1
	}
	return statementIndex
}

// isLeaseTakeover reports whether the operation was restarted only after a delay, or while its first owner was stalled.
func isLeaseTakeover(a *analysis, d *duplicateCalls) bool {
	// A stall that ended before both calls has let no lease expire.
	stall := a.findFault("", faults.StallsSender)
	isStalled := stall != nil && (stall.ReleasedAt == 0 || d.firstCall.Start < stall.ReleasedAt)
	return !d.hasNewKey() && (a.hasBusyResponse(d) || d.secondAttempt == nil) && (isStalled || d.isRestarted()) && !a.isImmediateRetry(d)
}

// citeCallInTransaction cites a call that was sent while a transaction was open, if that transaction then didn't commit.
func citeCallInTransaction(a *analysis) evidence {
	callIndex := slices.IndexFunc(a.Messages, func(m history.Message) bool { return a.isOrderCall(m) && m.Effect != "" })
	if a.duplicateCalls != nil {
		callIndex = a.duplicateCalls.firstCall.Index
	}
	if callIndex < 0 || !a.IsExclusive {
		return missingEvidence
	}
	call := a.Messages[callIndex]
	statementIndex := a.findOpenTransaction(callIndex)
	if statementIndex < 0 {
		return missingEvidence
	}
	const text = "The transaction of line # was open during the call of line #, and ended without a commit (line #)."
	endIndex := slices.IndexFunc(a.Messages, func(m history.Message) bool {
		return isInstanceStatement(m, call) && m.Start > call.Start && startsWithKeyword(m.Name, "COMMIT", "ROLLBACK")
	})
	fault := a.findFaultFunc(func(f firedFault) bool {
		isBeforeCommit := endIndex < 0 || f.At < a.Messages[endIndex].Start || f.Role == history.Store && f.Index == endIndex && !f.hasTrait(faults.AfterDelivery)
		return f.At > call.Start && isBeforeCommit && (f.hasTrait(faults.KillsProcess) || f.Role == history.Store && f.hasTrait(faults.FailsRequest))
	})
	switch {
	case fault != nil:
		return citeLines(text, referToMessage(statementIndex), referToMessage(callIndex), referToFault(fault))
	case endIndex >= 0 && startsWithKeyword(a.Messages[endIndex].Name, "ROLLBACK"):
		return citeLines(text, referToMessage(statementIndex), referToMessage(callIndex), referToMessage(endIndex))
	}
	return missingEvidence
}

// citeFailOpen cites a request that executed the operation again after one of its statements had failed.
func citeFailOpen(a *analysis) evidence {
	storeFault := a.findFault(history.Store, faults.FailsRequest|faults.FailsRetries)
	if storeFault == nil {
		return missingEvidence
	}
	attemptIndex := a.findAttempt(func(attempt history.Attempt) bool {
		// An outage starts before the attempt, and leaves broken connections that the attempt then uses.
		isAffected := attempt.Start <= storeFault.At && storeFault.At <= attempt.End || storeFault.hasTrait(faults.CoversLink) && storeFault.At < attempt.Start
		callIndex := a.findLastCall(attempt)
		return isAffected && callIndex >= 0 && a.Messages[callIndex].Start > storeFault.At && attempt.Class == history.Succeeded && !a.hasEffectBetween(attempt.Start, storeFault.At)
	})
	if attemptIndex < 0 {
		return missingEvidence
	}
	return citeLines("The store failed (line #), and the request still sent the call of line #.", referToFault(storeFault), referToMessage(a.findLastCall(a.Attempts[attemptIndex])))
}

func (a *analysis) hasEffectBetween(startTime, endTime history.Time) bool {
	return a.hasEffect(func(e history.Effect) bool { return startTime <= e.At && e.At <= endTime })
}

func isResentAfterFailedWrite(a *analysis, d *duplicateCalls) bool {
	storeFault := a.findFault(history.Store, faults.FailsRequest)
	return storeFault != nil && d.firstCall.Start < storeFault.At && storeFault.At < d.secondCall.Start && (d.isSameAttempt() || d.firstAttempt == nil && d.secondAttempt == nil)
}

// isImmediateRetry reports whether one of the calls was sent for a retry that directly followed a server error.
func (a *analysis) isImmediateRetry(d *duplicateCalls) bool {
	attempts := a.listAttempts(a.involvedOperations[0])
	for i := 1; i < len(attempts) && attempts[i-1].Class == history.ServerError; i++ {
		for _, attempt := range []*history.Attempt{d.firstAttempt, d.secondAttempt} {
			if attempt != nil && attempt.Start == attempts[i].Start {
				return true
			}
		}
	}
	return false
}

// isKeyReleasedOnError requires a statement that can have released the key, if statements are recorded. On a busy machine, an
// immediate retry can also meet an expired lease.
func isKeyReleasedOnError(a *analysis, d *duplicateCalls) bool {
	hasStatements := slices.ContainsFunc(a.Messages, func(m history.Message) bool { return m.Role == history.Store })
	hasRelease := d.firstAttempt != nil && slices.ContainsFunc(a.Messages[d.firstCall.Index:], func(m history.Message) bool {
		return isInstanceStatement(m, *d.firstCall.Message) && !m.IsReadOnly && m.Start <= d.firstAttempt.End
	})
	return !d.hasNewKey() && !d.isSameAttempt() && a.isImmediateRetry(d) && (hasRelease || !hasStatements)
}

// isResentAfter503 reports whether the first call received status 503. The shrinker retains a 503 only if the plan passes
// with a 500 instead.
func isResentAfter503(_ *analysis, d *duplicateCalls) bool {
	return d.firstCall.Status == http.StatusServiceUnavailable
}

// isResentWithNewKey reports whether a call with a hidden outcome was resent with a new key. It excludes a crash or a failed
// write, after which an SDK-generated key would also change.
func isResentWithNewKey(a *analysis, d *duplicateCalls) bool {
	return d.hasNewKey() && d.firstCall.IsOutcomeHidden && a.findHidingFault() != nil
}
