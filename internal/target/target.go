// Package target loads and validates the target file, which describes the service under test.
package target

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/credentials"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/selector"
	"github.com/paytwice/paytwice/internal/template"
)

// Target is a target file after presets and defaults have been applied.
type Target struct {
	// Source is the file's absolute path, or a name such as "reference".
	Source string
	// WorkingDirectory is the working directory of the commands.
	WorkingDirectory string

	Service  Service
	Key      idempotency.KeyScheme
	Contract Contract
	// Callers has at least one element. The first caller has the file's top-level headers and auth.
	Callers []Caller
	// SetupCalls runs once per stack and caller, and Order before each order. No fault is injected into these calls.
	SetupCalls, OrderCalls []SetupCall
	Amount                 money.AmountFormat
	// Operations are in the order of the file.
	Operations  []Operation
	Lookup      *Lookup
	Balances    []Balance
	Invariants  []Invariant
	SideEffects []SideEffect
	// Providers holds `provider:`, `providers:` and the gateways of `registry:`.
	Providers          []mockspec.Provider
	Links              []Link
	Mocks              ListenOptions
	AcceptedViolations []AcceptedViolation
	AcceptedGaps       []AcceptedGap
	// PlanCount is the default number of random plans. If it is zero, the profile determines the number.
	PlanCount int
	// Notes lists the inferred settings of a target that was converted from a curl command.
	Notes []string
	// IsGenerated is true if the user did not write the YAML, so errors omit its line numbers.
	IsGenerated bool

	// Content is the YAML that was loaded, including its credentials.
	Content []byte
	// ResolvedValues holds the values that are not literals of Content: ${env.NAME} and encoded Basic credentials.
	ResolvedValues []credentials.Candidate

	// VariableNames holds the NAME of each ${env.NAME}.
	VariableNames []string

	// placeholders holds each distinct placeholder name in the file.
	placeholders []string
	redactor     *redact.Redactor
}

// FindOperation returns the operation with this name, or nil.
func (t *Target) FindOperation(name string) *Operation {
	if index := slices.IndexFunc(t.Operations, func(operation Operation) bool { return operation.Name == name }); index >= 0 {
		return &t.Operations[index]
	}
	return nil
}

// RequireOperation returns an error that lists the target's operations, unless one has this name.
func (t *Target) RequireOperation(name string) error {
	if t.FindOperation(name) != nil {
		return nil
	}
	var names []string
	for _, operation := range t.Operations {
		names = append(names, operation.Name)
	}
	return fmt.Errorf("the target has no operation %q; it has %s", name, strings.Join(names, ", "))
}

// GetRedactor returns the redactor for the target's secrets. Every call on a loaded target returns the same instance.
func (t *Target) GetRedactor() *redact.Redactor {
	if t.redactor == nil {
		return &redact.Redactor{}
	}
	return t.redactor
}

// ListInheritedVariables returns the environment variables of this process that the target's commands inherit.
func (t *Target) ListInheritedVariables() (variables []credentials.Candidate) {
	if len(t.Service.RunCommands) == 0 && t.Service.StartCommand.IsZero() {
		return nil
	}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); !t.Service.setsVariable(name) {
			variables = append(variables, credentials.Candidate{Name: name, Value: value})
		}
	}
	return variables
}

// Service describes how to connect to, start and stop the service.
type Service struct {
	// URL is set for a service that is already running or that Start starts.
	URL template.Text
	// RunCommands holds the commands of one instance. The first command serves HTTP on ${port}.
	RunCommands                                                          []Command
	MigrateCommand, StartCommand, KillCommand, StopCommand, NudgeCommand template.Text
	// ReadinessRequest is polled until it returns 2xx. If it is nil, the service is ready once its port is open.
	ReadinessRequest *template.Request
	InstanceCount    int
	// SettleTimeout is the maximum time from the last fault to a final state; zero if unspecified.
	SettleTimeout time.Duration
	HasFakeClock  bool
	// FakeSettleTimeout, unless it is 0, is a long `settle` that passes on the fake clock. SettleTimeout is then only the real part of a wait.
	FakeSettleTimeout time.Duration
	// MaxTimeout is how long a timeout fault waits for the service to time out; zero if unspecified.
	MaxTimeout time.Duration
	IsDurable  bool
	Env        []template.NamedText
	// PostgresPrivileges apply to ${postgres.url} after MigrateCommand.
	PostgresPrivileges localdb.Privileges
	// IsConsumerOnly means that the service listens on no port. It is ready once it consumes from a broker.
	IsConsumerOnly bool
	// CA is the path of a PEM file of certificates to trust in addition to the system's roots.
	CA string
	// Rate is in requests per second. A zero Rate or Concurrency means no limit.
	Rate        float64
	Concurrency int
}

