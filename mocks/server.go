package mocks

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"strings"

	"golang.org/x/time/rate"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/described"
	"github.com/paytwice/paytwice/mocks/internal/provider"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

const maxBodyBytes = 1 << 20

// server is the HTTP handler of one provider. It implements the behaviour that all vendors share.
type server struct {
	set           *Set
	provider      provider.Provider
	routes        []provider.Route
	limiter       *rate.Limiter
	webhookSecret string
	// signerByOrigin is nil if the provider has no webhook.
	signerByOrigin map[history.EventOrigin]webhook.Signer
}

// generateSecret returns a random signing secret. By default it is valid base64, as Standard Webhooks requires.
func (s *server) generateSecret() string {
	if generator, ok := s.provider.(provider.SecretGenerator); ok {
		return generator.GenerateSecret()
	}
	return "whsec_" + (rand.Text() + rand.Text())[:32]
}

func newServer(set *Set, spec mockspec.Provider, account *described.Account, vars template.Values) (*server, error) {
	env := provider.Env{
		Spec: spec, Ledger: set.ledger,
		Webhooks: &webhook.Endpoint{Dispatcher: set.webhooks, ProviderName: spec.Name, Spec: spec.Webhook, Vars: vars},
	}
	s := &server{set: set, provider: described.New(env, account)}
	s.routes = s.provider.ListRoutes()
	if spec.Preset != "" {
		if !IsPreset(spec.Preset) {
			return nil, fmt.Errorf("unknown preset %q", spec.Preset)
		}
		// The described routes of a preset are its stubs.
		s.provider = presets[spec.Preset].New(env)
		s.routes = append(s.provider.ListRoutes(), s.routes...)
	}
	s.webhookSecret = s.generateSecret()
	if spec.Rate > 0 {
		s.limiter = rate.NewLimiter(rate.Limit(spec.Rate), int(math.Ceil(spec.Rate)))
	}
	if spec.Webhook != nil {
		if err := s.configureWebhooks(env); err != nil {
			return nil, fmt.Errorf("webhook: %w", err)
		}
	}
	return s, nil
}

func (s *server) configureWebhooks(env provider.Env) (err error) {
	if secret := env.Spec.Webhook.Secret; !secret.IsZero() {
		if s.webhookSecret, err = secret.RenderString(env.Webhooks.Vars); err != nil {
			return err
		}
	}
	if env.Webhooks.Sign, err = s.provider.NewSigner(s.webhookSecret); err != nil {
		return err
	}
	if err = s.configureExtraEvents(env.Webhooks.Sign); err != nil {
		return err
	}
	// Validate the request template now, because an error during delivery cannot be reported.
	_, err = env.Webhooks.NewEvent(env.BuildDefaultVars(nil))
	return err
}

// matchRoute returns the first route that matches r, with r decoded for it. Both are nil if no route matches.
func (s *server) matchRoute(r *http.Request, body []byte) (*provider.Route, *provider.Request) {
	for i := range s.routes {
		if vars, ok := s.routes[i].MatchRequest(r.Method, r.URL.RequestURI()); ok {
			doc := template.ParseDocument(r.Header.Get("Content-Type"), body)
			return &s.routes[i], &provider.Request{Request: r, RawBody: body, Doc: doc, RouteVars: vars}
		}
	}
	return nil, nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, apiErr := s.handleRequest(w, r)
	if apiErr != nil {
		response = s.provider.FormatError(apiErr)
	}
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.Status)
	_, _ = w.Write(response.Body)
}

func (s *server) handleRequest(w http.ResponseWriter, r *http.Request) (provider.Response, *provider.Error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return provider.Response{}, provider.NewError(http.StatusRequestEntityTooLarge, "body_too_large", "The body exceeds %d bytes.", maxBodyBytes)
	}
	if err != nil {
		// A truncated form would still parse, with a smaller amount.
		return provider.Response{}, provider.NewError(http.StatusBadRequest, "incomplete_body", "The body is truncated.")
	}
	if s.limiter != nil && !s.limiter.Allow() {
		return provider.Response{}, newStatusError(http.StatusTooManyRequests)
	}
	if route, request := s.matchRoute(r, body); route != nil {
		return route.Serve(request)
	}
	name := r.Method + " " + r.URL.EscapedPath()
	s.set.recordUnknownRoute(name)
	return provider.Response{}, provider.NewError(http.StatusNotFound, "unknown_route", "This mock has no route %s.", name)
}

// newStatusError sets no Retry-After: its minimum is one second, so only the fault retry-after adds it.
func newStatusError(status int) *provider.Error {
	if status == http.StatusConflict || status == http.StatusUnprocessableEntity {
		return provider.NewError(status, "idempotency_key_in_use", "Another request with this idempotency key is in progress. Try again later.")
	}
	text := http.StatusText(status)
	return provider.NewError(status, strings.ToLower(strings.ReplaceAll(text, " ", "_")), "%s.", text)
}
