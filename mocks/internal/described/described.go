// Package described implements the mock provider whose routes the target file describes.
package described

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// maxAmount prevents any sum over a ledger from overflowing.
const maxAmount = 1e12

type mock struct {
	provider.Env
	account *Account
}

// New returns the provider that env.Spec describes, with its state in account.
func New(env provider.Env, account *Account) provider.Provider {
	m := &mock{env, account}
	account.providers[env.Spec.Name] = m
	return m
}

func (m *mock) ListRoutes() (routes []provider.Route) {
	for _, effect := range m.Spec.Effects {
		statusFeatures := m.getStatusFeatures(&effect)
		routes = append(routes, provider.Route{
			Route: effect.Route,
			Parse: func(r *provider.Request) provider.ParsedRequest {
				call, _ := m.parseEffectCall(&effect, r)
				call.Features = statusFeatures | m.getKeyFeatures(call.Key) | effect.OptionalOutcomes
				return provider.ParsedRequest{Call: m.resolveParentID(call.Call), CanDecline: effect.Decline != nil, CanPend: effect.Pending != nil}
			},
			Serve: func(r *provider.Request) (provider.Response, *provider.Error) { return m.serveEffect(&effect, r) },
		})
	}
	// The status query route precedes the statement, from which it may differ only by a required query parameter.
	if m.Spec.StatusQuery != nil {
		route := m.Spec.StatusQuery.Route
		routes = append(routes, provider.Route{Route: route, Parse: m.newQueryParser(!route.Path.HasPlaceholder("id")), Serve: m.serveStatusQuery})
	}
	if m.Spec.Statement != nil {
		routes = append(routes, provider.Route{Route: m.Spec.Statement.Route, Parse: m.newQueryParser(true), Serve: m.serveStatement})
	}
	for _, stub := range m.Spec.Stubs {
		serveStub := func(r *provider.Request) (provider.Response, *provider.Error) {
			return renderResponse(stub.Response, m.BuildDefaultVars(r.RouteVars))
		}
		routes = append(routes, provider.Route{Route: stub.Route, Parse: m.parseQuery, Serve: serveStub})
	}
	return routes
}

func (m *mock) FormatError(apiErr *provider.Error) provider.Response {
	return provider.NewJSONResponse(apiErr.Status, struct {
		Error *provider.Error `json:"error"`
	}{apiErr})
}

func (m *mock) NewSigner(secret string) (webhook.Signer, error) {
	return webhook.NewSigner(m.Spec.Webhook.Signing, m.Spec.Webhook.Header, secret)
}

// parseQuery parses a request to a route that moves no money.
func (m *mock) parseQuery(r *provider.Request) provider.ParsedRequest {
	call := r.NewCall("").Call
	call.Reference, call.Parent = r.GetRouteVar("reference"), cmp.Or(r.GetRouteVar("id"), r.GetRouteVar("parent"))
	return provider.ParsedRequest{Call: m.resolveParentID(call)}
}

// resolveParentID sets call.Parent to the ledger's id of the entry that call refers to, if that entry exists.
func (m *mock) resolveParentID(call history.Call) history.Call {
	m.Ledger.Lock()
	defer m.Ledger.Unlock()
	if parent := m.findParentByID(call); parent != nil {
		call.Parent = m.Ledger.FormatID(parent)
	}
	return call
}