func (s Service) setsVariable(name string) bool {
	return slices.ContainsFunc(s.Env, func(variable template.NamedText) bool { return variable.Name == name })
}

// Command is one process of an instance, as a line for /bin/sh.
type Command struct {
	Name string
	Line template.Text
}

// Caller is one merchant or user.
type Caller struct {
	Headers []template.NamedText
	Auth    *Auth
}

// Auth fetches a bearer token.
type Auth struct {
	Request template.Request
	Token   template.Path
}

// SetupCall is a fault-free request whose response provides placeholder values for later requests.
type SetupCall struct {
	Request     template.Request
	SavedValues []SavedValue
}

// SavedValue assigns a value of a response to a placeholder. The names "ref" and "amount" override the generated values.
type SavedValue struct {
	Name string
	selector.Selector
}

// Operation is one keyed request that the service supports.
type Operation struct {
	Name string
	// Kind is the value of `as:`, and defaults to Name.
	Kind history.OperationKind
	// IsWriteByDefault is true if neither `as:` nor Name is a kind.
	IsWriteByDefault bool
	// ParentName is the name of the operation whose id replaces ${id}. It is empty for an operation that creates an order.
	// It defaults to authorize for capture and void, and to pay (or else capture) for refund.
	ParentName string
	// KeyedRequest has the target's key scheme unless the operation overrides it.
	idempotency.KeyedRequest
	ID template.Path
	// ReturnRequest is nil unless the browser returns to the service after a payment.
	ReturnRequest *template.Request
	// HasExplicitID is false if ID is the default, $.id.
	HasExplicitID bool
	// KeepsParentID passes the operation's own ${id} to its children, instead of the id in its response.
	KeepsParentID bool
	// Success and Failure match the acknowledgements and the final refusals. Each is nil unless the target file sets it.
	Success, Failure matcher.List
	// Status extracts the state from a response. It defaults to Lookup.Status.
	Status *StatusMapping
	// ExpectsRefusal is true if the service must reject the request, as for a declined test card.
	ExpectsRefusal bool
	// PeriodCount is the number of charges that one operation creates: more than 1 for a backdated subscription.
	PeriodCount int
	// BillingPeriod is the time after which the operation charges again, or 0.
	BillingPeriod time.Duration
	Expectation   Expectation
}

// Lookup reads the service's own records of one order.
type Lookup struct {
	Query
	// The paths are relative to one record.
	SavedValues []SavedValue
	ID          template.Path
	Status      *StatusMapping
	// Amount, Captured and Refunded are optional.
	Amount, CapturedAmount, RefundedAmount template.Path
	// NextCursor selects the cursor that replaces ${next} in the request for the following page.
	NextCursor template.Path
}

// StatusMapping maps a service's status values to states. Any other value is pending.
type StatusMapping struct {
	Path                                   template.Path
	DoneValues, FailedValues, ParkedValues []string
	// HeldValues (authorized but not captured) and Voided are also final states, and let books-agree verify holds.
	HeldValues, VoidedValues []string
}

// Link is a proxy to a store that paytwice did not start, or to another of the user's services.
// The service connects to it at ${link.NAME.host} and ${link.NAME.port}.
type Link struct {
	Name string
	// Protocol is the name of a protocol in the registry of package link.
	Protocol string
	Address  template.Text
	// Port is the link's listening port; zero for any free port.
	Port int
}

// ListenOptions holds the bind address and advertised host of the links, for a service in a container.
type ListenOptions struct {
	BindAddress, AdvertisedHost string
}
