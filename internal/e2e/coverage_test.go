package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
)

// wrappedService is a fakeService with another handler in front of it.
type wrappedService struct {
	http.HandlerFunc
	io.Closer
}

// getHookOptions returns options for a correct fakeService that calls hook before it handles each payment request.
func getHookOptions(hook func(s *fakeService, body []byte)) paytwice.Options {
	return paytwice.Options{Stacks: 8, Plans: new(0), Handler: func(env paytwice.Env) http.Handler {
		s := serviceConfig{}.newService(env)
		return wrappedService{Closer: s, HandlerFunc: func(w http.ResponseWriter, r *http.Request) {
			if body, err := io.ReadAll(r.Body); err == nil && r.Method == http.MethodPost {
				hook(s, body)
				r.Body = io.NopCloser(bytes.NewReader(body))
			}
			s.ServeHTTP(w, r)
		}}
	}}
}

func getRouteOptions(method, path, body string) paytwice.Options {
	return getHookOptions(func(s *fakeService, _ []byte) { s.callProvider(method, path, "", []byte(body)) })
}

// getReversingOptions returns options for a service that calls POST /reversals if a request arrives while a payment is pending,
// which only a plan causes.
func getReversingOptions() paytwice.Options {
	return getHookOptions(func(s *fakeService, _ []byte) {
		s.mu.Lock()
		hasPendingPayment := slices.ContainsFunc(s.payments, func(p *payment) bool { return p.Status == "pending" })
		s.mu.Unlock()
		if hasPendingPayment {
			s.callProvider(http.MethodPost, "/reversals", "", []byte(`{"reference": "none"}`))
		}
	})
}

// getPollingOptions returns options for a service that uses its store only in a poll.
func getPollingOptions() paytwice.Options {
	return paytwice.Options{Handler: func(env paytwice.Env) http.Handler {
		s := serviceConfig{}.newService(env)
		s.workers.Go(func() {
			for s.sleepUnlessClosed(20 * time.Millisecond) {
				_, _ = claimKey(env["QUEUE"], "jobs")
			}
		})
		return s
	}}
}

var acceptEntryPattern = regexp.MustCompile("`(\\{coverage-gap: .*)…}`")