// parseEffectCall returns the fields that it could parse, and an error if the amount is missing or invalid.
func (m *mock) parseEffectCall(effect *mockspec.Effect, r *provider.Request) (ledger.ParsedCall, *provider.Error) {
	getField := func(name string, path template.Path) string {
		if text, ok := path.SelectString(r.Doc); ok {
			return text
		}
		return r.GetRouteVar(name)
	}
	call := r.NewCall(m.Spec.DeduplicationKey.ReadKey(r.Header, r.Doc))
	call.Kind = history.EffectKind(effect.Kind)
	call.Currency = strings.ToUpper(getField("currency", effect.Currency))
	call.Reference = getField("reference", effect.Reference)
	call.Parent = getField("parent", effect.Parent)
	call.Recipient = r.GetRouteVar("recipient")
	for _, path := range effect.RecipientPaths {
		if recipient, _ := path.SelectString(r.Doc); recipient != "" {
			call.Recipient = recipient
			break
		}
	}

	text := getField("amount", effect.Amount)
	if text == "" {
		// An object at the amount's path must not be treated as an absent amount, which means the remaining amount.
		isNonScalar := slices.ContainsFunc(effect.Amount.SelectDocuments(r.Doc), func(match template.Document) bool { return !match.IsZero() })
		if isNonScalar || !effect.Amount.IsZero() && (call.Kind == history.Charge || call.Kind == history.Hold || call.Kind.PaysRecipient()) {
			return call, newAmountError("There is no amount at %s. Set the effect's `amount` in the target file.", effect.Amount)
		}
		return call, nil
	}
	amount, err := m.Spec.Amount.ParseAmount(text)
	if err != nil {
		return call, newAmountError("The amount can't be parsed: %v.", err)
	}
	if amount < 0 || amount > maxAmount {
		return call, newAmountError("The amount %s is out of range.", text)
	}
	call.Amount, call.HasAmount = amount, true
	return call, nil
}

func newAmountError(format string, args ...any) *provider.Error {
	return provider.NewError(http.StatusBadRequest, "invalid_amount", format, args...)
}

func (m *mock) serveEffect(effect *mockspec.Effect, r *provider.Request) (provider.Response, *provider.Error) {
	call, apiErr := m.parseEffectCall(effect, r)
	if apiErr != nil {
		return provider.Response{}, apiErr
	}
	outcome := selectOutcome(effect, r)

	m.Ledger.Lock()
	result := m.executeCallOnce(call, outcome)
	if result.err != nil {
		m.Ledger.Unlock()
		return provider.Response{}, result.err
	}
	entry := result.entry
	if result.isNew && entry.IsPending() {
		m.scheduleSettlement(entry, effect.Pending.PendingDuration)
	}
	if result.isNew {
		m.Ledger.ScheduleLateOutcome(entry, m.GetReportChannel(), func() { m.emitEvent(entry) })
	}
	vars := m.buildEntryVars(entry, entry.Outcome.GetInitialState(), r.RouteVars)
	m.Ledger.Unlock()

	response, apiErr := renderResponse(selectResponse(effect, entry.Outcome), vars)
	if result.isNew && r.ForcesUnknownStatus() && entry.Outcome != ledger.Succeeded {
		response, apiErr = renderUnknownStatus(effect, vars)
	}
	if apiErr != nil {
		// The harness needs EffectHeader on this response too.
		response = m.FormatError(apiErr)
	}
	if result.isNew {
		response.Header.Set(provider.EffectHeader, vars["id"].String())
	}
	return response, nil
}

// selectOutcome combines the effect's `when` conditions with OutcomeHeader, which cannot make a failing card succeed.
func selectOutcome(effect *mockspec.Effect, r *provider.Request) ledger.Outcome {
	isMatch := func(matchers matcher.List) bool { return matchers.MatchesMessage(0, r.Header, r.RawBody, r.Doc) }
	forcedOutcome := r.GetForcedOutcome()
	if r.ForcesUnknownStatus() {
		// Only an effect that can be pending has webhooks.
		if forcedOutcome = ledger.Declined; effect.Pending != nil {
			forcedOutcome = ledger.PendingThenFailed
		}
	}
	switch {
	case effect.Decline != nil && (forcedOutcome == ledger.Declined || isMatch(effect.Decline.Condition)):
		return ledger.Declined
	case effect.Pending == nil || (!forcedOutcome.IsPending() && !isMatch(effect.Pending.Condition)):
		return r.GetForcedOptionalOutcome(effect.OptionalOutcomes)
	case forcedOutcome == ledger.PendingThenFailed || isMatch(effect.Pending.FailureCondition):
		return ledger.PendingThenFailed
	}
	return ledger.PendingThenSucceeded
}

func selectResponse(effect *mockspec.Effect, outcome ledger.Outcome) mockspec.MockResponse {
	switch {
	case outcome == ledger.Declined && effect.Decline != nil:
		return effect.Decline.Response
	case outcome.IsPending() && effect.Pending != nil:
		return effect.Pending.Response
	}
	return effect.Response
}
