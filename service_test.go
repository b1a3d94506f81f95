package paytwice_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// TestRandomPlans is the example in docs/go-api.md. Another test runs it in a subprocess to inspect its failures.
func TestRandomPlans(t *testing.T) {
	t.Parallel()
	options := paytwice.Options{Handler: newService}
	switch os.Getenv("SERVICE") {
	case "fresh-key":
		options.Handler = newFreshKeyService
	case "own-property":
		options.Properties = []properties.Property{{Name: "no-bad-gateway", Check: findBadGateways}}
	}
	service := paytwice.StartService(t, targetFile, options)
	plans := service.NewPlanGenerator()
	rapid.Check(t, func(t *rapid.T) {
		result, err := service.RunPlan(t.Context(), plans.Draw(t, "plan"))
		require.NoError(t, err)
		if len(result.Findings) > 0 {
			t.Log(result)
			t.Fatal(result.Findings[0].Property)
		}
	})
}

func findBadGateways(h *history.History) (findings []properties.Finding) {
	for i, attempt := range h.Attempts {
		if attempt.Status == http.StatusBadGateway {
			findings = append(findings, properties.Finding{Summary: "a client received status 502", Attempts: []int{i}})
		}
	}
	return findings
}

func TestRapidCheckReportsAViolatedProperty(t *testing.T) {
	t.Parallel()
	for serviceName, expectedProperty := range map[string]string{"fresh-key": "no-double-capture", "own-property": "no-bad-gateway"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRandomPlans$", "-rapid.seed=1", "-rapid.nofailfile", "-rapid.shrinktime=1s")
		cmd.Env = append(cmd.Environ(), "SERVICE="+serviceName)
		output, err := cmd.CombinedOutput()
		require.Error(t, err, "%s", output)
		assert.Contains(t, string(output), "FAIL "+expectedProperty)
	}
}

// startTwoProviderService starts a service that charges at the provider "bank" and never calls "wallet".
func startTwoProviderService(t *testing.T) *paytwice.Service {
	originalContent, err := os.ReadFile(targetFile)
	require.NoError(t, err)
	contentPrefix, _, _ := strings.Cut(strings.Replace(string(originalContent), "provider.url", "provider.bank.url", 1), "provider:\n")
	const providerYAML = "{deduplicates: Idempotency-Key, effects: {charge: POST /charges}}"
	path := filepath.Join(t.TempDir(), "paytwice.yaml")
	require.NoError(t, os.WriteFile(path, []byte(contentPrefix+"providers: {bank: "+providerYAML+", wallet: "+providerYAML+"}"), 0o600))
	return paytwice.StartService(t, path, paytwice.Options{Handler: newService})
}

func TestPlanSelectsALinkByName(t *testing.T) {
	t.Parallel()
	service := startTwoProviderService(t)
	runFault := func(fault, link string) (paytwice.PlanResult, error) {
		plan, err := scenarios.ParsePlan("plan", []byte("steps: {send: pay, order: A, key: k1, faults: {fault: "+fault+", link: "+link+"}}"))
		require.NoError(t, err)
		return service.RunPlan(t.Context(), plan)
	}
	for _, fault := range []string{"drop", "outage"} {
		for link, expectedStatus := range map[string]int{"provider": http.StatusBadGateway, "bank": http.StatusBadGateway, "wallet": http.StatusOK} {
			result, err := runFault(fault, link)
			require.NoError(t, err)
			assert.Equal(t, expectedStatus, result.History.Attempts[0].Status, "%s on %s", fault, link)
		}
	}
	_, err := runFault("drop", "bnak")
	assert.ErrorContains(t, err, `step 1: unknown link "bnak"; roles: client, peer, provider, registry, store, webhook; links of this target: provider.bank, provider.wallet`)
}
