package cause

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/resend"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/properties"
)

// stateRules recognize defects that corrupt a payment's record although no call is duplicated.
var stateRules = []rule{
	newExtraEventRule("signature-unchecked", "An event is applied although its signature is missing or invalid.", history.ForgedEvent, history.UnsignedEvent),
	newExtraEventRule("foreign-webhook", "An event about a payment that the service never created is applied to one of its own.", history.ForeignEvent),
	{"webhook-race", "The state is read in one step and changed in another, so the handler of a concurrent event passes the same check.", (*analysis).isCountedTwice, citeWebhookRace},
	{"early-webhook", "An event that arrives before the result of its call is saved is acknowledged, and has no lasting effect.",
		func(a *analysis) bool { return a.hasFinding(properties.NoLostOperation, "pending") }, citeEarlyWebhook},
	{"late-failure-ignored", "A success is treated as final, so the provider's later report of its failure is discarded.",
		func(a *analysis) bool {
			return a.hasFinding(properties.BooksAgree, properties.RuleFailureUnrecorded) && a.isServiceFaultFree()
		},
		func(a *analysis) evidence {
			return citeLines("The failure of line # was reported with no fault, and the record is still that of line #.", a.referToLateOutcome(), a.referToLastLookup())
		}},
	{"refund-after-dispute", "A dispute doesn't reduce the amount that can be refunded.",
		func(a *analysis) bool {
			return a.hasFinding(properties.WithinLimits, properties.RuleReturnedTwice) && a.hasEffect(history.Effect.IsDisputed)
		},
		func(a *analysis) evidence {
			return citeLines("The dispute of line # precedes the refund of line #.", a.referToLateOutcome(),
				referToMessage(findLastIndex(a.Messages, func(m history.Message) bool {
					return a.isOrderCall(m) && m.Call.Kind == history.Refund && m.Effect != ""
				})))
		}},
	{"partial-as-full", "The requested amount is recorded instead of the amount that the provider approved.",
		func(a *analysis) bool { return a.hasFinding(properties.BooksAgree, properties.RuleApprovalOverstated) },
		func(a *analysis) evidence {
			return citeLines("The call of line # was approved in part, and the record of line # has the whole amount.", a.referToEffect(history.Effect.IsPartiallyApproved), a.referToLastLookup())
		}},
	{"refund-race", "The limit is checked in one step and consumed in another, so two refunds pass the same check.",
		func(a *analysis) bool {
			return a.hasFinding(properties.WithinLimits, "refunds") && a.isLastRefundConcurrent()
		}, citeConcurrentOperations("The refunds of lines # and # overlap, and both were applied.")},
	{"resumed-in-full", "A refund is sent again without its amount, which a provider takes as the whole charge.", isAmountLostInRecovery,
		func(a *analysis) evidence {
			isRefundCall := func(m history.Message) bool { return a.isOrderCall(m) && m.Call.Kind == history.Refund }
			return citeLines("The call of line # has an amount, and that of line # has none.",
				referToMessage(slices.IndexFunc(a.Messages, func(m history.Message) bool { return isRefundCall(m) && m.Call.Amount != 0 })), referToMessage(findLastIndex(a.Messages, isRefundCall)))
		}},
	{"capture-race", "The state is read in one step and changed in another, so a concurrent request passes the same check.", isCaptureRace,
		citeConcurrentOperations("The requests of lines # and # overlap, and both were applied.")},
	{"capture-after-void", "A capture doesn't require the payment to be still authorized.",
		func(a *analysis) bool {
			return a.hasFinding(properties.WithinLimits, "after-void") && a.isVoidSentFirst()
		},
		func(a *analysis) evidence {
			referToKind := func(kind history.OperationKind) timeline.Reference {
				return referToRequest(slices.IndexFunc(a.Attempts, func(attempt history.Attempt) bool {
					return a.Operations[attempt.Operation].Kind == kind && a.includesOrder(a.Operations[attempt.Operation].Order)
				}))
			}
			return citeLines("The void of line # was executed before the capture of line # was sent.", referToKind(history.OperationVoid), referToKind(history.OperationCapture))
		}},
	{"commit-retried", "A COMMIT whose response was lost had succeeded, and its transaction was run again.", isCommitRetried,
		func(a *analysis) evidence {
			fault := a.findFault(history.Store, faults.LosesResponse)
			return citeLines("The response to a commit was lost (line #), and line # commits the same transaction again.", referToFault(fault),
				referToMessage(slices.IndexFunc(a.Messages, func(m history.Message) bool {
					isDriverRetry := m.RetryKey != "" && m.RetryKey == a.Messages[fault.Index].RetryKey
					return m.Role == history.Store && m.Name == fault.Name && m.Start > fault.At && !isDriverRetry
				})))
		}},
	{"", "A COMMIT with an unknown result is treated as failed.", func(a *analysis) bool { return a.findFailureAfterLostCommit() >= 0 },
		func(a *analysis) evidence {
			return citeLines("The transaction had committed when its response was lost (line #), and line # reports a failure.",
				referToFault(a.findFault(history.Store, faults.LosesResponse)), referToResponse(a.findFailureAfterLostCommit()))
		}},
	{"webhook-twice", "An effect that is already recorded is recorded again when it is reported once more.", isCountedForEachReport, citeRepeatedReports},
	{"stale-webhook", "An old event overwrites a newer state.", isStaleWebhookApplied, citeStaleWebhook},
	{"pending-as-success", "A duplicate gets a success response before the operation has an outcome.", isPendingReportedAsSuccess,
		func(a *analysis) evidence {
			return citeLines("Line # reports a success for a retry that sent no call, and the ledger had no settled effect then.", referToResponse(a.findSuccessWithoutEffect()))
		}},
	{"unknown-as-success", "A provider response that isn't a known failure is treated as a success.", isUnknownTreatedAsSuccess,
		func(a *analysis) evidence {
			attemptIndex := a.findSuccessWithoutEffect()
			return citeLines("The call of line # hadn't succeeded when line # reported a success.", referToMessage(a.findLastCall(a.Attempts[attemptIndex])), referToResponse(attemptIndex))
		}},
	{"timeout-as-failure", "A call with an unknown outcome is treated as failed.", isUnknownTreatedAsFailure,
		func(a *analysis) evidence {
			return citeLines("The fault of line # hid the call's outcome, no later call revealed it, and line # reports a failure.", referToFault(a.findHidingFault()), a.referToReportedFailure())
		}},
	{"orphaned-hold", "The payment is failed without releasing its hold.",
		func(a *analysis) bool {
			return a.hasFinding(properties.BooksAgree, "hold-left") && a.isFailedAfterHold()
		},
		func(a *analysis) evidence {
			return citeLines("Line # places a hold, line # reports a failure, and no void was sent.", a.referToEffect(func(e history.Effect) bool { return e.Kind == history.Hold }), a.referToReportedFailure())
		}},
	{"job-claim-lost", "A worker's claim of a job took effect but the worker didn't receive its response, and the claim never expires.", isJobClaimLost,
		citeLostJob("The write was applied but its response was lost or late (line #), and no provider call follows.", selectFault(history.Store, faults.AfterDelivery))},
	{"job-before-commit", "A job runs before the transaction that enqueued it has committed, finds nothing to do, and is discarded.", isJobRunBeforeCommit,
		citeLostJob("The only fault delays a COMMIT (line #), and the work is never completed.", selectFault(history.Store, faults.CreatesRace))},
	{"memory-queue", "Nothing resumes accepted work after a crash or an error, as when its queue is in memory only.", isQueuedJobLost,
		citeLostJob("The request was accepted, and no provider call follows the fault of line #.", (*analysis).findJobFault)},
	{"orphaned-claim", "A key's claim outlasts the settle timeout, so nothing resumes a request that ended without an outcome.", isClaimNeverExpired,
		func(a *analysis) evidence {
			return citeLines("After the fault of line #, the last retry still gets the in-flight response (line #).", referToFault(a.findServiceFault()), referToResponse(a.findLastAttempt(hasClass(history.Busy))))
		}},
}

