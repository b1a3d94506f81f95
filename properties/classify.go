package properties

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// outcome is the result that an operation's responses prove, in descending probability that the operation was applied.
type outcome int

const (
	outcomeSucceeded outcome = iota
	outcomeAccepted
	outcomeUnknown
	outcomeRefused
)

// response is the result of an attempt, classified in the context of the other attempts with its key.
type response struct {
	*history.Attempt
	index int
	// class replaces Attempt.Class, which was derived from this response alone.
	class history.ResponseClass
	// isDefinitive marks a refusal that can't mean "another request holds this key".
	isDefinitive bool
	// isConcurrent is set if another attempt with the key was in flight at the same time.
	isConcurrent bool
	// mayBeLocked is set if another attempt with the key was concurrent, or had ended without a response.
	mayBeLocked bool
}

func (r response) isAcknowledgement() bool {
	return r.class == history.Succeeded || r.class == history.Accepted
}

func (r response) isRefusal() bool {
	return r.class == history.Refused || r.class == history.Mismatch || r.class == history.Failed
}

func (r response) isFinal() bool {
	return r.isAcknowledgement() || r.isRefusal() || r.class == history.Duplicate
}

func (r response) isTransientFailure() bool {
	return r.class == history.NoResponse || r.class == history.ServerError
}

// isConflict reports whether the response can mean either "in flight" or a refusal: a 409, but never a 429.
func (r response) isConflict() bool {
	return r.class == history.Busy && r.Status/100 == 4 && r.Status != http.StatusTooManyRequests &&
		r.Status != http.StatusUnauthorized && r.Status != http.StatusRequestTimeout
}

// getEndTime returns when the attempt ended, or the time of its late delivery, whichever is later.
func (r response) getEndTime() history.Time { return max(r.End, r.DeliveredLateAt) }

// classifyOperations runs the first stage. It returns the operations that were sent, each with its outcome.
func classifyOperations(h *history.History) []*operation {
	operations := make([]*operation, len(h.Operations))
	for i := range h.Operations {
		operations[i] = &operation{Operation: &h.Operations[i], index: i, order: &h.Orders[h.Operations[i].Order]}
	}
	for i := range h.Attempts {
		attempt := &h.Attempts[i]
		o := operations[attempt.Operation]
		o.responses = append(o.responses, response{Attempt: attempt, index: i, class: attempt.Class})
	}
	operations = slices.DeleteFunc(operations, func(o *operation) bool { return len(o.responses) == 0 })
	linkSiblings(operations)
	for _, o := range operations {
		for i := range o.responses {
			r := &o.responses[i]
			if o.classifyResponse(r); h.Settings.IgnoresPayload && o.mayReplaySibling(r) || o.mayBeDiscardedForSibling(r) {
				r.class = history.Duplicate
			}
		}
		o.classifyOutcome(h)
	}
	return operations
}

func linkSiblings(operations []*operation) {
	type scopedKey struct {
		caller int
		key    string
	}
	operationsByKey := make(map[scopedKey][]*operation, len(operations))
	for _, o := range operations {
		if key := (scopedKey{o.order.Caller, o.Key}); o.Key != "" {
			o.siblings = slices.Clone(operationsByKey[key])
			for _, sibling := range o.siblings {
				sibling.siblings = append(sibling.siblings, o)
			}
			operationsByKey[key] = append(operationsByKey[key], o)
		}
	}
}

