// Package provider defines the interface that each mock payment provider implements.
package provider

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// These headers are exchanged between the harness and a provider. Package mocks documents them.
const (
	OutcomeHeader = "Paytwice-Outcome"
	EffectHeader  = "Paytwice-Effect"
)

// Provider is one vendor's API. Package mocks supplies routing, stubs, and the limits on body size and rate.
type Provider interface {
	// ListRoutes returns the vendor's routes. The first route that matches a request handles it.
	ListRoutes() []Route
	// FormatError encodes an error in the vendor's format.
	FormatError(apiErr *Error) Response
	// NewSigner returns the vendor's webhook signature scheme. It is called only if Env.Spec.Webhook is set.
	NewSigner(secret string) (webhook.Signer, error)
	// BuildOppositeEvents returns the events that entry would have if its final outcome were the opposite. If isForeign, they
	// are about similar objects with other ids. It is called with the ledger's lock, and only if Env.Spec.Webhook is set.
	BuildOppositeEvents(entry *ledger.Entry, isForeign bool) []webhook.Event
	// GetKeyRetention returns the time for which the vendor keeps an idempotency key, or 0 if that is unlimited.
	GetKeyRetention() time.Duration
	// ExpireKeys removes every key, and ExpireObjects applies the vendor's deadlines at Ledger.Now. Both are called with the ledger's lock.
	ExpireKeys()
	ExpireObjects()
}

// Route is one endpoint of a provider. Its functions are called concurrently, without the ledger's lock.
type Route struct {
	template.Route
	// Parse describes the request without executing it. The caller sets Name.
	Parse func(*Request) ParsedRequest
	// Serve executes the request. The caller passes an error to FormatError.
	Serve func(*Request) (Response, *Error)
}

// ParsedRequest is a request as its provider interprets it.
type ParsedRequest struct {
	// Name is the route, such as "POST /holds/{parent}/capture".
	Name string
	Call history.Call
	// CanDecline and CanPend report which values of OutcomeHeader the route supports.
	CanDecline, CanPend bool
}

// Env holds a provider's configuration and the services that all providers of a stack share.
type Env struct {
	Spec     mockspec.Provider
	Ledger   *ledger.Ledger
	Webhooks *webhook.Endpoint
}

// BuildDefaultVars returns the placeholder values of a response or event that has no ledger entry, plus routeVars.
func (env Env) BuildDefaultVars(routeVars template.Values) template.Values {
	vars := template.Values{
		"id":       template.NewString("obj_" + rand.Text()),
		"amount":   env.Spec.Amount.EncodeAmount(0),
		"refunded": env.Spec.Amount.EncodeAmount(0),
		"created":  template.NewString(env.Ledger.Now().Format(time.RFC3339Nano)),
	}
	for _, name := range []string{"kind", "currency", "reference", "recipient", "parent", "status"} {
		vars[name] = template.NewString("")
	}
	maps.Copy(vars, routeVars)
	return vars
}

// GetReportChannel returns the way in which the service can learn of a late outcome.
func (env Env) GetReportChannel() history.ReportChannel {
	switch {
	case env.Webhooks.IsEnabled():
		return history.ByWebhook
	case env.Spec.Statement != nil:
		return history.ByStatement
	}
	return ""
}

// Response is a complete HTTP response.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// NewJSONResponse encodes body, whose type must be one that json.Marshal cannot fail on.
func NewJSONResponse(status int, body any) Response {
	data, _ := json.Marshal(body)
	return Response{status, http.Header{"Content-Type": {"application/json"}}, data}
}

// Error is a vendor-independent error response. A 4xx status means that the call had no effect.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"message"`
	// IsSaved marks an error that every retry with the same key gets too.
	IsSaved bool `json:"-"`
}

// NewError returns an Error whose message is formatted as by fmt.Sprintf.
func NewError(status int, code, format string, args ...any) *Error {
	return &Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}