func citeLostJob(text string, findFault func(*analysis) *firedFault) func(*analysis) evidence {
	return func(a *analysis) evidence { return citeLines(text, referToFault(findFault(a))) }
}

// referToReportedFailure selects the last refusal, or else the last lookup with a failed record.
func (a *analysis) referToReportedFailure() timeline.Reference {
	if attemptIndex := a.findLastAttempt(hasClass(history.Refused, history.Failed)); attemptIndex >= 0 {
		return referToResponse(attemptIndex)
	}
	return referToLookup(findLastIndex(a.Lookups, func(lookup history.LookupResult) bool {
		return a.includesOrder(lookup.Order) && slices.ContainsFunc(lookup.Records, func(r history.Record) bool { return r.State == history.RecordFailed })
	}))
}

// isAmountLostInRecovery reports whether a refund call that follows a fault has no amount, although an earlier call had one.
func isAmountLostInRecovery(a *analysis) bool {
	if a.isServiceFaultFree() || !a.hasFinding(properties.BooksAgree, properties.RuleEffectAmount) && !a.hasFinding(properties.PoliteRetries, properties.RuleChangedBody) {
		return false
	}
	refundCalls := slices.DeleteFunc(slices.Clone(a.Messages), func(m history.Message) bool {
		return m.Role != history.Provider || m.Call == nil || m.Call.Kind != history.Refund || !a.includesOrder(m.Order)
	})
	return len(refundCalls) > 0 && refundCalls[len(refundCalls)-1].Call.Amount == 0 &&
		slices.ContainsFunc(refundCalls, func(m history.Message) bool { return m.Call.Amount != 0 })
}

