package described

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// parentKinds lists the valid parent kinds of a capture, void or refund, in order of preference.
var parentKinds = map[history.EffectKind][]history.EffectKind{
	history.Capture: {history.Hold},
	history.Void:    {history.Hold, history.Charge},
	history.Refund:  {history.Charge, history.Capture, history.Hold},
}

// positiveAmountKinds are the kinds whose amount must not be zero.
var positiveAmountKinds = []history.EffectKind{history.Charge, history.Capture, history.Refund, history.Transfer, history.Payout}

func newRuleError(code, format string, args ...any) *provider.Error {
	return provider.NewError(http.StatusUnprocessableEntity, code, format, args...)
}

func newUnknownParentError(call ledger.ParsedCall) *provider.Error {
	return provider.NewError(http.StatusNotFound, "unknown_parent", "There is no payment %q.", call.Parent)
}

func isRepeatedVoid(call ledger.ParsedCall, parent *ledger.Entry) bool {
	return call.Kind == history.Void && parent.FindActiveChild(history.Void) != nil
}

func (m *mock) hasEffectRoute(kind history.EffectKind) bool {
	return slices.ContainsFunc(m.Spec.Effects, func(effect mockspec.Effect) bool { return effect.Kind == string(kind) })
}

// validateCall applies the rules that `enforces: false` disables. parent is nil if the call matched no entry.
func (m *mock) validateCall(call ledger.ParsedCall, parent *ledger.Entry) *provider.Error {
	switch {
	case !m.Spec.EnforcesRules:
		return nil
	case call.HasAmount && call.Amount == 0 && slices.Contains(positiveAmountKinds, call.Kind):
		return newAmountError("The amount is zero.")
	case parentKinds[call.Kind] == nil, parent != nil && isRepeatedVoid(call, parent):
		return nil
	case parent != nil:
		return m.validateParent(call, parent)
	case call.Parent != "" && slices.ContainsFunc(parentKinds[call.Kind], m.hasEffectRoute):
		// Without a route that creates a parent, parents are external and the mock cannot validate their ids.
		return newUnknownParentError(call)
	}
	return nil
}

// validateParent returns the error with which a real provider would reject call on parent, or nil.
func (m *mock) validateParent(call ledger.ParsedCall, parent *ledger.Entry) *provider.Error {
	kind, state, currency := parent.Kind.Value(), parent.State.Value(), parent.Currency.Value()
	remainingAmount := parent.GetRemainingAmount(call.Kind)
	switch {
	case !slices.Contains(parentKinds[call.Kind], kind):
		return newRuleError("wrong_parent", "The parent of a %s can't be a %s.", call.Kind, kind)
	case !parent.IsActive(), parent.IsPending() && call.Kind != history.Void:
		return newRuleError("parent_"+string(state), "The %s is %s.", kind, state)
	case parent.IsDisputed() && (call.Kind == history.Refund || kind == history.Charge):
		return newRuleError("parent_disputed", "The %s has been charged back.", kind)
	case parent.FindActiveChild(history.Reverse) != nil:
		return newRuleError("parent_reversed", "The %s is being reversed.", kind)
	case call.Currency != "" && currency != "" && call.Currency != currency:
		return newRuleError("wrong_currency", "The %s is in %s.", kind, currency)
	case call.Kind == history.Capture && parent.FindActiveChild(history.Void) != nil:
		return newRuleError("hold_released", "The hold has been released.")
	case call.Kind == history.Void:
		return m.validateVoid(parent, remainingAmount)
	case parent.Amount == 0:
		// The target file has no path for the parent's amount, so the limit is unknown.
		return nil
	case remainingAmount <= 0 || call.Amount > remainingAmount:
		return newRuleError("amount_too_large", "Only %d minor units of the %s remain for a %s.", max(remainingAmount, 0), kind, call.Kind)
	}
	return nil
}

func (m *mock) validateVoid(parent *ledger.Entry, remainingAmount int64) *provider.Error {
	isFullyCaptured := remainingAmount <= 0 && parent.FindActiveChild(history.Capture) != nil && parent.FindActiveChild(history.Void) == nil
	// On a provider without holds, a void cancels a charge that has not been paid out yet.
	isSettledCharge := parent.HasKind(history.Charge) &&
		(m.account.getOwner(parent).hasEffectRoute(history.Hold) || parent.FindActiveChild(history.Refund) != nil)
	if isFullyCaptured || isSettledCharge {
		return newRuleError("already_captured", "The payment has been captured; refund it instead.")
	}
	return nil
}

// findParentByID returns the entry whose id is in call.Parent, or in any token if call.Parent is empty.
func (m *mock) findParentByID(call history.Call) *ledger.Entry {
	if call.Parent != "" {
		return m.findEntry(call.Parent)
	}
	for _, token := range call.Tokens {
		if entry := m.findEntry(token); entry != nil && (call.Kind == history.Reverse || slices.Contains(parentKinds[call.Kind], entry.Kind.Value())) {
			return entry
		}
	}
	return nil
}

// findParent returns the call's parent by id, or else by an equal reference, or nil.
func (m *mock) findParent(call ledger.ParsedCall) *ledger.Entry {
	if entry := m.findParentByID(call.Call); entry != nil {
		return entry
	}
	// After a double charge one reference has two entries, and each of them can be refunded.
	var fallbackEntry *ledger.Entry
	for _, kind := range parentKinds[call.Kind] {
		for entry := m.account.newestByReference[cmp.Or(call.Parent, call.Reference)]; entry != nil; entry = entry.PreviousWithReference {
			if !entry.HasKind(kind) {
				continue
			}
			if m.validateParent(call, entry) == nil && !isRepeatedVoid(call, entry) {
				return entry
			}
			if fallbackEntry == nil || (entry.IsActive() && !fallbackEntry.IsActive()) {
				fallbackEntry = entry
			}
		}
	}
	return fallbackEntry
}

// applyParentDefaults derives the call's currency and amount from parent, if the call omits them.
func applyParentDefaults(call *ledger.ParsedCall, parent *ledger.Entry) {
	call.Currency = cmp.Or(call.Currency, parent.Currency.Value())
	if call.HasAmount || parentKinds[call.Kind] == nil {
		return
	}
	call.Amount = max(parent.GetRemainingAmount(call.Kind), 0)
	if call.Amount == 0 && call.Kind != history.Void {
		// With `enforces: false`, the provider moves the full amount again.
		call.Amount = parent.Amount
		if capturedAmount := parent.GetCapturedAmount(); call.Kind == history.Refund && capturedAmount > 0 {
			call.Amount = capturedAmount
		}
	}
}
