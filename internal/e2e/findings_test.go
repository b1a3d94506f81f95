package e2e

import (
	"bufio"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/internal/baseline"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

const legacyYAML = providerEnvYAML + "\n  settle: 300ms\n  max-timeout: 100ms" + providerYAML + payYAML

func listDefectNames(violations []paytwice.Violation) (names []string) {
	for _, v := range violations {
		names = append(names, v.Defect.GetName())
	}
	return names
}

func TestBaselineAcceptsOnlyTheKnownDefects(t *testing.T) {
	t.Parallel()
	path := writeTargetFile(t, legacyYAML)
	checkService := func(seed uint64, updatesBaseline bool, flaws ...flaw) *paytwice.Report {
		r, err := paytwice.Run(t.Context(), path, paytwice.Options{
			Handler: newLegacyHandler(flaws...), Profile: scenarios.Quick, Plans: new(10), Seed: seed, UpdateBaseline: updatesBaseline,
		})
		require.NoError(t, err)
		return r
	}
	const doubleChargeName, mismatchName = "no-double-capture/charge of pay, with server-error at provider POST /charges", "mismatch-rejected/replayed of pay, with changed amount at pay"
	r := checkService(1, true, newKeyOnServerError, amountUnchecked)
	require.Equal(t, paytwice.VerdictPass, r.Verdict, formatReport(r))
	require.Equal(t, []string{doubleChargeName, mismatchName}, listDefectNames(r.Violations))
	assert.Empty(t, r.Violations[0].Also)
	baselinePath := filepath.Join(filepath.Dir(path), baseline.FileName)
	writeFile(t, baselinePath, strings.Replace(readFile(t, baselinePath), `reason: ""`, "reason: PAY-1", 1))

	// Each regression has the property and the operation of a known defect.
	r = checkService(2, false, newKeyOnServerError, amountUnchecked, newKeyOnNoResponse, referenceUnchecked)
	assert.Equal(t, paytwice.VerdictViolation, r.Verdict)
	require.Equal(t, []string{
		"no-double-capture/charge of pay, with no-response at provider POST /charges", "mismatch-rejected/replayed of pay, with reused-key on another order at pay",
		doubleChargeName, mismatchName,
	}, listDefectNames(r.Violations), formatReport(r))
	assert.Equal(t, []string{"", "", "PAY-1"}, []string{r.Violations[0].Accepted, r.Violations[1].Accepted, r.Violations[2].Accepted})
	assert.Empty(t, r.Fixed)

	r = checkService(3, true, newKeyOnServerError)
	require.Equal(t, paytwice.VerdictPass, r.Verdict, formatReport(r))
	assert.Contains(t, formatReport(r), mismatchName+" no longer fails")
	assert.Contains(t, readFile(t, baselinePath), "PAY-1")
	assert.NotContains(t, readFile(t, baselinePath), properties.MismatchRejected)
}

func TestPauseWithAnIdleTimeoutWaitsForASlowConcurrentRequest(t *testing.T) {
	t.Parallel()
	service, err := target.LoadFileForHandler(writeTargetFile(t, legacyYAML))
	require.NoError(t, err)
	plan, err := scenarios.ParsePlan("plan", []byte(`steps:
- {send: pay, order: A, key: k1, faults: {fault: pause, link: provider, idle-timeout: 5s, rival: {send: pay, order: A, key: k1}}}`))
	require.NoError(t, err)
	var settings runner.Settings
	settings.Handler = func(env map[string]string) http.Handler { return newLegacyHandler(lockWaitExpires)(env) }
	result, err := runner.ReplayPlan(t.Context(), service, plan, settings)
	require.NoError(t, err)
	require.NotEmpty(t, result.Evaluation.Findings)
	assert.Equal(t, properties.NoDoubleCapture, result.Evaluation.Findings[0].Property)
}

func TestSignalAfterAFindingStillWritesTheReport(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		shell := newTestShell(t, formatRunService(serviceConfig{Flaw: payloadUnchecked}.getChildCommand(t))+payYAML)
		cmd := shell.newCommand("check", "--plans", "100000", "--stacks", "1", "--faults", "client")
		var stdout strings.Builder
		cmd.Stdout = &stdout
		stderrPipe, err := cmd.StderrPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		scanner := bufio.NewScanner(stderrPipe)
		for !strings.HasPrefix(scanner.Text(), "found: ") {
			require.True(t, scanner.Scan(), "the check exited before its first finding")
		}
		require.NoError(t, cmd.Process.Signal(signal))
		// timeout(1) repeats the signal at once. The kernel merges pending signals, so one repetition would prove little.
		for range 1000 {
			_ = cmd.Process.Signal(signal)
		}
		require.Error(t, cmd.Wait())
		assert.Equal(t, 130, cmd.ProcessState.ExitCode())
		assert.Contains(t, stdout.String(), "FAIL "+properties.MismatchRejected)
		r := shell.readReport("paytwice-out")
		assert.Equal(t, paytwice.VerdictViolation, r.Verdict)
		assert.FileExists(t, filepath.Join(shell.dir, r.Violations[0].Plan))
	}
}
