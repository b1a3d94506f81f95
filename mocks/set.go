// Package mocks simulates the payment providers and registry gateways of a target, and records their effects
// in a ledger. The ledger is the oracle, so a mock has only behaviours that a real provider could have.
package mocks

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/described"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

const (
	// OutcomeHeader on a request forces the outcome with that fault's name, such as "decline" or "pending-fail". It is ignored
	// where a real provider could not produce that outcome: a key that has moved money is replayed, never declined.
	OutcomeHeader = provider.OutcomeHeader
	// EffectHeader on a response is the id of the ledger entry that the call created. A replay omits it.
	EffectHeader = provider.EffectHeader
)

// maxUnknownRoutes bounds the list of unknown routes, since each path may contain a different id.
const maxUnknownRoutes = 32

// Config describes a Set.
type Config struct {
	Providers []mockspec.Provider
	// Vars holds the placeholder values of webhook secrets and requests.
	Vars template.Values
	// SendWebhook is nil to disable webhooks.
	SendWebhook SendFunc
	// HoldsLateOutcomes makes each late failure and dispute wait for ApplyLateOutcome. Otherwise a timer applies it.
	HoldsLateOutcomes bool
	// HasFakeClock means that a plan can outlast any key retention.
	HasFakeClock bool
}

// SendFunc delivers one webhook about an effect and returns the response status. It must return when ctx is done.
// The effect has no ID if the event has no ledger entry, as when a checkout expires before any attempt.
type SendFunc = webhook.SendFunc

// ParsedRequest is a request as its provider interprets it.
type ParsedRequest = provider.ParsedRequest

// Set holds the providers of one stack and their shared ledger. It is safe for concurrent use.
// A method that takes a provider's name requires a name from Config.Providers.
type Set struct {
	servers           map[string]*server
	ledger            *ledger.Ledger
	webhooks          *webhook.Dispatcher
	cancel            context.CancelFunc
	checkoutProviders []provider.CheckoutProvider
	hasFakeClock      bool
	// unknownRoutes is guarded by the ledger's lock.
	unknownRoutes []string
}

// New builds the mocks. It opens no listener.
func New(config Config) (*Set, error) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Set{servers: map[string]*server{}, ledger: ledger.New(ctx), cancel: cancel, hasFakeClock: config.HasFakeClock}
	s.ledger.HoldsLateOutcomes = config.HoldsLateOutcomes
	s.webhooks = webhook.NewDispatcher(ctx, s.ledger, config.SendWebhook)
	registryAccount := described.NewAccount()
	for _, spec := range config.Providers {
		if s.servers[spec.Name] != nil {
			return nil, fmt.Errorf("two providers are named %q", spec.Name)
		}
		account := registryAccount
		if !spec.IsRegistry {
			account = described.NewAccount()
		}
		var err error
		if s.servers[spec.Name], err = newServer(s, spec, account, config.Vars); err != nil {
			return nil, fmt.Errorf("provider %q: %w", spec.Name, err)
		}
		if checkoutProvider, ok := s.servers[spec.Name].provider.(provider.CheckoutProvider); ok {
			s.checkoutProviders = append(s.checkoutProviders, checkoutProvider)
		}
	}
	return s, nil
}

// Close stops webhook delivery, and pending effects no longer settle. The ledger can still be read.
func (s *Set) Close() {
	s.ledger.Lock()
	s.cancel()
	s.ledger.Unlock()
	s.webhooks.WaitForWorkers()
}

// GetHandler returns the HTTP handler of one provider.
func (s *Set) GetHandler(providerName string) http.Handler { return s.servers[providerName] }

// GetWebhookSecret returns the provider's signing secret: the target file's secret, or else a random secret.
func (s *Set) GetWebhookSecret(providerName string) string {
	return s.servers[providerName].webhookSecret
}

