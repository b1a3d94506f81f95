package ledger

import (
	"slices"
	"unique"

	"github.com/paytwice/paytwice/history"
)

// Entry is a history.Effect with links to related entries. It is compact, because a soak test keeps millions.
type Entry struct {
	Provider  unique.Handle[string]
	Kind      unique.Handle[history.EffectKind]
	State     unique.Handle[history.EffectState]
	Currency  unique.Handle[string]
	Recipient unique.Handle[string]
	// Amount is less than RequestedAmount after a partial approval.
	Amount, RequestedAmount int64
	Reference, Key          string
	Digest                  Digest
	Parent                  *Entry
	// PreviousWithReference links the entries with one Reference, for a provider that indexes by reference.
	PreviousWithReference *Entry
	// Index is the entry's position in Ledger.Entries.
	Index int32
	// Outcome is the outcome of the original call, which a replay repeats regardless of State.
	Outcome Outcome

	// tokens is history.Call.Tokens, joined by spaces.
	tokens               string
	createdAt, settledAt history.Time
	lateOutcome          *lateOutcome
	// unknownParentID is the call's parent id, if it matched no entry.
	unknownParentID string
	// newestChild and previousSibling form the linked list of an entry's children.
	newestChild, previousSibling *Entry
}

// HasKind reports whether the entry has the specified kind.
func (e *Entry) HasKind(kind history.EffectKind) bool { return e.Kind.Value() == kind }

// IsPending reports whether the entry has no final state yet.
func (e *Entry) IsPending() bool { return e.State.Value() == history.EffectPending }

// IsDone reports whether the entry has succeeded and has not been reversed.
func (e *Entry) IsDone() bool { return e.State.Value() == history.EffectDone }

// IsActive reports whether the entry has succeeded or is pending.
func (e *Entry) IsActive() bool { return e.IsDone() || e.IsPending() }

// listActiveChildren returns the active children of the specified kind, newest first.
func (e *Entry) listActiveChildren(kind history.EffectKind) (children []*Entry) {
	for child := e.newestChild; child != nil; child = child.previousSibling {
		if child.HasKind(kind) && child.IsActive() {
			children = append(children, child)
		}
	}
	return children
}

// FindActiveChild returns the newest active child of the specified kind, or nil.
func (e *Entry) FindActiveChild(kind history.EffectKind) *Entry {
	if children := e.listActiveChildren(kind); len(children) > 0 {
		return children[0]
	}
	return nil
}

// sumActiveChildren includes pending children, because two pending children could otherwise exceed the parent's amount.
func (e *Entry) sumActiveChildren(kind history.EffectKind) (sum int64) {
	for _, child := range e.listActiveChildren(kind) {
		sum += child.Amount
	}
	return sum
}

// GetCapturedAmount returns the amount that a charge, a capture or the captures of a hold have moved.
func (e *Entry) GetCapturedAmount() (sum int64) {
	if !e.IsDone() {
		return 0
	}
	if !e.HasKind(history.Hold) {
		return e.Amount
	}
	for _, capture := range e.listActiveChildren(history.Capture) {
		sum += capture.GetCapturedAmount()
	}
	return sum
}

// GetRefundedAmount sums the active refunds of the entry and of its captures.
func (e *Entry) GetRefundedAmount() int64 {
	sum := e.sumActiveChildren(history.Refund)
	for child := e.newestChild; child != nil; child = child.previousSibling {
		if child.HasKind(history.Capture) {
			sum += child.sumActiveChildren(history.Refund)
		}
	}
	return sum
}

// GetRunningRefundTotal sums the successful refunds of the entry or, if it is a refund, of its parent.
func (e *Entry) GetRunningRefundTotal() (sum int64) {
	if e.HasKind(history.Refund) && e.Parent != nil {
		e = e.Parent
	}
	for _, refund := range e.listActiveChildren(history.Refund) {
		if refund.IsDone() {
			sum += refund.Amount
		}
	}
	return sum
}

// GetRemainingAmount returns the maximum amount of a new child of the specified kind.
func (e *Entry) GetRemainingAmount(kind history.EffectKind) int64 {
	if kind != history.Refund {
		if !e.IsActive() || e.FindActiveChild(history.Void) != nil {
			return 0
		}
		return e.Amount - e.sumActiveChildren(history.Capture)
	}
	remainingAmount := e.GetCapturedAmount() - e.GetRefundedAmount()
	if e.HasKind(history.Capture) && e.Parent != nil && e.Parent.HasKind(history.Hold) {
		return min(remainingAmount, e.Parent.GetRemainingAmount(kind))
	}
	return remainingAmount
}

// HasDependents reports whether an active capture or refund that is not in excludedEntries depends on the entry.
func (e *Entry) HasDependents(excludedEntries []*Entry) bool {
	for _, child := range slices.Concat(e.listActiveChildren(history.Capture), e.listActiveChildren(history.Refund)) {
		if !slices.Contains(excludedEntries, child) {
			return true
		}
	}
	if !e.HasKind(history.Capture) || e.Parent == nil {
		return false
	}
	// A refund whose parent is the hold depends on the sum of the hold's captures.
	remainingAmount := e.Parent.GetRemainingAmount(history.Refund)
	for _, excludedEntry := range excludedEntries {
		switch {
		case excludedEntry.HasKind(history.Capture) && excludedEntry.Parent == e.Parent:
			remainingAmount -= excludedEntry.GetCapturedAmount()
		case excludedEntry.HasKind(history.Refund) && excludedEntry.Parent != nil && (excludedEntry.Parent == e.Parent || excludedEntry.Parent.Parent == e.Parent):
			remainingAmount += excludedEntry.Amount
		}
	}
	return remainingAmount < 0
}
