package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

func TestAnUnknownProviderRouteStopsTheCheckWithItsStub(t *testing.T) {
	t.Parallel()
	message := getSetupError(t, ledgerYAML+payYAML, serviceConfig{ExtraRoute: "/customers/7"}.getHandlerOptions())
	assert.Contains(t, message, "GET /customers/7")
	assert.Contains(t, message, "stubs:")
}

func TestAProviderThatIsNeverCalledStopsTheCheck(t *testing.T) {
	t.Parallel()
	var s *fakeService
	message := getSetupError(t, ledgerYAML+payYAML, paytwice.Options{Handler: func(paytwice.Env) http.Handler {
		s = serviceConfig{}.newService(nil)
		return s
	}})
	assert.Contains(t, message, "never called the mock provider")
	assert.Contains(t, message, "stripe-node")
	assert.Len(t, s.payments, 1, "any additional payment could have reached a real provider")
}

func TestATimeoutInTheFirstFaultFreeRunIsRetried(t *testing.T) {
	t.Parallel()
	var hasTimedOut atomic.Bool
	options := serviceConfig{}.getHandlerOptions()
	options.Faults = []faults.Family{faults.OnClient}
	options.Handler = func(env paytwice.Env) http.Handler {
		s := serviceConfig{}.newService(env)
		t.Cleanup(func() { s.Close() })
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodPost || hasTimedOut.Swap(true) {
				s.ServeHTTP(w, r)
				return
			}
			s.ServeHTTP(httptest.NewRecorder(), r)
			writeError(w, http.StatusPaymentRequired, "timed out")
		})
	}
	r := runCheck(t, ledgerYAML+payYAML, options)
	assert.Equal(t, paytwice.VerdictPass, r.Verdict, formatReport(r))
}

func TestADoubleChargeAfterItsPlanEndedIsDetected(t *testing.T) {
	t.Parallel()
	options := serviceConfig{Flaw: lateSecondCharge}.getHandlerOptions()
	options.Plans, options.Faults = new(0), []faults.Family{faults.OnProvider}
	r := runCheck(t, ledgerYAML+payYAML, options)
	requireViolated(t, r, properties.NoDoubleCapture)
	assert.Positive(t, r.Violations[0].Replays.Failed, "the saved plan must wait for the late charge")
}

func TestNudgeCommandTriggersADelayedRetry(t *testing.T) {
	t.Parallel()
	for command, expectedVerdict := range map[string]verdict.Verdict{`echo >> "$NUDGE"`: paytwice.VerdictPass, `"true"`: paytwice.VerdictViolation} {
		t.Run(string(expectedVerdict), func(t *testing.T) {
			t.Parallel()
			targetYAML := fmt.Sprintf(`
service:
  nudge: %s
  settle: 1s
  env: {PROVIDER_URL: "${provider.url}", NUDGE: %q}`, command, filepath.Join(t.TempDir(), "nudges"))
			r := runCheck(t, targetYAML+providerYAML+payYAML+lookupYAML, serviceConfig{WaitsForNudge: true}.getHandlerOptions())
			require.Equal(t, expectedVerdict, r.Verdict, formatReport(r))
		})
	}
}

func TestTCPLinkInjectsFaultsIntoAnUnknownProtocol(t *testing.T) {
	checkCorrectAndFlawed(t, serviceConfig{}, failsOpen, properties.NoDoubleCapture, func(t *testing.T, config serviceConfig) *paytwice.Report {
		options := config.getHandlerOptions()
		options.Profile, options.Faults, options.Stacks = "full", []faults.Family{faults.OnStore}, 0
		return runCheck(t, fmt.Sprintf(`
service:
  max-timeout: 1s
  env: {STORE: "${link.db.host}:${link.db.port}"}
links:
  db: {tcp: %q}`, serveStore(t))+payYAML+lookupYAML, options)
	})
}

func TestAcceptedViolationIsReportedAndDoesNotSuppressOtherViolations(t *testing.T) {
	t.Parallel()
	const targetYAML = payYAML + lookupYAML + "\naccept: [{property: mismatch-rejected, reason: Known since May.}]"
	r := runCheck(t, targetYAML, serviceConfig{Flaw: payloadUnchecked}.getHandlerOptions())
	requirePass(t, r)
	assert.Equal(t, verdict.StatusViolated, r.Properties[properties.MismatchRejected])
	assert.Contains(t, formatReport(r), "Known since May.")

	requireViolated(t, runCheck(t, targetYAML, serviceConfig{Flaw: retryApplied}.getHandlerOptions()), properties.NoDoubleCapture)
}

func TestSavedPlanInTheFailuresDirectoryRunsFirst(t *testing.T) {
	t.Parallel()
	path := writeTargetFile(t, payYAML+lookupYAML)
	checkService := func(config serviceConfig) *paytwice.Report {
		options := applyQuickDefaults(config.getHandlerOptions())
		options.Out = t.TempDir()
		r, err := paytwice.Run(t.Context(), path, options)
		require.NoError(t, err)
		return r
	}
	plan := readFile(t, checkService(serviceConfig{Flaw: retryApplied}).Violations[0].Plan)
	savedPlanPath := writeFile(t, filepath.Join(filepath.Dir(path), "failures", "saved.yaml"), plan)

	assert.Equal(t, 1, checkService(serviceConfig{Flaw: retryApplied}).Sources["saved"], "--fail-fast must not stop before the saved plan runs")
	fixedReport := checkService(serviceConfig{})
	requirePass(t, fixedReport)
	assert.Equal(t, 1, fixedReport.Sources["saved"])

	writeFile(t, savedPlanPath, "format: 1\nsteps: [{send: lend, order: A, key: k1}]")
	_, err := paytwice.Run(t.Context(), path, serviceConfig{}.getHandlerOptions())
	assert.ErrorContains(t, err, "saved.yaml")
}
