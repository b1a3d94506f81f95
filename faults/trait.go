package faults

import "github.com/paytwice/paytwice/history"

// Trait is a bit set of a fault's attributes. Other packages test traits instead of comparing names.
type Trait uint64

// The traits. Each comment states what holds for a fault that has the trait.
const (
	// AfterDelivery: the fault is injected once the receiver has responded.
	AfterDelivery Trait = 1 << iota
	// FailsRequest: the sender receives an error, or no complete response, for this message.
	FailsRequest
	// HidesOutcome: the sender cannot determine whether the message took effect, even if it did not.
	HidesOutcome
	// LosesResponse: the message takes effect, and no byte of the response reaches the sender.
	LosesResponse
	// ReturnsError: the sender receives an error response that the link generates.
	ReturnsError
	// RejectsRequest: the link rejects the message, so it never reaches the receiver.
	RejectsRequest
	// AwaitsSenderTimeout: the fault lasts until the sender's own timeout expires.
	AwaitsSenderTimeout
	// DuplicatesRequest: the message is delivered twice.
	DuplicatesRequest
	// DeliversLate: the message is delivered after its sender was disconnected.
	DeliversLate
	// StallsSender: the sender stays blocked on the message while other work runs.
	StallsSender
	// CreatesRace: a concurrent request runs while the message is held.
	CreatesRace
	// DisconnectsClient: the client closes its connection while the service waits for the message.
	DisconnectsClient

	// LocksKey: the provider rejects the resends of a call that is still in flight.
	LocksKey
	// SavesResponse: the provider may repeat the response for the call's key indefinitely, so that no resend reveals the outcome.
	SavesResponse
	// RequestsDelay: the response tells the sender when to retry.
	RequestsDelay
	// ReturnsUnknownStatus: the response is a 2xx whose body reports neither a success nor a failure.
	ReturnsUnknownStatus
	// CoversQueries: after its first activation, the fault applies to the later queries of any route.
	CoversQueries

	// ForcesOutcome: the fault sets the mock provider's outcome for the call. Another fault can be injected into the same call.
	ForcesOutcome
	// DefersOutcome: the provider determines the call's outcome after its response.
	DefersOutcome
	// FailsEffect: the outcome that the fault forces is a failure, so the call moves no money.
	FailsEffect
	// ChangesOutcomeLater: the call succeeds, and the provider takes that success back once the service has settled.
	ChangesOutcomeLater

	// PaysOrderTwice: the customer pays one order twice if the service lets it, which only `once-per: order` forbids.
	PaysOrderTwice

	// CoversLink: the fault applies to all traffic of a link, and not to one message.
	CoversLink
	// FailsRetries: each retry on the link fails too. Every persistent fault has this trait.
	FailsRetries
	// OnlyDelays: every message arrives intact and within its timeout.
	OnlyDelays
	// DelaysReplica: a read replica omits the writes that follow the start of the fault.
	DelaysReplica

	// WithholdsEvents: the providers send no event from the start of the step until the fault releases them.
	WithholdsEvents
	// SendsExtraEvents: the service receives events that it must not apply. The variant is their history.EventOrigin.
	SendsExtraEvents

	// KillsProcess: an instance of the service exits.
	KillsProcess
	// SuspendsProcess: an instance of the service stops, and a second instance must take over its work.
	SuspendsProcess
	// RestartsWork: each activation causes a process to restart the work, with a new retry budget.
	RestartsWork
	// ExpiresKeys: the providers expire every idempotency key, also those of other plans.
	ExpiresKeys

	// CanPersist: a plan may set `persistent`.
	CanPersist
	// StartsPair: the service must recover from the fault, so the sweep injects a second fault into that recovery.
	StartsPair
	// ShrinksToDefault: the shrinker tries the default variant, so a variant in a shrunk plan is necessary for the violation.
	ShrinksToDefault
)

// AnyTrait matches every known fault, since each kind has at least one trait.
const AnyTrait = ^Trait(0)

// HasTrait reports whether a recorded fault has at least one of traits.
func HasTrait(recordedFault history.InjectedFault, traits Trait) bool {
	return parseRecordedFault(recordedFault).HasTrait(traits)
}

// HasTrait reports whether the fault has at least one of traits.
func (f Fault) HasTrait(traits Trait) bool { return f.getTraits()&traits != 0 }

func (f Fault) getTraits() Trait {
	selectedVariant, _ := f.findVariant()
	traits := findKind(f.Kind).traits | selectedVariant.traits
	if f.IsPersistent {
		traits |= FailsRetries
	}
	return traits
}
