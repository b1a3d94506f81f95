package target

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/idempotency"
	"github.com/paytwice/paytwice/internal/matcher"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/yamlfile"
)

const defaultPendingDuration = 20 * time.Millisecond

// loadProviders sets the target's Providers. The default name is "provider" for a provider and "registry" for a gateway.
func (l *loader) loadProviders(file *fileSpec) {
	if file.Provider != nil {
		if len(file.Providers) > 0 {
			l.recordFieldError(file.findKeyPosition("providers"), "expected either `provider` or `providers`, not both")
		}
		file.Providers = []entry[providerSpec]{{Value: *file.Provider}}
	}
	for i, providerEntry := range slices.Concat(file.Providers, file.Registry) {
		provider := l.loadProvider(providerEntry.Value)
		provider.Name, provider.IsRegistry = "provider", i >= len(file.Providers)
		if providerEntry.Name.isSet() {
			provider.Name = l.loadName(providerEntry.Name)
		} else if provider.IsRegistry {
			provider.Name = "registry"
		}
		if slices.ContainsFunc(l.target.Providers, func(otherProvider mockspec.Provider) bool { return otherProvider.Name == provider.Name }) {
			l.recordFieldError(providerEntry.Value, "duplicate name %q among the providers and registry gateways", provider.Name)
		}
		if provider.IsRegistry && provider.Preset != "" {
			l.recordFieldError(providerEntry.Value.Preset, "a registry gateway does not support presets; define its `effects`")
		}
		l.target.Providers = append(l.target.Providers, provider)
	}
}

func (l *loader) loadProvider(spec providerSpec) mockspec.Provider {
	provider := mockspec.Provider{
		Preset:           spec.Preset.getChoice(),
		Port:             l.loadFixedPort(spec.Port),
		DeduplicationKey: idempotency.KeyScheme{IsDisabled: true},
		EnforcesRules:    l.loadBool(spec.EnforcesRules, true),
		Rate:             l.loadRate(spec.Rate),
		Amount:           money.AmountFormat{DecimalDigits: l.target.Amount.DecimalDigits, IsQuoted: l.target.Amount.IsQuoted},
	}
	if provider.Preset != "" {
		provider.DeduplicationKey, provider.Amount = idempotency.KeyScheme{Header: idempotency.DefaultHeader}, money.AmountFormat{}
		if spec.Effects != nil || spec.StatusQuery != nil || spec.Statement != nil || spec.Amount != nil {
			l.recordFieldError(spec.Preset, "preset %q defines its routes and amounts, and does not support `effects`, `ask`, `statement` or `amount`", provider.Preset)
		}
	} else if len(spec.Effects) == 0 {
		l.recordFieldError(spec, "expected `effects` (the routes that move money) or `preset: stripe`")
	}
	provider.InterceptedHosts = l.loadInterceptedHosts(spec.IsIntercepted, provider.Preset)
	provider.DeduplicationKey = l.loadKey(spec.DeduplicationKey, provider.DeduplicationKey)
	l.loadProviderGuarantees(spec, &provider)
	if spec.Amount != nil {
		provider.Amount = l.loadUnits(*spec.Amount)
	}

	routes := &mockRoutes{loader: l}
	for _, effectEntry := range spec.Effects {
		provider.Effects = append(provider.Effects, l.loadEffect(effectEntry, routes))
	}
	entryFields := listEntryFields(provider.Effects)
	if statusQuery := spec.StatusQuery; statusQuery != nil {
		route, routeScope := routes.addRoute(statusQuery.Request)
		if !route.Path.HasPlaceholder("reference") && !route.Path.HasPlaceholder("id") {
			l.recordFieldError(statusQuery.Request, "expected ${reference} or ${id} in the path or query")
		}
		provider.StatusQuery = &mockspec.StatusQuery{
			Route: route, Response: l.loadSuccessResponse(statusQuery.Response, routeScope, combineOptionalOutcomes(provider.Effects), statusQuery.sourcePosition),
			NotFoundResponse: l.loadResponse(statusQuery.NotFoundResponse, routeScope, http.StatusNotFound, emptyObjectBody),
		}
	}
	if statement := spec.Statement; statement != nil {
		route, _ := routes.addRoute(statement.Request)
		provider.Statement = &mockspec.Statement{Route: route, Item: cmp.Or(l.loadBody(messageSpec{JSON: statement.Item}, responsePlaceholderScope), buildObjectBody(entryFields...))}
	}
	for _, stub := range spec.Stubs {
		route, routeScope := routes.addRoute(stub.Request)
		provider.Stubs = append(provider.Stubs, mockspec.Stub{Route: route, Response: l.loadResponse(stub.Response, routeScope, http.StatusOK, emptyObjectBody)})
	}
	provider.Webhook = l.loadWebhook(spec.Webhook, provider.Preset, entryFields)
	if provider.IsSharedAccount = l.loadBool(spec.IsSharedAccount, false); provider.IsSharedAccount && provider.Webhook == nil {
		l.recordFieldError(spec.IsSharedAccount, "`shared-account` needs a `webhook`, at which the other site's events arrive")
	}
	return provider
}

