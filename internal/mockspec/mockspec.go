// Package mockspec describes a mock provider: the target loader produces these types, and package mocks serves them.
package mockspec

import (
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/template"
)

// Provider describes a mock payment provider or registry gateway.
// The service connects to it at ${provider.url}, ${provider.NAME.url} or ${registry.NAME.url}.
type Provider struct {
	Name string
	// Preset names a built-in mock, which takes no Effects, StatusQuery or Statement.
	Preset string
	// InterceptedHosts are the vendor's host names, at which the service also reaches the mock. It is nil without `intercept: true`.
	InterceptedHosts []string
	// IsRegistry is true for a registry gateway. All gateways share one set of postings.
	IsRegistry bool
	// Port is the listening port of its link; zero for any free port.
	Port int
	// DeduplicationKey is the location of the provider's idempotency key. If it is disabled, every call moves money.
	DeduplicationKey idempotency.KeyScheme
	// BlocksDuplicates means that a duplicate in flight waits for the first call, and never gets 409.
	BlocksDuplicates bool
	// KeyRetention and HoldLifetime are 0 for the preset's default, or else for no limit.
	KeyRetention, HoldLifetime time.Duration
	// SavesErrors means that a 500 is saved under its key.
	SavesErrors bool
	// HasConsistentQueries means that StatusQuery and Statement never lag behind writes.
	HasConsistentQueries bool
	// EnforcesRules makes the mock reject the calls that a real provider rejects, such as a refund that exceeds the charge.
	EnforcesRules bool
	// IsSharedAccount means that another site's events arrive too, and that its references can equal the service's.
	IsSharedAccount bool
	// Amount is the provider's amount format. It defaults to the service's.
	Amount money.AmountFormat
	// Rate is the limit in calls per second, above which the mock returns 429; zero for no limit.
	Rate        float64
	Effects     []Effect
	StatusQuery *StatusQuery
	Statement   *Statement
	Webhook     *Webhook
	Stubs       []Stub
}

// Effect is a route of a provider that moves money.
type Effect struct {
	// Kind is charge, hold, capture, void, refund, reverse, post, transfer or payout: the name in the file, or `as:`.
	// A reverse cancels the effect that has its reference, and rejects that effect if it arrives later.
	Kind  string
	Route template.Route
	// These paths select fields of the request body. A route can also capture the values, as ${parent} or ${reference}.
	Amount, Currency, Reference, Parent template.Path
	// RecipientPaths are tried in order, and the first that selects a value gives the destination account.
	RecipientPaths   []template.Path
	Response         MockResponse
	Decline, Pending *Outcome
	// OptionalOutcomes are the outcomes that the target file enables.
	OptionalOutcomes history.CallFeature
}

// Outcome is a provider's declined or pending response.
type Outcome struct {
	// Condition matches the calls that always have this outcome. A plan can force the outcome on any call.
	Condition matcher.List
	Response  MockResponse
	// PendingDuration is the delay after which a pending effect settles.
	PendingDuration time.Duration
	// FailureCondition matches the pending calls whose final state is failed.
	FailureCondition matcher.List
}

// MockResponse is a response of a mock. Its body can use ${id}, ${kind}, ${amount}, ${currency},
// ${reference}, ${recipient}, ${parent}, ${status} and ${created}.
type MockResponse struct {
	Status  int
	Headers []template.NamedText
	Body    template.Body
}

// StatusQuery is a route that returns the status of an earlier call, identified by ${reference} or ${id}.
type StatusQuery struct {
	Route                      template.Route
	Response, NotFoundResponse MockResponse
}

// Statement is a route that lists a provider's effects, oldest first, as {data, next}.
// It takes the query parameters from, to (RFC 3339), after (a cursor) and limit.
type Statement struct {
	Route template.Route
	Item  template.Body
}

// Webhook notifies the service of each state of a pending effect, and of each late outcome, at least once.
type Webhook struct {
	// Request can use the placeholders of a MockResponse and ${event}, the event's stable id.
	Request template.Request
	Secret  template.Text
	// Signing is "standard" (Standard Webhooks), "stripe" or "hmac" (hex SHA-256 of the body, in Header).
	Signing, Header string
}

// Stub is a route with a fixed response and no effect.
type Stub struct {
	Route    template.Route
	Response MockResponse
}
