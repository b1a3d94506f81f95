package cause

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// keyRules recognize defects in how keys are scoped and compared.
var keyRules = []rule{
	{"card-in-log", "A request's card data is written to the log.",
		func(a *analysis) bool { return a.hasFinding(properties.NoSecretsLogged) },
		func(a *analysis) evidence {
			return citeLines("The service's output has the card data of line #.", referToRequest(a.findAttempt(func(history.Attempt) bool { return true })))
		}},
	{"mismatch-500", "A reused key is detected, but gets a server error instead of a client error.",
		func(a *analysis) bool { return a.hasFinding(properties.MismatchRejected, "server-error") },
		citeOperationPair("The requests of lines # and # have one key, and only one of them gets server errors.")},
	{"path-unchecked", "The request fingerprint doesn't include the path.",
		func(a *analysis) bool { return a.hasFinding(properties.MismatchRejected, "other-path") },
		citeOperationPair("The requests of lines # and # have different paths, and got the same result.")},
	{"payload-unchecked", "A known key gets its saved response, and the amount isn't compared.",
		func(a *analysis) bool {
			return a.hasFinding(properties.MismatchRejected, "replayed") && a.hasDifferentAmounts()
		}, citeOperationPair("The requests of lines # and # have different amounts, and got the same result.")},
	{"partial-fingerprint", "The request fingerprint omits the field that changed.",
		func(a *analysis) bool { return a.hasFinding(properties.MismatchRejected, "replayed") },
		citeOperationPair("The requests of lines # and # have different bodies, and got the same result.")},
	{"duplicate-refused", "A duplicate of a running request gets a final refusal instead of the in-flight response.", isDuplicateRefused,
		func(a *analysis) evidence {
			return citeLines("Line # refuses a duplicate of line #, which was then applied.",
				referToResponse(a.findAttempt(hasClass(history.Refused, history.Failed))), referToRequest(a.findAttempt(func(history.Attempt) bool { return true })))
		}},
	{"key-ignored", "This endpoint ignores the key.", isKeyIgnored,
		citeOperationPair("The requests of lines # and # have one key, and were executed one after the other with no fault.")},
	{"shared-keys", "Keys aren't scoped by caller.",
		func(a *analysis) bool { return a.hasFinding(properties.DistinctKeys, "callers") },
		citeOperationPair("The requests of lines # and # have different callers and one key, and got the same result.")},
	{"shared-keys", "Keys aren't scoped by caller.",
		func(a *analysis) bool { return a.hasFinding(properties.DistinctKeys, "refused-caller") },
		citeOperationPair("The requests of lines # and # have different callers and one key, and the second was refused.")},
	{"merged-by-content", "Requests are matched by their content, whatever their key.", isMergedByContent,
		citeOperationPair("The requests of lines # and # have one body and different keys, and got the same result.")},
	{"order-paid-twice", "Only the key is unique, so a second key pays the order again.", isPaidWithTwoKeys,
		citeOperationPair("The requests of lines # and # pay one order, and share no key.")},
	{"decline-forgotten", "A decline isn't saved under its key, so the retry is a new operation.", isDeclineUnsaved,
		func(a *analysis) evidence {
			declineReference := a.referToEffect(isDeclined)
			return citeLines("The call of line # was declined, and a request with the same key sent the call of line #.", declineReference, a.referToEffect(func(e history.Effect) bool {
				return !isDeclined(e) && declineReference.Index >= 0 && e.At > a.Messages[declineReference.Index].Start
			}))
		}},
	{"shared-provider-key", "Two operations reach the provider under one provider key.",
		func(a *analysis) bool {
			return a.hasFinding(properties.BooksAgree) || a.hasFinding(properties.NoLostOperation) || a.hasFinding(properties.PoliteRetries, properties.RuleChangedBody)
		}, citeSharedProviderKey},
	{"retry-storm", "A failing call is retried more often than the contract allows.",
		func(a *analysis) bool {
			return a.hasFinding(properties.PoliteRetries, "max-calls") && len(a.finding.Messages) > 0
		},
		func(a *analysis) evidence {
			calls := a.finding.Messages
			return citeLines(fmt.Sprintf("Lines # and # are the first and the last of %d calls.", len(calls)), referToMessage(calls[0]), referToMessage(calls[len(calls)-1]))
		}},
}

// getOperationPair returns the finding's two operations. ok is false unless it involves exactly two.
func (a *analysis) getOperationPair() (first, second history.Operation, ok bool) {
	if len(a.involvedOperations) != 2 {
		return first, second, false
	}
	return a.Operations[a.involvedOperations[0]], a.Operations[a.involvedOperations[1]], true
}