func TestACoverageGapIsInconclusiveUntilThePrintedEntryAcceptsIt(t *testing.T) {
	t.Parallel()
	defaultOptions := serviceConfig{}.getHandlerOptions()
	killOptions := defaultOptions
	killOptions.Faults = []faults.Family{faults.OnClient, faults.OnProcess}
	for name, testCase := range map[string]struct {
		targetYAML, savedPlanYAML string
		options                   paytwice.Options
		expectedID                verdict.GapID
	}{
		"a store that is never reached": {
			targetYAML: "service: {env: {DATABASE_URL: '${postgres.url}'}}" + payYAML, options: defaultOptions,
			expectedID: verdict.GapID{Kind: target.GapStore, Name: "postgres"},
		},
		"a tcp link with only an idle poll": {
			targetYAML: fmt.Sprintf("service: {env: {QUEUE: '${link.db.host}:${link.db.port}'}}\nlinks: {db: {tcp: %q}}", serveStore(t)) + payYAML, options: getPollingOptions(),
			expectedID: verdict.GapID{Kind: target.GapStore, Name: "db"},
		},
		"a provider that is never called": {
			targetYAML: "service: {env: {PROVIDER_URL: '${provider.a.url}'}}" + payYAML + `
providers:
  a: &bank {deduplicates: Idempotency-Key, effects: {charge: POST /charges}}
  b: *bank`,
			options: defaultOptions, expectedID: verdict.GapID{Kind: target.GapProvider, Name: "b"},
		},
		"a webhook that is never sent": {
			targetYAML: payYAML + ledgerYAML + "\n  webhook: POST /events", options: defaultOptions, expectedID: verdict.GapID{Kind: target.GapWebhook},
		},
		"a fault family that the target lacks": {targetYAML: payYAML, options: killOptions, expectedID: verdict.GapID{Kind: target.GapProcess}},
		"a stub that moves money": {
			targetYAML: payYAML + ledgerYAML + "\n  stubs: [{request: POST /send}]", options: getRouteOptions(http.MethodPost, "/send", `{"amount": 5}`),
			expectedID: verdict.GapID{Kind: target.GapStub, Name: "POST /send"},
		},
		"an unknown route after the fault-free runs": {
			targetYAML: payYAML + ledgerYAML, expectedID: verdict.GapID{Kind: target.GapUnknownRoute},
			options: getReversingOptions(),
		},
		"a withdrawal": {
			targetYAML: payYAML + "\n  withdraw: {request: POST /payments, json: {amount: '${amount}', reference: '${ref}'}}", options: defaultOptions,
			expectedID: verdict.GapID{Kind: target.GapOperation, Name: "withdraw"},
		},
		"a saved plan whose fault doesn't fire": {
			targetYAML: "service: {settle: 300ms, env: {PROVIDER_URL: '${provider.url}'}}" + providerYAML + payYAML, options: defaultOptions,
			savedPlanYAML: "{fault: drop, link: provider, message: POST /v2/charges}", expectedID: verdict.GapID{Kind: target.GapSavedPlan, Name: "failures/old.yaml"},
		},
		"a saved plan whose fault the target doesn't allow": {
			targetYAML: payYAML, options: defaultOptions,
			savedPlanYAML: "{fault: kill, link: client}", expectedID: verdict.GapID{Kind: target.GapSavedPlan, Name: "failures/old.yaml"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			checkTarget := func(targetYAML string) *paytwice.Report {
				path := writeTargetFile(t, targetYAML)
				if testCase.savedPlanYAML != "" {
					writeFile(t, filepath.Join(filepath.Dir(path), "failures", "old.yaml"), "format: 1\nsteps: [{send: pay, order: A, key: k1, faults: "+testCase.savedPlanYAML+"}]")
				}
				r, err := paytwice.Run(t.Context(), path, applyQuickDefaults(testCase.options))
				require.NoError(t, err)
				require.Len(t, r.Gaps, 1, formatReport(r))
				require.Equal(t, testCase.expectedID, r.Gaps[0].GapID)
				return r
			}
			r := checkTarget(testCase.targetYAML)
			require.Equal(t, paytwice.VerdictInconclusive, r.Verdict, formatReport(r))

			acceptEntry := acceptEntryPattern.FindStringSubmatch(formatReport(r))[1] + "It is known.}"
			r = checkTarget(testCase.targetYAML + "\naccept: [" + acceptEntry + "]")
			requirePass(t, r)
			assert.Contains(t, formatReport(r), "It is known.")
		})
	}
}

func TestASweepWithoutAFaultPointIsInconclusive(t *testing.T) {
	t.Parallel()
	options := serviceConfig{}.getHandlerOptions()
	options.Faults = []faults.Family{faults.OnStore}
	r := runCheck(t, payYAML+"\naccept: [{coverage-gap: store, reason: It is known.}]", options)
	assert.Equal(t, paytwice.VerdictInconclusive, r.Verdict)
	assert.Contains(t, formatReport(r), "the sweep has no fault point")
}

func TestAPassNamesACallThatMovesMoneyAndHasNoFaultPoint(t *testing.T) {
	t.Parallel()
	const route = "POST /reversals"
	r := runCheck(t, payYAML+providerEnvYAML+"\nprovider: {deduplicates: Idempotency-Key, effects: {charge: POST /charges, reverse: "+route+"}}", getReversingOptions())
	requirePass(t, r)
	assert.Contains(t, formatReport(r), "No fault point at "+route)
}

func TestAPassEndsWithWhatItDoesNotCover(t *testing.T) {
	t.Parallel()
	options := getRouteOptions(http.MethodPost, "/customers", `{"email": "a@example.com"}`)
	options.Out, options.Faults = t.TempDir(), []faults.Family{faults.OnClient}
	r := runCheck(t, payYAML+ledgerYAML+"\n  stubs: [{request: POST /customers}]", options)
	requirePass(t, r)
	_, lastLines, _ := strings.Cut(formatReport(r), outputdir.PageFile)
	for _, text := range []string{lastLines, readFile(t, filepath.Join(options.Out, outputdir.PageFile)), readFile(t, filepath.Join(options.Out, outputdir.SummaryFile))} {
		for _, limitation := range []string{"No provider faults", "No kills", "A repeated POST /customers", "The profile quick"} {
			assert.Contains(t, text, limitation)
		}
	}
}

