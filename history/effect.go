package history

// EffectKind is the type of a ledger entry.
type EffectKind string

// The kinds of effect.
const (
	Charge  EffectKind = "charge"
	Hold    EffectKind = "hold"
	Capture EffectKind = "capture"
	Void    EffectKind = "void"
	Refund  EffectKind = "refund"
	Reverse EffectKind = "reverse"
	Post    EffectKind = "post"
	// Transfer pays another account at the provider, and Payout a bank account.
	Transfer EffectKind = "transfer"
	Payout   EffectKind = "payout"
	// TransferReversal takes back a part or all of the transfer that is its Parent.
	TransferReversal EffectKind = "transfer-reversal"
	// Approval is the customer's consent to a charge or a hold that the service then requests. It has events, but moves
	// no money, so a history omits it.
	Approval EffectKind = "approval"
)

// PaysRecipient reports whether the effect sends money to Call.Recipient.
func (k EffectKind) PaysRecipient() bool { return k == Transfer || k == Payout }

// CollectsMoney reports whether the effect debits the customer.
func (k EffectKind) CollectsMoney() bool { return k == Charge || k == Capture }

// ClosesHold reports whether the effect acts on a hold even if its call references none.
func (k EffectKind) ClosesHold() bool { return k == Capture || k == Void }

// Call is one request as a provider decodes it, whether or not the provider then executes it.
type Call struct {
	// Kind is empty for a call that moves no money, such as a status query.
	Kind EffectKind `json:"kind,omitempty"`
	// Amount is in minor units.
	Amount    int64  `json:"amount,omitempty"`
	Currency  string `json:"currency,omitempty"`
	Reference string `json:"reference,omitempty"`
	// Recipient is the destination account of a transfer or payout, or of the transfer that a reversal takes back.
	Recipient string `json:"recipient,omitempty"`
	// Parent is the id of the effect that a capture, void, refund, transfer reversal or status query references.
	Parent string `json:"parent,omitempty"`
	// Key is the idempotency key that the provider received.
	Key string `json:"key,omitempty"`
	// Account numbers the provider's accounts, each of which has its own keys. It is not set in an Effect.
	Account int `json:"account,omitempty"`
	// PayloadDigest is a digest of the path and the decoded body.
	PayloadDigest string `json:"payload,omitempty"`
	// Tokens are the distinct runs of letters, digits, '-' and '_' of 8 to 80 bytes in the path,
	// key and body values, at most 64. They correlate a call with its order and are never saved.
	Tokens []string `json:"-"`
	// EventType is the field `type`, `event`, `eventType` or `event_type` of a webhook's JSON body, which an excerpt may omit.
	EventType string `json:"eventType,omitempty"`
	// Origin is set for a webhook that is not one of the Parent effect's own events.
	Origin EventOrigin `json:"origin,omitempty"`
	// Features select the faults that apply to the call, and are never saved.
	Features CallFeature `json:"-"`
}

// EventOrigin is the source of an event that a service must not apply to its own payment.
type EventOrigin string

// The origins.
const (
	// ForgedEvent is signed with another secret.
	ForgedEvent EventOrigin = "forged"
	// UnsignedEvent has no signature. It follows each ForgedEvent.
	UnsignedEvent EventOrigin = "unsigned"
	// ForeignEvent is a valid event about an object that the service never created.
	ForeignEvent EventOrigin = "foreign"
)

// Unattributed is the order index of a call or effect that matches no order.
const Unattributed = -1

// EffectState is the state of a ledger entry.
type EffectState string

// The states of an effect. Only EffectDone has moved money.
const (
	EffectPending  EffectState = "pending"
	EffectDone     EffectState = "succeeded"
	EffectFailed   EffectState = "failed"
	EffectReversed EffectState = "reversed"
)

// Effect is one entry of the ledger. A declined call also creates one, in state EffectFailed.
type Effect struct {
	Call
	ID       string      `json:"id"`
	Provider string      `json:"provider"`
	State    EffectState `json:"state"`
	At       Time        `json:"at"`
	// SettledAt is the time at which the effect left EffectPending. It equals At if the effect was never pending.
	SettledAt Time `json:"settled,omitempty"`
	// ApprovedAmount is set if the provider approved less than the call's Amount.
	ApprovedAmount int64 `json:"approved,omitempty"`
	// LateOutcomeAt is the time at which the effect failed or was disputed after its success. A disputed effect stays in EffectDone.
	LateOutcomeAt Time          `json:"lateOutcome,omitempty"`
	ReportedBy    ReportChannel `json:"reportedBy,omitempty"`
	// Order is the index of the order that the harness correlated the effect with, or Unattributed. The ledger leaves it zero.
	Order int `json:"order"`
	// IsProviderPosting marks a Post that isn't the registry's. It needn't precede a charge, or end with it.
	IsProviderPosting bool `json:"providerPosting,omitempty"`
	// PendingWebhookCount is the number of the effect's webhooks that the service hasn't acknowledged yet.
	PendingWebhookCount int `json:"untold,omitempty"`
}
