// Package ledger records the effects of all mock providers of a stack, and computes their remaining amounts.
package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/paytwice/paytwice/history"
)

// An id is a prefix, the ledger's random tag and the entry's index. It is therefore unique across runs and
// needs no lookup table, and its fixed width prevents one id from being a prefix of another.
const (
	tagLength   = 10
	indexLength = 8
)

var idPrefixes = map[history.EffectKind]string{
	history.Charge: "ch_", history.Hold: "ch_", history.Capture: "cp_", history.Void: "vd_",
	history.Refund: "re_", history.Reverse: "rv_", history.Post: "po_",
	history.Transfer: "tr_", history.TransferReversal: "trr_", history.Payout: "po_", history.Approval: "ap_",
}

// Ledger holds every entry of a stack. The caller of any method except RunAfter must hold the lock.
type Ledger struct {
	// Mutex also guards the providers' state and the webhook outboxes. A provider checks a key and
	// records the effect in one critical section, so only one of several concurrent duplicates takes effect.
	sync.Mutex
	// Entries is ordered oldest first.
	Entries []*Entry
	// HoldsLateOutcomes makes each late outcome wait for ApplyLateOutcome, instead of a timer.
	HoldsLateOutcomes bool

	ctx          context.Context
	tag          string
	changeSignal chan struct{}
	wallClock
}

// New returns an empty ledger. Cancelling ctx cancels the callbacks of RunAfter.
func New(ctx context.Context) *Ledger {
	return &Ledger{ctx: ctx, tag: rand.Text()[:tagLength], wallClock: wallClock{startWallTime: time.Now(), startTime: history.Now()}}
}

// AddEntry records the effect of a call to the named provider. Parent may be nil.
func (l *Ledger) AddEntry(providerName string, call ParsedCall, parent *Entry, outcome Outcome) *Entry {
	entry := &Entry{
		Provider:  unique.Make(providerName),
		Kind:      unique.Make(call.Kind),
		State:     unique.Make(outcome.GetInitialState()),
		Currency:  unique.Make(call.Currency),
		Recipient: unique.Make(call.Recipient),
		Amount:    outcome.getApprovedAmount(call.Amount),
		Digest:    call.Digest,
		Parent:    parent,
		Index:     int32(len(l.Entries)),
		Outcome:   outcome,
		tokens:    strings.Join(call.Tokens, " "),
		createdAt: history.Now(),
	}
	entry.RequestedAmount = call.Amount
	entry.Reference, entry.Key = shareOrCloneString(entry.tokens, call.Reference), shareOrCloneString(entry.tokens, call.Key)
	if !entry.IsPending() {
		entry.settledAt = entry.createdAt
	}
	if parent != nil {
		entry.previousSibling, parent.newestChild = parent.newestChild, entry
	} else {
		entry.unknownParentID = strings.Clone(call.Parent)
	}
	l.Entries = append(l.Entries, entry)
	l.NotifyWatchers()
	return entry
}

// shareOrCloneString returns text as a substring of tokens, or else as a copy, so that the request's buffer can be freed.
func shareOrCloneString(tokens, text string) string {
	if i := strings.Index(tokens, text); i >= 0 {
		return tokens[i : i+len(text)]
	}
	return strings.Clone(text)
}

// SettleEntry sets the entry's final state.
func (l *Ledger) SettleEntry(entry *Entry, state history.EffectState) {
	if entry.IsPending() {
		entry.settledAt = history.Now()
	}
	entry.State = unique.Make(state)
	l.NotifyWatchers()
}

// FormatID returns the entry's id.
func (l *Ledger) FormatID(entry *Entry) string {
	return fmt.Sprintf("%s%s%0*x", idPrefixes[entry.Kind.Value()], l.tag, indexLength, entry.Index)
}

// FormatParentID returns the id of the entry's parent, or the unresolved id that its call specified.
func (l *Ledger) FormatParentID(entry *Entry) string {
	if entry.Parent == nil {
		return entry.unknownParentID
	}
	return l.FormatID(entry.Parent)
}

// FindEntry returns the entry whose id text contains, or nil. A response may wrap the id, as in "txn-${id}".
func (l *Ledger) FindEntry(text string) *Entry {
	_, suffix, _ := strings.Cut(text, l.tag)
	if len(suffix) < indexLength {
		return nil
	}
	i, err := strconv.ParseUint(suffix[:indexLength], 16, 32)
	if err != nil || i >= uint64(len(l.Entries)) || !strings.Contains(text, l.FormatID(l.Entries[i])) {
		return nil
	}
	return l.Entries[i]
}

// BuildEffect returns a snapshot of entry. It leaves PendingWebhookCount zero.
func (l *Ledger) BuildEffect(entry *Entry) history.Effect {
	effect := history.Effect{
		Call: history.Call{
			Kind: entry.Kind.Value(), Amount: entry.Amount, Currency: entry.Currency.Value(), Reference: entry.Reference,
			Parent: l.FormatParentID(entry), Key: entry.Key, PayloadDigest: entry.Digest.String(), Tokens: strings.Fields(entry.tokens),
			Recipient: entry.Recipient.Value(),
		},
		ID: l.FormatID(entry), Provider: entry.Provider.Value(), State: entry.State.Value(), At: entry.createdAt, SettledAt: entry.settledAt,
	}
	entry.copyOptionalOutcome(&effect)
	return effect
}

// IsHoldExpired reports whether entry is a hold that is older than lifetime, and was neither captured nor voided.
func (l *Ledger) IsHoldExpired(entry *Entry, lifetime time.Duration) bool {
	return entry.HasKind(history.Hold) && entry.IsDone() && l.Now().Sub(l.GetCreationTime(entry)) >= lifetime &&
		entry.FindActiveChild(history.Capture) == nil && entry.FindActiveChild(history.Void) == nil
}

// WatchChanges returns a channel that the next NotifyWatchers closes.
func (l *Ledger) WatchChanges() <-chan struct{} {
	if l.changeSignal == nil {
		l.changeSignal = make(chan struct{})
	}
	return l.changeSignal
}

// NotifyWatchers signals that an entry or a checkout was added or has changed.
func (l *Ledger) NotifyWatchers() {
	if l.changeSignal != nil {
		close(l.changeSignal)
		l.changeSignal = nil
	}
}

// RunAfter calls callback with the lock held after delay, unless the ledger's context is done by then.
func (l *Ledger) RunAfter(delay time.Duration, callback func()) {
	time.AfterFunc(delay, func() {
		l.Lock()
		defer l.Unlock()
		if l.ctx.Err() == nil {
			callback()
		}
	})
}