// isLastRefundConcurrent reports whether the last refund overlapped another. Otherwise it saw the results of all earlier refunds.
func (a *analysis) isLastRefundConcurrent() bool {
	refunds := a.listOperations(history.OperationRefund)
	return slices.ContainsFunc(refunds, func(refund int) bool { return a.areOperationsConcurrent([]int{refund, refunds[len(refunds)-1]}) })
}

func isCaptureRace(a *analysis) bool {
	competingOperations := slices.Concat(a.listOperations(history.OperationCapture), a.listOperations(history.OperationVoid))
	return (a.hasFinding(properties.WithinLimits, "captures", "after-void") || a.hasDuplicateFinding()) && a.areOperationsConcurrent(competingOperations) && !a.isVoidSentFirst()
}

// isVoidSentFirst reports whether the void was sent to the provider before any capture request started.
func (a *analysis) isVoidSentFirst() bool {
	return slices.ContainsFunc(a.Messages, func(m history.Message) bool {
		return m.Call != nil && m.Call.Kind == history.Void && !a.hasAttempt(func(attempt history.Attempt) bool {
			return a.Operations[attempt.Operation].Kind == history.OperationCapture && attempt.Start < m.Start
		})
	}) || !a.Settings.HasLedger
}

// isCountedTwice reports whether the service's records exceed the provider's ledger.
func (a *analysis) isCountedTwice() bool {
	if a.hasFinding(properties.BooksAgree, "captured", "refunded") || a.hasFinding(properties.WithinLimits, "captures", "refunds") {
		return a.hasOverstatedRecords()
	}
	return a.hasDuplicateFinding() && a.duplicateCalls == nil || a.hasFinding(properties.BooksAgree, "records", "balance")
}

func (a *analysis) hasOverstatedRecords() bool {
	return slices.ContainsFunc(a.Lookups, func(lookup history.LookupResult) bool { return a.exceedsLedger(lookup, a.End) })
}

// exceedsLedger reports whether lookup has an amount above the sum of the effects that existed at timestamp.
func (a *analysis) exceedsLedger(lookup history.LookupResult, timestamp history.Time) bool {
	var collectedAmount, refundedAmount int64
	for _, e := range a.Effects {
		switch {
		case !a.includesOrder(e.Order) || e.State != history.EffectDone || e.At > timestamp:
		case e.Kind.CollectsMoney():
			collectedAmount += e.Amount
		case e.Kind == history.Refund:
			refundedAmount += e.Amount
		}
	}
	return a.includesOrder(lookup.Order) && slices.ContainsFunc(lookup.Records, func(r history.Record) bool {
		return r.CapturedAmount != nil && *r.CapturedAmount > collectedAmount || r.RefundedAmount != nil && *r.RefundedAmount > refundedAmount
	})
}

