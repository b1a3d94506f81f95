package e2e

import (
	"bufio"
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

func listFiredPoints(r *paytwice.Report) (points []verdict.Point, earlierCount int) {
	for _, p := range r.Sweep.Map {
		if p.State == verdict.PointFired {
			points = append(points, p.Point)
		}
		if p.IsEarlier {
			earlierCount++
		}
	}
	return points, earlierCount
}

func TestCheckThatIsResumedThreeTimesCoversTheSamePoints(t *testing.T) {
	t.Parallel()
	shell := newTestShell(t, formatURLService(startServer(t, serviceConfig{}.startService(t)))+payYAML+lookupYAML)
	shell.runPaytwice(0, "check", "--plans", "40", "--out", "whole")
	expectedPoints, _ := listFiredPoints(shell.readReport("whole"))

	// The limit on requests stops a check as a budget does, but independently of the machine's speed.
	assert.Contains(t, shell.runPaytwice(3, "check", "--plans", "40", "--max-requests", "150"), "--resume")
	for range 2 {
		shell.runPaytwice(3, "check", "--plans", "40", "--max-requests", "150", "--resume")
	}
	output := shell.runPaytwice(0, "check", "--plans", "40", "--resume")
	r := shell.readReport("paytwice-out")
	actualPoints, earlierCount := listFiredPoints(r)
	assert.ElementsMatch(t, expectedPoints, actualPoints)
	assert.Equal(t, shell.readReport("whole").Sources, r.Sources)
	assert.Positive(t, earlierCount)
	assert.Positive(t, r.EarlierPlans)
	assert.Contains(t, output, "Any change to the service since an earlier run")
	shell.runPaytwice(0, "report", "paytwice-out")
	assert.Contains(t, shell.runPaytwice(2, "check", "--plans", "40", "--resume"), "has finished")
}

func TestResumeRefusesAnotherCheckAndKeepsItsResults(t *testing.T) {
	t.Parallel()
	targetYAML := formatURLService(startServer(t, serviceConfig{}.startService(t))) + payYAML
	shell := newTestShell(t, targetYAML)
	assert.Contains(t, shell.runPaytwice(2, "check", "--resume"), "has no report of a stopped check")
	shell.runPaytwice(3, "check", "--plans", "5", "--max-requests", "40")
	assert.Contains(t, shell.runPaytwice(2, "check", "--plans", "6", "--resume"), "--plans 5`, got")
	shell.runPaytwice(2, "check", "--plan", "5", "--resume")

	targetPath := filepath.Join(shell.dir, "paytwice.yaml")
	writeFile(t, targetPath, targetYAML+lookupYAML)
	assert.Contains(t, shell.runPaytwice(2, "check", "--plans", "5", "--resume"), "differs from the target file")
	writeFile(t, targetPath, targetYAML)
	shell.runPaytwice(0, "check", "--plans", "5", "--resume")
}

func TestKilledResumeKeepsTheEarlierResults(t *testing.T) {
	t.Parallel()
	shell := newTestShell(t, formatURLService(startServer(t, serviceConfig{}.startService(t)))+payYAML)
	shell.runPaytwice(3, "check", "--plans", "100000", "--max-requests", "150")
	cmd := shell.newCommand("check", "--plans", "100000", "--resume")
	stderrPipe, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	firstLine, err := bufio.NewReader(stderrPipe).ReadString('\n')
	require.NoError(t, errors.Join(err, cmd.Process.Kill()))
	require.Error(t, cmd.Wait())
	require.Contains(t, firstLine, "Resuming with the results of")
	assert.NoFileExists(t, filepath.Join(shell.dir, "paytwice-out", "report.json"))

	assert.Contains(t, shell.runPaytwice(3, "check", "--plans", "100000", "--max-requests", "150", "--resume"), firstLine)
	assert.NoDirExists(t, filepath.Join(shell.dir, "paytwice-out", ".paytwice-stopped"))
}

func TestResumedCheckShrinksAnEarlierViolation(t *testing.T) {
	t.Parallel()
	shell := newTestShell(t, formatURLService(startServer(t, serviceConfig{Flaw: payloadUnchecked}.startService(t)))+payYAML)
	shell.runPaytwice(1, "check", "--plans", "50", "--max-requests", "120")
	require.Zero(t, shell.readReport("paytwice-out").Violations[0].Replays.Of)
	shell.runPaytwice(1, "check", "--plans", "50", "--resume")
	violation := shell.readReport("paytwice-out").Violations[0]
	assert.Equal(t, properties.MismatchRejected, violation.Property)
	assert.Equal(t, verdict.ReplayCounts{Failed: 10, Of: 10}, violation.Replays)
}
