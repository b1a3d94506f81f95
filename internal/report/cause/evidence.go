package cause

import (
	"slices"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/timeline"
)

// evidence is a sentence about a history. Each # in text stands for the line number of one of references.
type evidence struct {
	text       string
	references []timeline.Reference
}

// missingEvidence is the result of a citeEvidence function that finds none.
var missingEvidence = citeLines("", referToMessage(-1))

func citeLines(text string, references ...timeline.Reference) evidence {
	return evidence{text, references}
}

// formatText returns the sentence. isShown is false if lines lacks one of the references.
func (e evidence) formatText(lines []timeline.Line) (text string, isShown bool) {
	text = e.text
	for _, reference := range e.references {
		lineNumber := timeline.FindLineNumber(lines, reference)
		if lineNumber == 0 {
			return "", false
		}
		text = strings.Replace(text, "#", strconv.Itoa(lineNumber), 1)
	}
	return text, true
}

// The functions below accept the index -1, for an element that the history lacks. No line has such a reference.

func referToRequest(attemptIndex int) timeline.Reference {
	return timeline.Reference{Kind: timeline.AttemptRequest, Index: attemptIndex}
}

func referToResponse(attemptIndex int) timeline.Reference {
	return timeline.Reference{Kind: timeline.AttemptResponse, Index: attemptIndex}
}

func referToMessage(messageIndex int) timeline.Reference {
	return timeline.Reference{Kind: timeline.MessageRequest, Index: messageIndex}
}

func referToMessageResponse(messageIndex int) timeline.Reference {
	return timeline.Reference{Kind: timeline.MessageResponse, Index: messageIndex}
}

func referToLookup(lookupIndex int) timeline.Reference {
	return timeline.Reference{Kind: timeline.LookupResult, Index: lookupIndex}
}

func referToFault(fault *firedFault) timeline.Reference {
	if fault == nil {
		return timeline.Reference{Kind: timeline.FirstActivation, Index: -1}
	}
	return timeline.Reference{Kind: timeline.FirstActivation, Index: fault.faultIndex}
}

func (a *analysis) referToLateOutcome() timeline.Reference {
	effectIndex := slices.IndexFunc(a.Effects, func(e history.Effect) bool { return a.includesOrder(e.Order) && e.LateOutcomeAt != 0 })
	return timeline.Reference{Kind: timeline.LateOutcome, Index: effectIndex}
}

// referToEffect selects the call that created the first effect of the finding's orders that satisfies predicate.
func (a *analysis) referToEffect(predicate func(history.Effect) bool) timeline.Reference {
	return referToMessage(slices.IndexFunc(a.Messages, func(m history.Message) bool {
		return a.hasEffect(func(e history.Effect) bool { return e.ID == m.Effect && predicate(e) })
	}))
}

func (a *analysis) referToLastLookup() timeline.Reference {
	return referToLookup(findLastIndex(a.Lookups, func(lookup history.LookupResult) bool { return a.includesOrder(lookup.Order) }))
}

// citeDuplicateCalls returns a citeEvidence function whose text refers to the first and then to the second of the duplicate calls.
func citeDuplicateCalls(text string) func(*analysis) evidence {
	return func(a *analysis) evidence {
		return citeLines(text, referToMessage(a.duplicateCalls.firstCall.Index), referToMessage(a.duplicateCalls.secondCall.Index))
	}
}

// citeFaultAndCalls is like citeDuplicateCalls, for a text that refers to the fault that selectFault returns before the calls.
func citeFaultAndCalls(text string, selectFault func(*analysis) *firedFault) func(*analysis) evidence {
	return func(a *analysis) evidence {
		result := citeDuplicateCalls(text)(a)
		result.references = slices.Insert(result.references, 0, referToFault(selectFault(a)))
		return result
	}
}

// citeOperationPair returns a citeEvidence function whose text refers to the first request of each of the two involved operations.
func citeOperationPair(text string) func(*analysis) evidence {
	return func(a *analysis) evidence {
		firstIndex := a.findAttempt(func(history.Attempt) bool { return true })
		secondIndex := a.findAttempt(func(attempt history.Attempt) bool { return attempt.Operation != a.Attempts[firstIndex].Operation })
		return citeLines(text, referToRequest(firstIndex), referToRequest(secondIndex))
	}
}

// citeConcurrentOperations returns a citeEvidence function whose text refers to two overlapping requests of different operations.
func citeConcurrentOperations(text string) func(*analysis) evidence {
	return func(a *analysis) evidence {
		firstIndex, secondIndex := a.findAttemptPair(func(first, second history.Attempt) bool {
			return first.Operation != second.Operation && areAttemptsOverlapping(first, second)
		})
		return citeLines(text, referToRequest(firstIndex), referToRequest(secondIndex))
	}
}