func (a *analysis) hasDifferentAmounts() bool {
	first, second, ok := a.getOperationPair()
	return ok && first.Amount != second.Amount
}

// isKeyIgnored reports whether the key of a completed operation, sent with another payload, was executed again.
func isKeyIgnored(a *analysis) bool {
	return a.hasFinding(properties.MismatchRejected, "accepted") && a.isServiceFaultFree() && !a.areOperationsConcurrent(a.involvedOperations) &&
		!a.hasEffect(isDeclined) && a.getLongestDelay() < minExplicitDelay && !a.hasReplayedResponse()
}

// isDuplicateRefused reports whether a repeated attempt was refused without a provider call, for an operation that then completed.
func isDuplicateRefused(a *analysis) bool {
	if a.hasEffect(isDeclined) || len(a.involvedOperations) != 1 {
		return false
	}
	attempts := a.listAttempts(a.involvedOperations[0])
	isRefusal := func(attempt history.Attempt) bool { return attempt.Class == history.Refused }
	// The service sends or repeats its call after the refusal, so it hasn't treated the operation as failed.
	continuesAfterRefusal := func(attempt history.Attempt) bool {
		return isRefusal(attempt) && !attempt.IsReplayed && slices.ContainsFunc(a.Messages, func(m history.Message) bool {
			return m.Role == history.Provider && m.Call != nil && a.includesOrder(m.Order) && m.Call.Kind != "" && m.Start > attempt.End
		})
	}
	return a.hasFinding(properties.StableReplay, properties.RuleRefusedInFlight) ||
		a.hasFinding(properties.BooksAgree, "refusal-moved-money") && !isRefusal(attempts[0]) && slices.ContainsFunc(attempts, continuesAfterRefusal)
}

func isMergedByContent(a *analysis) bool {
	first, second, ok := a.getOperationPair()
	// Keys that are nearly equal may instead have collided in the store.
	return a.hasFinding(properties.DistinctKeys, "keys") && ok && first.PayloadDigest == second.PayloadDigest && !strings.Contains(first.Key+second.Key, ".")
}

func isPaidWithTwoKeys(a *analysis) bool {
	first, second, ok := a.getOperationPair()
	return a.hasDuplicateFinding() && a.Settings.IsOncePerOrder && ok && first.Order == second.Order && (first.Key != second.Key || first.Key == "") && first.Parent == "" &&
		(a.isServiceFaultFree() || a.areOperationsConcurrent(a.involvedOperations))
}

func isDeclineUnsaved(a *analysis) bool {
	if !a.hasFinding(properties.StableReplay, "succeeded-later") && !a.hasFinding(properties.BooksAgree, "refusal-moved-money") && !a.hasFinding(properties.MismatchRejected, "accepted") {
		return false
	}
	return a.hasEffect(func(declinedEffect history.Effect) bool {
		return isDeclined(declinedEffect) && a.hasEffect(func(e history.Effect) bool {
			return e.Kind == declinedEffect.Kind && e.At > declinedEffect.At && !isDeclined(e)
		})
	})
}

// citeSharedProviderKey cites two calls that different operations sent with the same provider key.
func citeSharedProviderKey(a *analysis) evidence {
	const text = "The calls of lines # and # have one provider key, and were sent for requests with different keys."
	for i, firstMessage := range a.Messages {
		if firstMessage.Call == nil || firstMessage.Call.Key == "" || firstMessage.Effect == "" || !a.includesOrder(firstMessage.Order) {
			continue
		}
		for j, secondMessage := range a.Messages {
			if j > i && secondMessage.Call != nil && secondMessage.Call.Key == firstMessage.Call.Key && secondMessage.Call.Account == firstMessage.Call.Account && secondMessage.Call.Kind == firstMessage.Call.Kind && a.areDifferentOperations(firstMessage, secondMessage) {
				return citeLines(text, referToMessage(i), referToMessage(j))
			}
		}
	}
	return missingEvidence
}

// areDifferentOperations reports whether the calls were sent for different operations.
func (a *analysis) areDifferentOperations(first, second history.Message) bool {
	firstAttempt, secondAttempt := a.findEnclosingAttempt(first), a.findEnclosingAttempt(second)
	return firstAttempt != nil && secondAttempt != nil && a.Operations[firstAttempt.Operation].Key != a.Operations[secondAttempt.Operation].Key && a.isServiceFaultFree()
}
