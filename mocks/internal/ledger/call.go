package ledger

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// These constants limit the length and number of history.Call.Tokens.
const (
	minTokenBytes = 8
	maxTokenBytes = 80
	maxTokenCount = 64
)

// Digest is a hash of a call's path and decoded body.
type Digest [8]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// ParsedCall is the content of a request, before the provider accepts or rejects it.
type ParsedCall struct {
	history.Call
	Digest Digest
	// HasAmount distinguishes an amount of zero from an absent amount, which means the parent's remaining amount.
	HasAmount bool
}

// AddTokens adds the identifier-like substrings of text to c.Tokens.
func (c *ParsedCall) AddTokens(text string) {
	for token := range strings.FieldsFuncSeq(text, isTokenSeparator) {
		if len(c.Tokens) == maxTokenCount {
			return
		}
		if len(token) >= minTokenBytes && len(token) <= maxTokenBytes && !slices.Contains(c.Tokens, token) {
			c.Tokens = append(c.Tokens, token)
		}
	}
}

func isTokenSeparator(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
}

// Outcome is the result of a call that the provider does not reject.
type Outcome uint8

// The outcomes. The zero value is Succeeded.
const (
	Succeeded Outcome = iota
	Declined
	PendingThenSucceeded
	PendingThenFailed
	SucceededThenFailed
	SucceededThenDisputed
	PartiallyApproved
)

// IsPending reports whether the effect is initially pending.
func (o Outcome) IsPending() bool { return o == PendingThenSucceeded || o == PendingThenFailed }

// GetInitialState returns the state of the effect when the provider responds.
func (o Outcome) GetInitialState() history.EffectState {
	if o.IsPending() {
		return history.EffectPending
	}
	return o.GetFinalState()
}

// GetFinalState returns the state in which the effect settles, unless it is reversed or has a late outcome.
func (o Outcome) GetFinalState() history.EffectState {
	if o == Declined || o == PendingThenFailed {
		return history.EffectFailed
	}
	return history.EffectDone
}