func isCommitRetried(a *analysis) bool {
	storeFault := a.findFault(history.Store, faults.LosesResponse)
	return storeFault != nil && startsWithKeyword(storeFault.Name, "COMMIT", "END", "EXEC") && a.isCountedTwice()
}

// findFailureAfterLostCommit returns the index of the attempt that reports a failure although its commit changed the balance, or -1.
func (a *analysis) findFailureAfterLostCommit() int {
	fault := a.findFault(history.Store, faults.LosesResponse)
	if fault == nil || fault.Index < 0 || !a.hasFinding(properties.BooksAgree) ||
		a.finding.Rule != properties.RuleBalance && !strings.HasPrefix(a.finding.Rule, properties.UnpaidSideEffectPrefix) {
		return -1
	}
	commit := a.Messages[fault.Index]
	if !startsWithKeyword(commit.Name, "COMMIT") || commit.IsEmpty || commit.IsReadOnly || startsWithKeyword(commit.Response, "ERROR", "ROLLBACK") {
		return -1
	}
	return a.findAttempt(func(attempt history.Attempt) bool {
		return attempt.Start <= fault.At && fault.At <= attempt.End && hasClass(history.Refused, history.Failed)(attempt)
	})
}

func (a *analysis) listWebhooks() []history.Message {
	return slices.DeleteFunc(slices.Clone(a.Messages), func(m history.Message) bool { return m.Role != history.Webhook })
}

func (a *analysis) isSuccessWithoutEffect() bool {
	return a.hasFinding(properties.BooksAgree, "success-without-money", "record-without-money", "success-recorded-failed") ||
		a.hasFinding(properties.NoLostOperation, "no-effect", "pending", "no-record") || a.hasFinding(properties.StableReplay, "refused-later")
}

// findSuccessWithoutEffect returns the index of the earliest successful attempt of an involved operation that had no settled effect, or -1.
func (a *analysis) findSuccessWithoutEffect() int {
	earliestIndex := -1
	for i, attempt := range a.Attempts {
		if a.isInvolved(attempt) && attempt.Class == history.Succeeded && !a.hasSettledEffect(attempt) && (earliestIndex < 0 || attempt.End < a.Attempts[earliestIndex].End) {
			earliestIndex = i
		}
	}
	return earliestIndex
}

// hasSettledEffect reports whether the ledger had settled the effect of attempt by the time of its response.
func (a *analysis) hasSettledEffect(attempt history.Attempt) bool {
	o := a.Operations[attempt.Operation]
	return len(o.Baseline.Effects) == 0 || o.Baseline.IsAsync || a.hasEffect(func(e history.Effect) bool {
		return slices.Contains(o.Baseline.Effects, e.Kind) && e.State == history.EffectDone && e.SettledAt <= attempt.End
	})
}

// findLastCall returns the index of the last money-moving call that the instance of attempt sent while attempt was in flight, or -1.
func (a *analysis) findLastCall(attempt history.Attempt) int {
	return findLastIndex(a.Messages, func(m history.Message) bool {
		return a.isOrderCall(m) && m.Instance == attempt.Instance && attempt.Start <= m.Start && m.Start <= attempt.End
	})
}

// isPendingReportedAsSuccess reports whether the success without an effect was the response to a retry that sent no provider call.
func isPendingReportedAsSuccess(a *analysis) bool {
	i := a.findSuccessWithoutEffect()
	return a.isSuccessWithoutEffect() && i >= 0 && a.listAttempts(a.Attempts[i].Operation)[0].Start < a.Attempts[i].Start && a.findLastCall(a.Attempts[i]) < 0
}

// isUnknownTreatedAsSuccess reports whether the success without an effect followed a call whose response wasn't a success.
func isUnknownTreatedAsSuccess(a *analysis) bool {
	return (a.isSuccessWithoutEffect() || a.hasFinding(properties.BooksAgree, "captured", "refunded")) && a.findSuccessWithoutEffect() >= 0 &&
		a.findFault(history.Provider, faults.ForcesOutcome|faults.ReturnsError) != nil
}