func TestAMessageThatOnlySomeRunsHaveIsSweptOrNamed(t *testing.T) {
	t.Parallel()
	const route = "POST /audit"
	for name, testCase := range map[string]struct {
		// isSent reports whether the service sends the message for the order with this sequence number.
		isSent          func(orderNumber int) bool
		expectedIsSwept bool
	}{
		"missing in one fault-free run": {func(orderNumber int) bool { return orderNumber != 2 }, true},
		"in every second run":           {func(orderNumber int) bool { return orderNumber%2 == 0 }, true},
		"in one fault-free run":         {func(orderNumber int) bool { return orderNumber == 2 }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The orders are counted from the start of the flows' fault-free runs.
			var mu sync.Mutex
			var requestBodies []string
			progress := &signalingWriter{text: "Listing the service's messages"}
			options := getHookOptions(func(s *fakeService, body []byte) {
				mu.Lock()
				isNewOrder := progress.hasText.Load() && !slices.Contains(requestBodies, string(body))
				if isNewOrder {
					requestBodies = append(requestBodies, string(body))
				}
				isSent := isNewOrder && testCase.isSent(len(requestBodies))
				mu.Unlock()
				if isSent {
					s.callProvider(http.MethodPost, "/audit", "", nil)
				}
			})
			options.Stacks, options.Progress, options.Faults = 1, progress, []faults.Family{faults.OnProvider}
			r := runCheck(t, "service: {settle: 300ms, env: {PROVIDER_URL: '${provider.url}'}}"+payYAML+providerYAML+"\n  stubs: [{request: "+route+"}]", options)
			requirePass(t, r)
			isSwept := slices.ContainsFunc(r.Sweep.Map, func(p verdict.PointResult) bool { return p.Message == route && p.State == verdict.PointFired })
			assert.Equal(t, testCase.expectedIsSwept, isSwept)
			assert.Equal(t, !testCase.expectedIsSwept, strings.Contains(formatReport(r), "occurs in only some runs: "+route), formatReport(r))
		})
	}
}

// signalingWriter records whether text has been written to it.
type signalingWriter struct {
	text    string
	hasText atomic.Bool
}

func (w *signalingWriter) Write(data []byte) (int, error) {
	if strings.Contains(string(data), w.text) {
		w.hasText.Store(true)
	}
	return len(data), nil
}

func TestStacksThatShareStateAreReducedToOne(t *testing.T) {
	t.Parallel()
	sharedService := serviceConfig{}.startService(t)
	// The oldest running service makes the provider calls of all stacks, as its worker would with a shared queue.
	var oldestService *fakeService
	newQueueService := func(env paytwice.Env) http.Handler {
		if oldestService == nil || oldestService.ctx.Err() != nil {
			oldestService = serviceConfig{}.newService(env)
			return oldestService
		}
		return serviceConfig{}.newService(oldestService.env)
	}
	const providerTargetYAML = "service: {settle: 300ms, env: {PROVIDER_URL: '${provider.url}'}}" + providerYAML
	for name, testCase := range map[string]struct {
		targetYAML       string
		newHandler       func(paytwice.Env) http.Handler
		expectedIsShared bool
	}{
		"shared records": {lookupYAML, func(paytwice.Env) http.Handler { return sharedService.ServeMux }, true},
		"shared queue":   {providerTargetYAML, newQueueService, true},
		"isolated":       {providerTargetYAML + lookupYAML, serviceConfig{}.getHandlerOptions().Handler, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := runCheck(t, testCase.targetYAML+payYAML, paytwice.Options{Stacks: 4, Handler: testCase.newHandler})
			requirePass(t, r)
			assert.Equal(t, testCase.expectedIsShared, r.Scope.Stacks == 1)
			assert.Equal(t, testCase.expectedIsShared, strings.Contains(formatReport(r), "The stacks share state"))
		})
	}
}
