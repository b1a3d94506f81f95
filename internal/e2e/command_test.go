package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/properties"
)

func TestCheckReturnsExitStatuses0To3(t *testing.T) {
	t.Parallel()
	correctShell := newTestShell(t, formatURLService(startServer(t, serviceConfig{}.startService(t)))+payYAML)
	assert.Contains(t, correctShell.runPaytwice(0, "check", "--plans", "10"), "PASS")
	requirePass(t, correctShell.readReport("paytwice-out"))

	assert.Contains(t, correctShell.runPaytwice(3, "check", "--plans", "20000", "--budget", "1s"), "the budget ended")
	assert.Contains(t, correctShell.runPaytwice(3, "check", "--max-requests", "20"), "the limit on requests")
	assert.EqualValues(t, "inconclusive", correctShell.readReport("paytwice-out").Verdict)

	for expectedMessage, args := range map[string][]string{
		"quick, full or deep":   {"--profile", "fast"},
		"--shard: expected I/N": {"--shard", "3/2"},
		"missing.yaml":          {"missing.yaml"},
		"not both":              {"paytwice.yaml", "--curl", "curl localhost"},
	} {
		assert.Contains(t, correctShell.runPaytwice(2, append([]string{"check"}, args...)...), expectedMessage)
	}

	flawedShell := newTestShell(t, formatURLService(startServer(t, serviceConfig{Flaw: retryApplied}.startService(t)))+payYAML)
	assert.Contains(t, flawedShell.runPaytwice(1, "check", "--fail-fast"), "FAIL no-double-capture")
}

func TestDryRunStartsNoProcessAndSendsNoRequest(t *testing.T) {
	t.Parallel()
	meter := &requestMeter{}
	shell := newTestShell(t, formatURLService(startServer(t, meter))+"\n  start: touch started\n  stop: touch stopped\n  migrate: touch migrated"+authYAML+payYAML)
	assert.Contains(t, shell.runPaytwice(0, "check", "--dry-run"), "POST /payments")
	assert.Zero(t, meter.getRequestCount())
	files, err := filepath.Glob(filepath.Join(shell.dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(shell.dir, "paytwice.yaml")}, files)
}

func TestMergedShardsEqualTheUnshardedCheck(t *testing.T) {
	t.Parallel()
	shell := newTestShell(t, formatURLService(startServer(t, serviceConfig{}.startService(t)))+payYAML+lookupYAML)
	shell.runPaytwice(0, "check", "--plans", "12", "--seed", "1", "--out", "whole")
	shell.runPaytwice(0, "check", "--plans", "12", "--shard", "1/2", "--out", "one")
	shell.runPaytwice(0, "check", "--plans", "12", "--shard", "2/2", "--out", "two")
	shell.runPaytwice(0, "report", "one", "two", "--out", "merged")
	unshardedReport, mergedReport := shell.readReport("whole"), shell.readReport("merged")
	assert.Less(t, shell.readReport("one").Plans, unshardedReport.Plans)
	assert.Equal(t, unshardedReport.Sources, mergedReport.Sources)
	assert.Equal(t, unshardedReport.Sweep.Fired, mergedReport.Sweep.Fired)

	assert.Contains(t, shell.runPaytwice(2, "report", "one", "--out", "half"), "missing shard 2/2")
}

func TestCurlCheckPrintsACommandThatReplaysTheViolation(t *testing.T) {
	t.Parallel()
	const token = "Zq81-curl-t0ken-9f3a7"
	meter := &requestMeter{Handler: serviceConfig{Flaw: payloadUnchecked}.startService(t)}
	shell := &testShell{t: t, dir: t.TempDir()}
	output := shell.runPaytwice(1, "check", "--fail-fast", "--curl", "curl "+startServer(t, meter)+`/payments -H 'Idempotency-Key: 1' \
		-H 'Authorization: Bearer `+token+`' --json '{"amount": 2000, "reference": "order-1"}'`)
	requireViolated(t, shell.readReport("paytwice-out"), properties.MismatchRejected)

	replayMatch := regexp.MustCompile(`Replay +paytwice (.+)`).FindStringSubmatch(output)
	variableName := regexp.MustCompile(`PAYTWICE_\w+`).FindString(output)
	require.NotNil(t, replayMatch, output)
	assert.Contains(t, shell.runPaytwice(2, strings.Fields(replayMatch[1])...), variableName)
	shell.env = []string{variableName + "=" + token}
	assert.Contains(t, shell.runPaytwice(1, strings.Fields(replayMatch[1])...), "FAIL mismatch-rejected")
	shell.requireRedacted(token)
}