// loadProviderGuarantees loads the keys that select the faults of a described provider. It requires provider.DeduplicationKey.
func (l *loader) loadProviderGuarantees(spec providerSpec, provider *mockspec.Provider) {
	provider.BlocksDuplicates, provider.SavesErrors = l.loadBool(spec.BlocksDuplicates, false), l.loadBool(spec.SavesErrors, false)
	provider.KeyRetention, provider.HoldLifetime = l.loadDuration(spec.KeyRetention, 0), l.loadDuration(spec.HoldLifetime, 0)
	provider.HasConsistentQueries = l.loadBool(spec.HasConsistentQueries, false)
	for _, field := range []boolField{spec.BlocksDuplicates, spec.SavesErrors, spec.HasConsistentQueries} {
		if field.isSet() && provider.Preset != "" {
			l.recordFieldError(field, "preset %q follows its vendor's documentation, and does not support this key", provider.Preset)
		}
	}
	if provider.SavesErrors && provider.DeduplicationKey.IsDisabled {
		l.recordFieldError(spec.SavesErrors, "an error is saved under the call's key; add `deduplicates`")
	}
}

// mockRoutes loads the routes of one provider, and rejects a duplicate route, which would be unreachable.
type mockRoutes struct {
	*loader
	lineBySignature map[string]int
}

var (
	bracedNamePattern  = regexp.MustCompile(`(^|[^$])\{([\w-]+)\}`)
	placeholderPattern = regexp.MustCompile(`\$\{[^}]*\}`)
)

// addRoute returns the route in field and the scope of its responses. It accepts {name}, the syntax of reports, for ${name}.
func (m *mockRoutes) addRoute(field textField) (template.Route, scope) {
	line := *field.node
	line.Value = bracedNamePattern.ReplaceAllString(line.Value, "$1$${$2}")
	route := m.loadRoute(textField{sourcePosition{&line, field.path}}, scope{capturesValues: true})
	signature := route.Method + strings.TrimSuffix(placeholderPattern.ReplaceAllString(route.Path.String(), "*"), "/")
	if firstLine, isDuplicate := m.lineBySignature[signature]; isDuplicate {
		m.recordFieldError(field, "line %d already defines the route %s", firstLine, route)
	}
	if m.lineBySignature == nil {
		m.lineBySignature = map[string]int{}
	}
	m.lineBySignature[signature] = line.Line
	return route, responsePlaceholderScope.withNames(route.Path.ListPlaceholders()...)
}

func (l *loader) loadEffect(effectEntry entry[effectSpec], routes *mockRoutes) mockspec.Effect {
	spec := effectEntry.Value
	route, responseScope := routes.addRoute(spec.Request)
	effect := mockspec.Effect{Kind: cmp.Or(spec.Kind.getChoice(), effectEntry.Name.getChoice()), Route: route, Parent: l.loadPath(spec.Parent, "")}
	if !slices.Contains(choicesByTag["effects"], effect.Kind) {
		l.recordFieldError(effectEntry.Name, "unknown effect %.70q; %s (or keep the name and add `as`)", effect.Kind, yamlfile.SuggestName(effect.Kind, choicesByTag["effects"], "%q"))
	}
	loadCallField := func(field pathField, name string) template.Path {
		isCancellation := effect.Kind == "void" || effect.Kind == "reverse"
		if route.Path.HasPlaceholder(name) || isCancellation && name == "amount" {
			return l.loadPath(field, "")
		}
		return l.loadPath(field, "$."+name)
	}
	effect.Amount, effect.Currency = loadCallField(spec.Amount, "amount"), loadCallField(spec.Currency, "currency")
	effect.Reference = loadCallField(spec.Reference, "reference")
	effect.RecipientPaths = l.loadRecipientPaths(spec.Recipient, effect)
	effect.OptionalOutcomes = l.loadOptionalOutcomes(spec.Outcomes, effect.Kind)
	effect.Response = l.loadSuccessResponse(spec.Response, responseScope, effect.OptionalOutcomes, spec.sourcePosition)
	if spec.Decline != nil {
		effect.Decline = l.loadOutcome(*spec.Decline, responseScope, http.StatusPaymentRequired)
	}
	if pendingOutcome := spec.Pending; pendingOutcome != nil {
		effect.Pending = l.loadOutcome(pendingOutcome.declineSpec, responseScope, http.StatusAccepted)
		effect.Pending.PendingDuration = l.loadDuration(pendingOutcome.Duration, defaultPendingDuration)
		effect.Pending.FailureCondition = l.loadCallMatchers(pendingOutcome.FailureCondition)
	}
	return effect
}