// isUnknownTreatedAsFailure is false if a later call got a response, since that response may have caused the failure.
func isUnknownTreatedAsFailure(a *analysis) bool {
	fault := a.findHidingFault()
	if !a.isEffectUnrecorded() || fault == nil || fault.Index < 0 {
		return false
	}
	hiddenCall := a.Messages[fault.Index].Call
	lastCallIndex := findLastIndex(a.Messages, func(m history.Message) bool {
		return a.isOrderCall(m) && hiddenCall != nil && m.Call.Kind == hiddenCall.Kind
	})
	return lastCallIndex >= 0 && resend.IsOutcomeHidden(a.History, lastCallIndex)
}

// isEffectUnrecorded reports whether the finding is a single, successful effect that the responses or the records deny.
func (a *analysis) isEffectUnrecorded() bool {
	return a.hasFinding(properties.BooksAgree, "refusal-moved-money", "failure-moved-money", "hold-left", "captured", "refunded") &&
		!a.hasEffect(isDeclined) && a.duplicateCalls == nil && !a.hasOverstatedRecords()
}

// isFailedAfterHold reports whether a later call was declined or rejected, and no void was sent.
func (a *analysis) isFailedAfterHold() bool {
	hasVoid := slices.ContainsFunc(a.Messages, func(m history.Message) bool { return m.Call != nil && m.Call.Kind == history.Void })
	return !hasVoid && (a.hasEffect(isDeclined) || a.findFault(history.Provider, faults.RejectsRequest) != nil)
}

// isJobRunBeforeCommit reports whether accepted work was lost although the only fault delayed a COMMIT.
func isJobRunBeforeCommit(a *analysis) bool {
	pause := a.findFault(history.Store, faults.CreatesRace)
	return pause != nil && len(a.firedFaults) == 1 && len(a.listWebhooks()) == 0 && startsWithKeyword(pause.Name, "COMMIT") &&
		a.hasFinding(properties.NoLostOperation, "no-effect", "pending")
}

// findJobFault returns a kill, or else a store fault: a failed write can prevent a job from being enqueued.
func (a *analysis) findJobFault() *firedFault {
	return cmp.Or(a.findFault("", faults.KillsProcess), a.findFault(history.Store, faults.AnyTrait))
}

func isQueuedJobLost(a *analysis) bool {
	fault := a.findJobFault()
	if fault == nil || !a.hasFinding(properties.NoLostOperation, "no-effect", "pending", "no-record", "no-answer") {
		return false
	}
	isAccepted := a.hasAttempt(func(attempt history.Attempt) bool {
		return attempt.Class == history.Accepted || a.Operations[attempt.Operation].Baseline.IsAsync
	})
	isResumed := slices.ContainsFunc(a.Messages, func(m history.Message) bool { return m.Call != nil && a.includesOrder(m.Order) && m.Start > fault.At })
	return isAccepted && !isResumed && a.findFault(history.Provider, faults.DefersOutcome) == nil
}

// isJobClaimLost reports whether a job was lost after a fault at the response to a write that the accepted request didn't depend on.
// A held response counts, because the worker may have timed out.
func isJobClaimLost(a *analysis) bool {
	fault := a.findFault(history.Store, faults.AfterDelivery)
	if fault == nil || fault.hasTrait(faults.KillsProcess) || fault.Index < 0 || !isQueuedJobLost(a) {
		return false
	}
	claim := a.Messages[fault.Index]
	return !claim.IsReadOnly && a.hasAttempt(func(attempt history.Attempt) bool {
		return slices.Contains(a.involvedOperations, attempt.Operation) && attempt.Class == history.Accepted && attempt.Start < claim.Start
	})
}

func isClaimNeverExpired(a *analysis) bool {
	if !a.hasFinding(properties.NoLostOperation, "no-answer", "pending") || len(a.involvedOperations) == 0 {
		return false
	}
	attempts := a.listAttempts(a.involvedOperations[len(a.involvedOperations)-1])
	return attempts[len(attempts)-1].Class == history.Busy && !a.isServiceFaultFree()
}
