package cause

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// minBacklogSize exceeds the number of declines in any plan without copies.
const minBacklogSize = 6

// workloadRules recognize defects that need a certain amount, a certain earlier operation, or many orders.
var workloadRules = []rule{
	{"decline-replayed", "A new attempt is sent under the provider key of a declined one.",
		func(a *analysis) bool { return a.hasFinding(properties.DistinctKeys, "replayed-decline") }, citeReplayedDecline},
	{"float-amount", "The amount is converted through a floating-point number, and isn't rounded.", isAmountTruncated,
		citeWrongAmount("The call of line # is one minor unit below the request of line #, whose amount has no exact binary fraction.")},
	{"", "The call has the amount of the whole payment instead of the requested part.", isParentAmountSent,
		citeWrongAmount("The call of line # has the payment's amount, and not that of line #.")},
	{"limit-before-key", "The remaining amount is checked although the key is in use, so a retry competes with its own first attempt.", isRetryAboveRemainder,
		func(a *analysis) evidence {
			return citeLines("The refund of line # left less than its own amount, and its retry was refused with no provider call (line #).",
				a.referToEffect(func(e history.Effect) bool { return e.Kind == history.Refund }),
				referToResponse(a.findAttempt(func(attempt history.Attempt) bool {
					return attempt.Class == history.Refused && a.findLastCall(attempt) < 0
				})))
		}},
	{"lost-update", "A total is read, increased and written back, so one of two concurrent updates is lost.", isUpdateLost,
		citeConcurrentOperations("The requests of lines # and # overlap, and the recorded total is below their sum.")},
	{"first-page-only", "Declined operations stay in the worker's query, and it doesn't get past them.", isBlockedByBacklog,
		func(a *analysis) evidence {
			return citeLines(fmt.Sprintf("The provider declined %d operations of other orders, and the request of line # never completed.", a.countOtherDeclines()),
				referToRequest(a.findLastAttempt(func(attempt history.Attempt) bool { return attempt.Step > 0 })))
		}},
	{"pool-deadlock", "Concurrent requests block each other permanently, as when they exhaust a pool.",
		func(a *analysis) bool {
			return a.hasFinding(properties.NoLostOperation, properties.RuleNoResponse, "fresh-order") && len(a.firedFaults) == 0 && a.hasBurst()
		},
		func(a *analysis) evidence {
			return citeLines("No fault was injected, and after a burst of requests the last retry still fails (line #).", referToResponse(a.findLastAttempt(hasClass(history.NoResponse, history.ServerError, history.Busy))))
		}},
}

func citeReplayedDecline(a *analysis) evidence {
	declineReference, resendIndex := a.referToEffect(isDeclined), -1
	if declineReference.Index >= 0 {
		key := a.Messages[declineReference.Index].Call.Key
		resendIndex = findLastIndex(a.Messages, func(m history.Message) bool {
			return a.isOrderCall(m) && key != "" && m.Call.Key == key && m.Effect == ""
		})
	}
	return citeLines("The declined call of line # and the call of line # have the same provider key.", declineReference, referToMessage(resendIndex))
}

// citeWrongAmount returns a citeEvidence function whose text refers to the call with the wrong amount, and then to its request.
func citeWrongAmount(text string) func(*analysis) evidence {
	return func(a *analysis) evidence {
		isCitedEffect := func(e history.Effect) bool {
			return slices.ContainsFunc(a.finding.Effects, func(i int) bool { return a.Effects[i].ID == e.ID })
		}
		return citeLines(text, a.referToEffect(isCitedEffect), referToRequest(a.findAttempt(func(history.Attempt) bool { return true })))
	}
}

// isParentAmountSent reports whether a call for a part of a payment named the payment's whole amount.
func isParentAmountSent(a *analysis) bool {
	return a.hasFinding(properties.BooksAgree, properties.RuleEffectAmount) && a.isServiceFaultFree() && slices.ContainsFunc(a.involvedOperations, func(i int) bool {
		o := a.Operations[i]
		return o.Amount < o.ParentAmount && slices.ContainsFunc(a.finding.Effects, func(j int) bool { return a.Effects[j].Amount == o.ParentAmount })
	})
}

// isAmountTruncated reports whether an effect is one minor unit below an amount whose float64 product is below that amount.
func isAmountTruncated(a *analysis) bool {
	return a.hasFinding(properties.BooksAgree, "amount") && slices.ContainsFunc(a.involvedOperations, func(i int) bool {
		amount := a.Operations[i].Amount
		return float64(amount)/100*100 < float64(amount) && a.hasEffect(func(e history.Effect) bool { return e.Amount == amount-1 })
	})
}

// isRetryAboveRemainder reports whether the refused retry was a refund of more than half of the payment.
func isRetryAboveRemainder(a *analysis) bool {
	refunds := a.listOperations(history.OperationRefund)
	isRetryRefused := a.hasFinding(properties.StableReplay, "refused-later") || a.hasFinding(properties.BooksAgree, "refusal-moved-money")
	return isRetryRefused && a.isServiceFaultFree() && len(refunds) == 1 && !a.hasEffect(isDeclined) && a.hasEffect(func(e history.Effect) bool {
		amount := a.Operations[refunds[0]].Amount
		return e.Kind.CollectsMoney() && 2*amount > e.Amount
	})
}

func isUpdateLost(a *analysis) bool {
	// An understated total lets a later refund exceed the limit, while the record stays within it.
	lastLookupIndex := a.referToLastLookup().Index
	isLimitUnderstated := a.hasFinding(properties.WithinLimits, "refunds") && !a.isLastRefundConcurrent() && lastLookupIndex >= 0 &&
		slices.ContainsFunc(a.Lookups[lastLookupIndex].Records, func(r history.Record) bool {
			return r.RefundedAmount != nil && r.Amount != nil && *r.RefundedAmount <= *r.Amount
		})
	return ((isLimitUnderstated || a.hasFinding(properties.BooksAgree, "refunded")) && a.areOperationsConcurrent(a.listOperations(history.OperationRefund)) ||
		a.hasFinding(properties.BooksAgree, "captured") && a.areOperationsConcurrent(a.listOperations(history.OperationCapture))) && !a.hasOverstatedRecords()
}

func isBlockedByBacklog(a *analysis) bool {
	return a.hasFinding(properties.NoLostOperation) && a.countOtherDeclines() >= minBacklogSize
}

func (a *analysis) countOtherDeclines() int {
	return len(slices.DeleteFunc(slices.Clone(a.Effects), func(e history.Effect) bool { return !isDeclined(e) || a.includesOrder(e.Order) }))
}

// hasBurst reports whether the requests of at least four orders were in flight together.
func (a *analysis) hasBurst() bool {
	return slices.ContainsFunc(a.Attempts, func(attempt history.Attempt) bool {
		concurrentOrders := map[int]bool{}
		for _, other := range a.Attempts {
			if areAttemptsOverlapping(attempt, other) {
				concurrentOrders[a.Operations[other.Operation].Order] = true
			}
		}
		return len(concurrentOrders) >= 4
	})
}
