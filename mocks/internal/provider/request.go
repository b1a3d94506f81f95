package provider

import (
	"crypto/sha256"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

// Request is an HTTP request that has matched a route, with its body read and decoded.
type Request struct {
	*http.Request
	RawBody []byte
	Doc     template.Document
	// RouteVars holds the values of the route's placeholders.
	RouteVars template.Values
}

// GetRouteVar returns the value of a placeholder of the route, or "" if there is none.
func (r *Request) GetRouteVar(name string) string { return r.RouteVars[name].String() }

// NewCall returns a call with the route-independent fields set: the idempotency key, the digest and the tokens.
func (r *Request) NewCall(key string) ledger.ParsedCall {
	call := ledger.ParsedCall{Call: history.Call{Key: key}}
	call.AddTokens(r.URL.Path)
	call.AddTokens(key)
	query := r.URL.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		call.AddTokens(strings.Join(query[name], " "))
	}
	body := r.RawBody
	if r.Doc.IsZero() {
		call.AddTokens(string(body))
	} else {
		// Whitespace and field order must not affect the digest.
		body = r.Doc.MarshalCanonical()
		call.AddTokens(strings.Join(r.Doc.ListScalars(), " "))
	}
	sum := sha256.Sum256(append([]byte(r.URL.Path+"?"+query.Encode()+"\n"), body...))
	call.Digest = ledger.Digest(sum[:])
	call.PayloadDigest = call.Digest.String()
	return call
}

var outcomesByHeaderValue = map[string]ledger.Outcome{
	"decline":      ledger.Declined,
	"pending":      ledger.PendingThenSucceeded,
	"pending-fail": ledger.PendingThenFailed,

	"late-failure":     ledger.SucceededThenFailed,
	"dispute":          ledger.SucceededThenDisputed,
	"partial-approval": ledger.PartiallyApproved,
}

// GetForcedOutcome returns the outcome that OutcomeHeader requests. The default is ledger.Succeeded.
func (r *Request) GetForcedOutcome() ledger.Outcome {
	return outcomesByHeaderValue[r.Header.Get(OutcomeHeader)]
}

// GetForcedOptionalOutcome returns the outcome that OutcomeHeader requests if it is one of supportedOutcomes, and else ledger.Succeeded.
func (r *Request) GetForcedOptionalOutcome(supportedOutcomes history.CallFeature) ledger.Outcome {
	if outcome := r.GetForcedOutcome(); outcome.GetOptionalOutcome()&supportedOutcomes != 0 {
		return outcome
	}
	return ledger.Succeeded
}