// ParseRequest parses a request without executing it. It returns false for an unknown route.
func (s *Set) ParseRequest(providerName string, r *http.Request, body []byte) (ParsedRequest, bool) {
	route, request := s.servers[providerName].matchRoute(r, body)
	if route == nil {
		return ParsedRequest{}, false
	}
	parsedRequest := route.Parse(request)
	parsedRequest.Name = route.String()
	parsedRequest.Call.Features |= s.getExpiryFeature(providerName, parsedRequest.Call)
	return parsedRequest, true
}

// BuildErrorResponse returns a 409 for a key in use, a 429 or a 5xx in the provider's error format. A 5xx does not indicate
// whether the call took effect.
func (s *Set) BuildErrorResponse(providerName string, status int) (http.Header, []byte) {
	response := s.servers[providerName].provider.FormatError(newStatusError(status))
	return response.Header, response.Body
}

// BuildSavedErrorResponse returns the 500 that the provider saves under a key, or its replay.
func (s *Set) BuildSavedErrorResponse(providerName string, isReplay bool) (http.Header, []byte) {
	apiErr := newStatusError(http.StatusInternalServerError)
	apiErr.IsSaved = true
	response := s.servers[providerName].provider.FormatError(apiErr)
	if isReplay {
		response.Header.Set("Idempotent-Replayed", "true")
	}
	return response.Header, response.Body
}

// CountEffects returns the number of entries in the ledger.
func (s *Set) CountEffects() int {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	return len(s.ledger.Entries)
}

// ListEffectsSince returns a snapshot of the entries at startIndex and later.
func (s *Set) ListEffectsSince(startIndex int) []history.Effect {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	entries := s.ledger.Entries[min(startIndex, len(s.ledger.Entries)):]
	effects := make([]history.Effect, len(entries))
	for i, entry := range entries {
		effects[i] = s.webhooks.BuildEffect(entry)
	}
	return effects
}

// GetEffect returns a snapshot of the entry with id, and reports whether the entry exists.
func (s *Set) GetEffect(id string) (history.Effect, bool) {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	entry := s.ledger.FindEntry(id)
	if entry == nil {
		return history.Effect{}, false
	}
	return s.webhooks.BuildEffect(entry), true
}

// ApplyLateOutcome applies the held late failure or dispute of the effect with id, and reports whether the effect had one.
func (s *Set) ApplyLateOutcome(id string) bool {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	entry := s.ledger.FindEntry(id)
	return entry != nil && s.ledger.ApplyLateOutcome(entry)
}

// WatchChanges returns a channel that is closed at the ledger's next change, including a change of PendingWebhookCount
// or of the open checkouts.
// Call it before reading the ledger, so that no change is missed.
func (s *Set) WatchChanges() <-chan struct{} {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	return s.ledger.WatchChanges()
}

// ReleaseWebhooks frees the acknowledged webhooks of effects that will never be redelivered.
func (s *Set) ReleaseWebhooks(effects []history.Effect) {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	for _, effect := range effects {
		s.webhooks.ReleaseOutbox(s.ledger.FindEntry(effect.ID))
	}
}

// RedeliverWebhooks sends an effect's webhooks again, newest first. It ignores the response statuses.
func (s *Set) RedeliverWebhooks(ctx context.Context, effectID string) error {
	s.ledger.Lock()
	entry := s.ledger.FindEntry(effectID)
	s.ledger.Unlock()
	if entry == nil {
		return fmt.Errorf("the ledger has no effect %q", effectID)
	}
	return s.webhooks.RedeliverEvents(ctx, entry)
}

// ListUnknownRoutes returns up to maxUnknownRoutes distinct requested routes that no provider serves, as "METHOD /path".
func (s *Set) ListUnknownRoutes() []string {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	return slices.Clone(s.unknownRoutes)
}

func (s *Set) recordUnknownRoute(route string) {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	if len(s.unknownRoutes) < maxUnknownRoutes && !slices.Contains(s.unknownRoutes, route) {
		s.unknownRoutes = append(s.unknownRoutes, route)
	}
}

// FormatStub returns the YAML that adds a stub for an unknown route to a provider.
func FormatStub(route string) string {
	return fmt.Sprintf("stubs:\n  - request: %q\n    reply: {status: 200, json: {id: \"${id}\"}}\n", route)
}
