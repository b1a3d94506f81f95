package mocks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/redact"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// LedgerPath is the path at which the standalone server returns the ledger.
const LedgerPath = "/paytwice/ledger"

const webhookTimeout = 10 * time.Second

// GetPathPrefix returns a provider's base path on the standalone server: "" if it is the only provider, and "/NAME" otherwise.
func (s *Set) GetPathPrefix(providerName string) string {
	if len(s.servers) == 1 {
		return ""
	}
	return "/" + providerName
}

// NewMux returns one handler for all providers, their checkout pages and the ledger, for use without the harness.
func (s *Set) NewMux() http.Handler {
	mux := http.NewServeMux()
	for name, handler := range s.servers {
		mux.Handle(s.GetPathPrefix(name)+"/", http.StripPrefix(s.GetPathPrefix(name), handler))
	}
	mux.HandleFunc("GET "+LedgerPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(s.ListEffectsSince(0))
	})
	mux.HandleFunc("GET "+provider.CheckoutPath+"{id}", s.serveCheckoutPage)
	return mux
}

// serveCheckoutPage performs the action in the query, by default CustomerPays, and redirects as the provider's page would.
func (s *Set) serveCheckoutPage(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodHead {
		return // the pattern also matches HEAD, with which link checkers probe a URL
	}
	action := cmp.Or(CustomerAction(r.URL.Query().Get("action")), CustomerPays)
	result, err := s.ActAsCustomer(r.PathValue("id"), action)
	switch {
	case errors.Is(err, ErrCheckoutClosed):
		http.Error(w, err.Error(), http.StatusGone)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case result.ReturnURL == "" || strings.HasPrefix(result.ReturnURL, "?"):
		fmt.Fprintf(w, "The customer's action %q is done.\n", action)
	default:
		http.Redirect(w, r, result.ReturnURL, http.StatusSeeOther)
	}
}

// PrintChanges writes a line for each new entry and each state change, until ctx is done.
func (s *Set) PrintChanges(ctx context.Context, out io.Writer) {
	printedCount := 0
	var pendingIDs []string
	for isLastIteration := false; !isLastIteration; {
		isLastIteration = ctx.Err() != nil
		changeSignal := s.WatchChanges()
		pendingIDs = slices.DeleteFunc(pendingIDs, func(id string) bool {
			effect, _ := s.GetEffect(id)
			if effect.State != history.EffectPending {
				writeEffect(out, effect)
			}
			return effect.State != history.EffectPending
		})
		for _, effect := range s.ListEffectsSince(printedCount) {
			printedCount++
			if writeEffect(out, effect); effect.State == history.EffectPending {
				pendingIDs = append(pendingIDs, effect.ID)
			}
		}
		select {
		case <-changeSignal:
		case <-ctx.Done():
		}
	}
}

func writeEffect(out io.Writer, effect history.Effect) {
	line := fmt.Sprintf("%s  %s  %-7s  %-9s  amount=%d", effect.ID, effect.Provider, effect.Kind, effect.State, effect.GetApprovedAmount())
	for _, field := range [][2]string{{"currency", effect.Currency}, {"reference", effect.Reference}, {"parent", effect.Parent}, {"key", effect.Key}} {
		if field[1] != "" {
			// The value is quoted so that a caller's control characters don't reach the terminal.
			line += fmt.Sprintf(" %s=%.100q", field[0], redact.ReplaceByFormat(field[1]))
		}
	}
	fmt.Fprintln(out, line)
}

// NewWebhookSender returns a SendFunc that sends webhooks to address. If address has no path, the path of the provider's webhook is
// used.
func NewWebhookSender(address string, transport http.RoundTripper) (SendFunc, error) {
	baseURL, err := url.Parse(address)
	if err != nil || baseURL.Host == "" || (baseURL.Scheme != "http" && baseURL.Scheme != "https") {
		return nil, errors.New("expected a URL such as http://127.0.0.1:3000/webhooks")
	}
	client := &http.Client{
		Transport: transport, Timeout: webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return func(ctx context.Context, _ string, _ history.Effect, webhookRequest template.RenderedRequest) (int, error) {
		destination := address
		if strings.Trim(baseURL.Path, "/") == "" && baseURL.RawQuery == "" {
			destination = strings.TrimSuffix(address, "/") + webhookRequest.RequestURI
		}
		request, err := http.NewRequestWithContext(ctx, webhookRequest.Method, destination, bytes.NewReader(webhookRequest.Body))
		if err != nil {
			return 0, err
		}
		request.Header = webhookRequest.Header
		response, err := client.Do(request)
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			// The URL is omitted, since it may hold a token.
			return 0, urlErr.Err
		}
		return response.StatusCode, response.Body.Close()
	}, nil
}
