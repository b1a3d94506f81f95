package history

import "net/http"

// Order is one purchase by one caller.
type Order struct {
	Name     string `json:"name"`
	Caller   int    `json:"caller,omitempty"`
	Ref      string `json:"ref"`
	Currency string `json:"currency,omitempty"`
	// InitialRecordCount is the number of the order's records before any operation: a service may store an unpaid order.
	InitialRecordCount int `json:"records,omitempty"`
}

// OperationKind is an operation's effect on money.
type OperationKind string

// The kinds of operation. OperationWrite is a keyed write that moves no money.
const (
	OperationPay       OperationKind = "pay"
	OperationAuthorize OperationKind = "authorize"
	OperationCapture   OperationKind = "capture"
	OperationVoid      OperationKind = "void"
	OperationRefund    OperationKind = "refund"
	OperationPayout    OperationKind = "payout"
	OperationTransfer  OperationKind = "transfer"
	OperationWrite     OperationKind = "write"
)

// SendsMoney reports whether the operation pays a recipient.
func (k OperationKind) SendsMoney() bool { return k == OperationPayout || k == OperationTransfer }

// Operation is one payload with one idempotency key. Each request that sends the operation is an Attempt.
type Operation struct {
	Name  string        `json:"name"`
	Kind  OperationKind `json:"kind"`
	Order int           `json:"order"`
	// Key is the plan's name for the key, such as k1. It is empty if the request has no key.
	Key string `json:"key,omitempty"`
	// KeyValue is a redacted excerpt of the key as sent, for display.
	KeyValue string `json:"keyValue,omitempty"`
	Amount   int64  `json:"amount,omitempty"`
	// Currency is the currency of the request, or else of its parent or order. It is empty if it is unknown.
	Currency string `json:"currency,omitempty"`
	// ParentAmount is the amount of the payment that a follow-up acts on, or 0 if it is unknown.
	ParentAmount int64 `json:"parentAmount,omitempty"`
	// Route is the method and path as sent, followed by the name of any GraphQL operation.
	Route string `json:"route"`
	// PayloadDigest is a digest of the body without its key.
	PayloadDigest string `json:"payload"`
	// ChangedField is the one field that differs from the target's request.
	ChangedField string `json:"change,omitempty"`
	// Parent is the id that replaced ${id}.
	Parent string `json:"parent,omitempty"`
	// IsAbandoned is set if the client doesn't retry the operation after healing.
	IsAbandoned bool `json:"abandoned,omitempty"`
	// AwaitsCustomer is set while the customer hasn't paid the checkout that the operation opened.
	AwaitsCustomer bool `json:"awaitsCustomer,omitempty"`
	// IsOnlyApproved is set if the customer's part was an Approval, after which the service must request the payment.
	IsOnlyApproved bool `json:"onlyApproved,omitempty"`
	// IsProbe marks the operation on a new order that must succeed after healing.
	IsProbe  bool              `json:"probe,omitempty"`
	Baseline OperationBaseline `json:"habit"`
}

// GetMovedAmount returns the operation's amount, or for a void without an amount, the amount that it releases.
func (o *Operation) GetMovedAmount() int64 {
	if o.Amount == 0 && o.Kind == OperationVoid {
		return o.ParentAmount
	}
	return o.Amount
}

// OperationBaseline is an operation's behaviour in the fault-free runs.
type OperationBaseline struct {
	// Effects are the kinds of ledger entry that one operation produces.
	Effects []EffectKind `json:"effects,omitempty"`
	// HasProviderPosting is set if the Post among Effects has Effect.IsProviderPosting.
	HasProviderPosting bool `json:"providerPosting,omitempty"`
	// RecipientCount is the number of distinct transfers and payouts that one operation makes.
	RecipientCount int `json:"recipients,omitempty"`
	// HasCustomer is set if the operation only opens a checkout, which the customer then pays at the provider.
	HasCustomer bool `json:"customer,omitempty"`
	// RecordCount is the number of records that the operation adds to its order.
	RecordCount int `json:"records,omitempty"`
	// PeriodCount is the number of billing periods that the operation charges.
	PeriodCount int `json:"periods,omitempty"`
	// CreatesResource is set if the operation's response identifies a new resource.
	CreatesResource bool `json:"creates,omitempty"`
	// IsAsync is set if the response is sent before the operation completes.
	IsAsync bool `json:"async,omitempty"`
	// IsPublished is set if each attempt publishes a message. Its response is the broker's confirm, which the service can't influence.
	IsPublished bool `json:"published,omitempty"`
	// ExpectsRefusal is set if the target expects the service to reject the operation.
	ExpectsRefusal bool `json:"refused,omitempty"`
	// BalanceSign is the sign of the operation's change to the service's balance.
	BalanceSign    int64           `json:"balance,omitempty"`
	AccountChanges []AccountChange `json:"accounts,omitempty"`
	// Expectation comes from the target file alone: a fault-free run never defines an amount.
	Expectation Expectation `json:"expect,omitzero"`
}

// ResponseClass is the meaning of one response, without the context of other attempts.
type ResponseClass string

// The classes of response.
const (
	// NoResponse is a closed connection or a client timeout.
	NoResponse ResponseClass = "no-answer"
	// Succeeded is a 2xx that reports completion, or a client error that identifies the first result.
	Succeeded ResponseClass = "succeeded"
	// Accepted is an acknowledgement whose outcome is pending.
	Accepted ResponseClass = "accepted"
	// Failed is a 2xx whose body reports that the operation failed.
	Failed ResponseClass = "failed"
	// Refused is a client error that none of the contract's matchers matches.
	Refused ResponseClass = "refused"
	// Mismatch reports that the key is bound to another payload.
	Mismatch ResponseClass = "mismatch"
	// Busy requests a retry, for example because a duplicate is in flight or because of a rate limit.
	Busy ResponseClass = "busy"
	// ServerError is a 5xx, which implies nothing about the outcome.
	ServerError ResponseClass = "errored"
	// UnspecifiedError is an error in a 2xx or a redirect that may be either a refusal or a server error.
	UnspecifiedError ResponseClass = "error"
	// Duplicate reports that the key is in use, by this payload or by another.
	Duplicate ResponseClass = "duplicate"
)

// Attempt is one request of the client, and its response.
type Attempt struct {
	Operation int `json:"operation"`
	// Step counts from 1. It is 0 for the retries that follow healing.
	Step     int  `json:"step,omitempty"`
	Instance int  `json:"instance,omitempty"`
	Start    Time `json:"start"`
	End      Time `json:"end"`
	// Request and Response are redacted excerpts, for display.
	Request  string        `json:"request,omitempty"`
	Response string        `json:"answer,omitempty"`
	Status   int           `json:"status,omitempty"`
	Class    ResponseClass `json:"class"`
	// Header is the response's header, redacted. It is recorded only if the check has a custom property.
	Header http.Header `json:"header,omitempty"`
	// ID is the resource id in the response.
	ID string `json:"id,omitempty"`
	// Digest is a digest of the whole response body.
	Digest string `json:"digest,omitempty"`
	// IsReplayed is set if the response matches the contract's marker of a replay.
	IsReplayed bool `json:"replayed,omitempty"`
	// DeliveredLateAt is the time at which a delayed request reached the service, after the attempt had ended.
	DeliveredLateAt Time `json:"late,omitempty"`
}