// recipientFieldNames are the usual names of a destination account, the most specific first.
var recipientFieldNames = []string{"recipient", "destination", "beneficiary", "payee", "receiver", "seller", "to", "iban", "account"}

func (l *loader) loadRecipientPaths(field pathField, effect mockspec.Effect) (paths []template.Path) {
	paysRecipient := history.EffectKind(effect.Kind).PaysRecipient()
	if field.isSet() {
		if !paysRecipient {
			l.recordFieldError(field, "`recipient` does not apply to a %s; supported effects: transfer, payout", effect.Kind)
		}
		return []template.Path{l.loadPath(field, "")}
	}
	if !paysRecipient || effect.Route.Path.HasPlaceholder("recipient") {
		return nil
	}
	for _, name := range recipientFieldNames {
		for _, suffix := range []string{"", "_id", "Id", "_account", "Account", ".id", ".iban", ".account"} {
			paths = append(paths, l.loadPath(field, "$."+name+suffix))
		}
	}
	return paths
}

func (l *loader) loadOutcome(spec declineSpec, responseScope scope, status int) *mockspec.Outcome {
	return &mockspec.Outcome{Condition: l.loadCallMatchers(spec.Condition), Response: l.loadResponse(&spec.replySpec, responseScope, status, idAndStatusBody)}
}

func (l *loader) loadCallMatchers(specs []matcherSpec) matcher.List {
	for _, spec := range specs {
		if len(spec.Status) > 0 {
			l.recordFieldError(spec, "`status` does not apply to a request; use `fields`, `headers` or `contains`")
		}
	}
	return l.loadMatchers(specs, nil)
}

var (
	emptyObjectBody = buildObjectBody()
	idAndStatusBody = buildObjectBody("id", "status")
)

// listEntryFields returns the fields of the default statement item and webhook body of a provider with the given effects.
func listEntryFields(effects []mockspec.Effect) []string {
	hasRecipient := slices.ContainsFunc(effects, func(effect mockspec.Effect) bool { return history.EffectKind(effect.Kind).PaysRecipient() })
	return slices.DeleteFunc(slices.Clone(responsePlaceholderScope.names), func(name string) bool { return name == "recipient" && !hasRecipient })
}

// buildObjectBody returns a JSON body in which each field's value is the placeholder of the same name.
func buildObjectBody(names ...string) template.Body {
	root := &template.Element{Kind: template.ObjectElement}
	for _, name := range names {
		root.Children = append(root.Children, &template.Element{Name: name, Text: template.JoinParts([]template.Part{{Name: name}})})
	}
	return template.Body{Root: root}
}

func (l *loader) loadResponse(spec *replySpec, responseScope scope, status int, body template.Body) mockspec.MockResponse {
	if spec == nil {
		spec = &replySpec{}
	}
	response := mockspec.MockResponse{Status: l.loadInteger(spec.Status, status, 200, 599), Headers: l.loadHeaderLists(spec.Headers, responseScope)}
	if response.Status == http.StatusNoContent {
		body = template.Body{}
	}
	response.Body = cmp.Or(l.loadBody(spec.messageSpec, responseScope), body)
	return response
}

func (l *loader) loadWebhook(spec *webhookSpec, preset string, entryFields []string) *mockspec.Webhook {
	if spec == nil {
		return nil
	}
	webhook := &mockspec.Webhook{
		Request: l.loadRequest(spec.requestSpec, webhookScope),
		Secret:  l.loadText(spec.Secret, callerScope),
		Signing: cmp.Or(spec.Signing.getChoice(), preset, "standard"),
		Header:  l.loadHeaderName(spec.Header),
	}
	switch {
	case preset == "":
		webhook.Request.Body = cmp.Or(webhook.Request.Body, buildObjectBody(append([]string{"event"}, entryFields...)...))
	case !webhook.Request.Body.IsZero():
		l.recordFieldError(spec, "preset %q generates the event body; remove `json`, `form` or `body`", preset)
	}
	if webhook.Signing == "standard" && spec.Header.isSet() {
		l.recordFieldError(spec.Header, "Standard Webhooks has fixed header names; to send the signature in this header, add `signing: hmac`")
	}
	return webhook
}
