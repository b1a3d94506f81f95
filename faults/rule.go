package faults

import (
	"cmp"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
)

// maxSavedResponseCount ends a fault with the trait SavesResponse, and so bounds the history of a service that retries in a loop.
const maxSavedResponseCount = 1000

// Rule is an armed fault. Its recorder's lock guards it.
type Rule struct {
	Fault
	isAfterDelivery bool
	// isAbbreviated means that Message can be the verb and table of a statement.
	isAbbreviated bool
	controller    PlanController
	// faultIndex is the index of the fault's record in the recorder's faults.
	faultIndex                  int
	isArmed                     bool
	matchCount, activationCount int
	// withheldDuration is the total duration of the activations of a timeout fault.
	withheldDuration time.Duration
	// firstRequest identifies the first message that the fault was injected into. A resend has the same identity.
	firstRequest requestIdentity
	// endSignal is closed when a message ends the fault. It is nil before the first activation.
	endSignal chan struct{}
}

type requestIdentity struct{ link, name, key string }

func (r *Rule) matchesMessage(message *history.Message) bool {
	if !r.isArmed || !r.SelectsLink(message.Role, message.Link) || message.Call != nil && !r.SupportsFeatures(message.Call.Features) {
		return false
	}
	if r.HasTrait(CoversQueries) && (r.Message == "" || r.activationCount > 0) {
		return true
	}
	// At a provider, a fault with no Message matches only the calls that can move money. The customer's visit may only approve.
	return r.Message == message.Name || r.Message == "" && (message.Call == nil || message.Call.Kind != "" || message.Role == history.Customer) ||
		r.isAbbreviated && r.Message == GetSelector(*message)
}

// claimMessage counts a matching message, and reports whether the fault is injected into it.
func (r *Rule) claimMessage(message *history.Message, maxActivations int) bool {
	identity := requestIdentity{link: message.Link, name: message.Name}
	if message.Call != nil {
		identity.key = cmp.Or(message.Call.Key, message.Call.PayloadDigest)
	} else {
		identity.key = cmp.Or(message.RetryKey, message.RequestLine+message.Request)
	}
	if r.activationCount > 0 && identity != r.firstRequest && !r.HasTrait(CoversQueries) {
		// The same call under a new key ends a persistent fault. Other calls leave the rule armed.
		// So does a concurrent command, which may precede the driver's retry.
		if identity.link == r.firstRequest.link && identity.name == r.firstRequest.name && !r.HasTrait(SavesResponse) && message.RetryKey == "" {
			r.endFault()
		}
		return false
	}
	if r.matchCount++; r.matchCount < r.Occurrence {
		return false
	}
	if r.activationCount++; r.activationCount == 1 {
		r.firstRequest, r.endSignal = identity, make(chan struct{})
	}
	if r.HasTrait(SavesResponse) {
		maxActivations = maxSavedResponseCount
	}
	if !r.HasTrait(FailsRetries) || r.activationCount >= maxActivations {
		r.endFault()
	}
	return true
}

func (r *Rule) endFault() {
	r.isArmed = false
	close(r.endSignal)
}

// formatOutcome returns the outcome that the fault requests from the mock provider.
func (r *Rule) formatOutcome() string { return strings.TrimSuffix(string(r.Kind)+"-"+r.Variant, "-") }
