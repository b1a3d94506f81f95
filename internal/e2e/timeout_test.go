package e2e

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/mocks/flawed"
	"github.com/paytwice/paytwice/properties"
)

func runProviderSweep(t *testing.T, serviceYAML string, config serviceConfig) *paytwice.Report {
	options := config.getHandlerOptions()
	options.Plans, options.Faults, options.Stacks = new(0), []faults.Family{faults.OnProvider}, 12
	return runCheck(t, providerEnvYAML+serviceYAML+providerYAML+payYAML, options)
}

func TestALongTimeoutGetsItsFault(t *testing.T) {
	config := serviceConfig{ProviderTimeout: 3200 * time.Millisecond}
	checkCorrectAndFlawed(t, config, newKeyOnTimeout, properties.NoDoubleCapture, func(t *testing.T, config serviceConfig) *paytwice.Report {
		r := runProviderSweep(t, "\n  settle: 1s", config)
		assert.Zero(t, r.Sweep.Unexercised)
		return r
	})
}

func TestATimeoutAboveMaxTimeoutIsReportedAsUnexercised(t *testing.T) {
	t.Parallel()
	r := runProviderSweep(t, "\n  settle: 1s\n  max-timeout: 200ms", serviceConfig{Flaw: newKeyOnTimeout, ProviderTimeout: time.Hour})
	require.Empty(t, r.Violations)
	assert.Positive(t, r.Sweep.Unexercised)
}

func TestTheLedgerIsWatchedForTheWholeSettleTimeout(t *testing.T) {
	t.Parallel()
	// The service makes a charge that belongs to no order once it has received no request for idleDuration.
	const idleDuration = 2500 * time.Millisecond
	r := runCheck(t, providerEnvYAML+"\n  settle: 6s"+providerYAML+payYAML, paytwice.Options{
		Plans: new(0), Faults: []faults.Family{faults.OnClient}, Stacks: 1,
		Handler: func(env paytwice.Env) http.Handler {
			s := serviceConfig{}.newService(env)
			idleTimer := time.AfterFunc(time.Hour, func() { s.sendCharge(&payment{Amount: "7", Reference: "unknown"}, "idle") })
			t.Cleanup(func() {
				idleTimer.Stop()
				s.Close()
			})
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				idleTimer.Reset(idleDuration)
				s.ServeHTTP(w, r)
			})
		},
	})
	assert.NotEqual(t, paytwice.VerdictPass, r.Verdict)
	assert.Contains(t, formatReport(r), "attributed")
}

func TestAFreezeOutlastsALongLease(t *testing.T) {
	t.Parallel()
	for variantName, expectedStatus := range map[string]int{"lease-expires": 1, flawed.Correct: 0} {
		t.Run(variantName, func(t *testing.T) {
			t.Parallel()
			targetYAML, err := flawed.RenderTargetFile(variantName)
			require.NoError(t, err)
			// Only a takeover after the lease changes the result, because the suspended instance's call doesn't time out.
			shell := newTestShell(t, strings.NewReplacer(
				"LEASE: 150ms", "LEASE: 3s", "settle: 1s", "settle: 4s", "PROVIDER_TIMEOUT: 150ms", "PROVIDER_TIMEOUT: 1m",
			).Replace(string(targetYAML)))
			writeFile(t, filepath.Join(shell.dir, "freeze.yaml"), `
format: 1
target: paytwice.yaml
steps:
  - {send: pay, order: A, key: k1, faults: [{fault: freeze, with: before, link: provider, message: POST /charges}]}
`)
			assert.Contains(t, shell.runPaytwice(expectedStatus, "replay", "freeze.yaml"), "resumed")
		})
	}
}