// classifyResponse resolves a status code with several meanings, by excluding the meanings that contradict the key's state.
func (o *operation) classifyResponse(r *response) {
	// isRepeat: another attempt with the key started before r ended.
	var isRepeat bool
	for _, sender := range append([]*operation{o}, o.siblings...) {
		for _, other := range sender.responses {
			if other.index != r.index && other.Start <= r.End {
				isRepeat = true
				r.isConcurrent = r.isConcurrent || other.End > r.Start
				r.mayBeLocked = r.mayBeLocked || r.isConcurrent || other.Class == history.NoResponse
			}
		}
	}
	switch {
	case r.class == history.Mismatch && len(o.siblings) == 0:
		// The key has no other payload, so the request itself is invalid.
		r.class, r.isDefinitive = history.Refused, !r.mayBeLocked
	case (r.isConflict() || r.class == history.Duplicate) && !isRepeat && !o.IsAbandoned:
		// No other attempt holds the key, so the conflict is with the order's state. If the operation is applied
		// nevertheless, a retry reveals that. An abandoned operation has no retry, so its outcome stays unknown.
		r.class = history.Refused
	case r.class == history.Duplicate && r.IsReplayed && len(o.siblings) == 0:
		// A client error that identifies the first result confirms that the result exists.
		r.class = history.Accepted
	case r.class == history.Refused:
		r.isDefinitive = !r.mayBeLocked || r.IsReplayed
	}
	if o.Key == "" && isRepeat && r.class == history.Refused {
		// Without a key the service can't replay, so it rejects a repeated request even if the first attempt was applied.
		r.class, r.isDefinitive = history.Duplicate, false
	}
}

// mayReplaySibling reports whether r is an acknowledgement that may describe the result of another payload under the same key.
func (o *operation) mayReplaySibling(r *response) bool {
	hasOtherID := func(other response) bool {
		return other.Class == r.Class && other.ID != r.ID
	}
	return r.isAcknowledgement() && slices.ContainsFunc(o.siblings, func(sibling *operation) bool {
		return (sibling.Name == o.Name || sibling.Route == o.Route) && sibling.wasSentBy(r.End) &&
			(!o.Baseline.CreatesResource || !slices.ContainsFunc(sibling.responses, hasOtherID))
	})
}

// mayBeDiscardedForSibling reports whether r is a broker's confirm of a message whose key another operation has too.
// A consumer may process either message first, and can only discard the other.
func (o *operation) mayBeDiscardedForSibling(r *response) bool {
	return o.Baseline.IsPublished && r.isAcknowledgement() && len(o.siblings) > 0
}

// classifyOutcome sets o.outcome. The order of precedence is any success, a final refusal, and any acceptance.
func (o *operation) classifyOutcome(h *history.History) {
	lastResponse := slices.MaxFunc(o.responses, func(a, b response) int { return cmp.Compare(a.getEndTime(), b.getEndTime()) })
	o.lastResponse, o.firstSuccess = lastResponse, o.findResponse(history.Succeeded)
	// A refusal that isn't definitive may mean "in flight", and only a retry would resolve the ambiguity.
	isAmbiguous := o.IsAbandoned && lastResponse.class == history.Refused && !lastResponse.isDefinitive
	switch acceptance := o.findResponse(history.Accepted); {
	case o.firstSuccess != nil:
		o.outcome, o.resourceID = outcomeSucceeded, o.firstSuccess.ID
	case lastResponse.isRefusal() && !isAmbiguous:
		o.outcome = outcomeRefused
	case acceptance != nil:
		o.outcome, o.resourceID = outcomeAccepted, acceptance.ID
	default:
		o.outcome = outcomeUnknown
	}
	// The acknowledgement of a checkout only invites the customer to pay.
	if o.Baseline.HasCustomer && o.isAcknowledged() {
		if o.outcome = outcomeAccepted; o.AwaitsCustomer || o.IsOnlyApproved && o.mayApprovalLapse(h) {
			o.outcome = outcomeUnknown
		}
	}
}

// mayApprovalLapse reports whether a correct service may leave the customer's approval unused: the approval may have expired, or
// a fault may have failed the browser's return, which nobody has to repeat. An event, in contrast, is retried.
func (o *operation) mayApprovalLapse(h *history.History) bool {
	hasReturn := slices.ContainsFunc(h.Messages, func(m history.Message) bool { return m.Role == history.Browser && m.Order == o.Order })
	// A probe follows all faults.
	return !o.IsProbe && (h.MayHaveExpiry() || hasReturn && summarizeFaults(h, []int{o.Order}).disruptsService)
}

// findResponse returns the first response of a class, or nil.
func (o *operation) findResponse(class history.ResponseClass) *response {
	for i := range o.responses {
		if o.responses[i].class == class {
			return &o.responses[i]
		}
	}
	return nil
}
