package described

import (
	"time"
	"unique"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// decision is the result of a call: an error, a new entry, or an earlier entry to replay.
type decision struct {
	err   *provider.Error
	entry *ledger.Entry
	isNew bool
}

// executeCallOnce executes a call that moves money, or replays the first result of its key.
// This and the other methods in this file require the ledger's lock.
func (m *mock) executeCallOnce(call ledger.ParsedCall, outcome ledger.Outcome) decision {
	key := scopedKey{unique.Make(call.Kind), call.Key}
	var firstDecision decision
	var firstDigest ledger.Digest
	if entry := m.account.entriesByKey[key]; entry != nil {
		firstDecision, firstDigest = decision{entry: entry}, entry.Digest
		if m.account.getOwner(entry) != m && entry.Amount == call.Amount && entry.Reference == call.Reference {
			// Each gateway may have its own path and body format for the same posting.
			firstDigest = call.Digest
		}
		m.Webhooks.ResumeDelivery(entry)
	} else if rejection, ok := m.account.rejectionsByKey[key]; ok {
		firstDecision, firstDigest = decision{err: rejection.err}, rejection.digest
	} else {
		result := m.executeCall(call, outcome)
		if result.err != nil && call.Key != "" {
			// Otherwise a delayed duplicate could move money after the service has received a rejection.
			m.account.rejectionsByKey[key] = rejectedCall{call.Digest, result.err}
		}
		return result
	}
	if m.Spec.EnforcesRules && firstDigest != call.Digest {
		return decision{err: newRuleError("key_reused", "This key was first used with another request.")}
	}
	return firstDecision
}

func (m *mock) executeCall(call ledger.ParsedCall, outcome ledger.Outcome) decision {
	if call.Kind == history.Reverse {
		return m.executeReverse(call, outcome)
	}
	if m.account.reversalsByReference[call.Reference] != nil {
		return decision{err: newRuleError("reference_reversed", "This reference has been reversed.")}
	}
	parent := m.findParent(call)
	if apiErr := m.validateCall(call, parent); apiErr != nil {
		return decision{err: apiErr}
	}
	if parent != nil {
		if isRepeatedVoid(call, parent) {
			return decision{entry: parent.FindActiveChild(history.Void)}
		}
		applyParentDefaults(&call, parent)
	}
	return m.recordCall(call, parent, outcome)
}

// executeReverse reverses the entries with the call's reference, or else the entry with its id, and blocks the reference.
func (m *mock) executeReverse(call ledger.ParsedCall, outcome ledger.Outcome) decision {
	existingReversal := m.account.reversalsByReference[call.Reference]
	parent := m.findParentByID(call.Call)
	if parent != nil {
		existingReversal = parent.FindActiveChild(history.Reverse)
	}
	if existingReversal != nil {
		return decision{entry: existingReversal}
	}
	if parent == nil && call.Reference == "" && m.Spec.EnforcesRules {
		return decision{err: newUnknownParentError(call)}
	}
	reversibleEntries := m.listReversibleEntries(call.Reference, parent)
	call.Amount = 0
	for _, entry := range reversibleEntries {
		if m.Spec.EnforcesRules && entry.HasDependents(reversibleEntries) {
			return decision{err: newRuleError("cannot_reverse", "The %s has since been captured or refunded.", entry.Kind.Value())}
		}
		if m.Spec.EnforcesRules && entry.IsDisputed() {
			return decision{err: newRuleError("cannot_reverse", "The %s has been charged back.", entry.Kind.Value())}
		}
		// The oldest entry is last, and becomes the parent.
		parent, call.Amount, call.Currency = entry, entry.Amount, entry.Currency.Value()
	}
	return m.recordCall(call, parent, outcome)
}

// listReversibleEntries returns the active entries with reference, newest first, or only parent if its reference differs.
func (m *mock) listReversibleEntries(reference string, parent *ledger.Entry) (entries []*ledger.Entry) {
	if parent != nil && (reference == "" || parent.Reference != reference) {
		if parent.IsActive() && !parent.HasKind(history.Reverse) {
			return []*ledger.Entry{parent}
		}
		return nil
	}
	for entry := m.account.newestByReference[reference]; entry != nil; entry = entry.PreviousWithReference {
		if entry.IsActive() && !entry.HasKind(history.Reverse) {
			entries = append(entries, entry)
		}
	}
	return entries
}

func (m *mock) recordCall(call ledger.ParsedCall, parent *ledger.Entry, outcome ledger.Outcome) decision {
	entry := m.Ledger.AddEntry(m.Spec.Name, call, parent, outcome)
	m.account.indexEntry(entry)
	m.applyReversal(entry)
	return decision{entry: entry, isNew: true}
}

// applyReversal updates the entries that entry reverses, if entry is a succeeded reverse or void.
func (m *mock) applyReversal(entry *ledger.Entry) {
	switch parent := entry.Parent; {
	case !entry.IsDone():
	case entry.HasKind(history.Reverse):
		for _, reversedEntry := range m.listReversibleEntries(entry.Reference, parent) {
			m.settleEntry(reversedEntry, history.EffectReversed)
		}
		if entry.Reference != "" {
			m.account.reversalsByReference[entry.Reference] = entry
		}
	case entry.HasKind(history.Void) && parent != nil && parent.IsActive():
		if parent.HasKind(history.Charge) || parent.IsPending() {
			m.settleEntry(parent, history.EffectReversed)
		}
	}
}

// scheduleSettlement sends the webhook of a new pending entry, and settles the entry after delay.
func (m *mock) scheduleSettlement(entry *ledger.Entry, delay time.Duration) {
	m.emitEvent(entry)
	m.Ledger.RunAfter(delay, func() {
		if entry.IsPending() {
			m.settleEntry(entry, entry.Outcome.GetFinalState())
		}
	})
}

// settleEntry sets the entry's final state. If the entry was pending, the provider that created it sends a webhook.
func (m *mock) settleEntry(entry *ledger.Entry, state history.EffectState) {
	wasPending := entry.IsPending()
	m.Ledger.SettleEntry(entry, state)
	m.applyReversal(entry)
	if wasPending {
		m.account.getOwner(entry).emitEvent(entry)
	}
}

// emitEvent sends a webhook with the entry's current state.
func (m *mock) emitEvent(entry *ledger.Entry) {
	if !m.Webhooks.IsEnabled() {
		return
	}
	// NewEvent fails only if the reference is invalid at its position in the request, such as a newline in a header.
	if event, err := m.Webhooks.NewEvent(m.buildEntryVars(entry, getCurrentStatus(entry), nil)); err == nil {
		m.Webhooks.EnqueueEvent(entry, event)
	}
}
