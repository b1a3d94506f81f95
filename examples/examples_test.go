// Package examples tests that each example has the verdict in expected.yaml. Run it with `make examples`.
package examples

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/paytwice/paytwice/internal/baseline"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/testenv"
)

type expectation struct {
	Target   string
	Env      []string
	Args     []string
	Mistake  *replacement
	Verdict  string
	Violated []string
	Held     []string
	// IsOptional skips an example whose own packages are not installed.
	IsOptional bool `yaml:"optional"`
	// IsSlow skips the entry in CI.
	IsSlow bool `yaml:"slow"`
}

// replacement changes one line of an example's server.js.
type replacement struct{ Old, New string }

// copyWithMistake returns the path of the target file in a copy of its example, to which the mistake is applied.
func (expected expectation) copyWithMistake(t *testing.T) (targetPath string) {
	root, directory := t.TempDir(), filepath.Dir(expected.Target)
	require.NoError(t, os.CopyFS(filepath.Join(root, directory), os.DirFS(directory)))
	for _, name := range []string{"node_modules", "package.json"} {
		path, err := filepath.Abs(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(root, name)))
	}
	sourcePath := filepath.Join(root, directory, "server.js")
	source, err := os.ReadFile(sourcePath)
	require.NoError(t, err)
	require.Equal(t, 1, bytes.Count(source, []byte(expected.Mistake.Old)), "occurrences of %q in %s", expected.Mistake.Old, sourcePath)
	require.NoError(t, os.WriteFile(sourcePath, bytes.Replace(source, []byte(expected.Mistake.Old), []byte(expected.Mistake.New), 1), 0o644))
	return filepath.Join(root, expected.Target)
}

// report is the public part of report.json.
type report struct {
	Verdict    string
	Properties map[string]string
	Violations []struct {
		Property string
		Also     []string
		Replays  struct{ Failed, Of int }
	}
}

var exitErrorsByVerdict = map[string]string{"pass": "<nil>", "violation": "exit status 1"}

func loadExpectations(t *testing.T) (expectations []expectation) {
	data, err := os.ReadFile("expected.yaml")
	require.NoError(t, err)
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	require.NoError(t, decoder.Decode(&expectations))
	return expectations
}

func TestEveryTargetLoadsAndHasAVerdict(t *testing.T) {
	targetPaths, err := filepath.Glob("*/*.yaml")
	require.NoError(t, err)
	targetPaths = slices.DeleteFunc(targetPaths, func(path string) bool { return filepath.Base(path) == baseline.FileName || path == composeTargetPath })
	var listedTargets []string
	for _, expected := range loadExpectations(t) {
		_, err := target.LoadFile(expected.Target)
		assert.NoError(t, err)
		listedTargets = append(listedTargets, expected.Target)
	}
	assert.Subset(t, listedTargets, targetPaths)
}

func TestVerdict(t *testing.T) {
	binaryPath := os.Getenv("PAYTWICE_BINARY")
	if binaryPath == "" {
		t.Skip("slow; run by `make examples`")
	}
	seedCount, err := strconv.Atoi(cmp.Or(os.Getenv("PAYTWICE_SEEDS"), "1"))
	require.NoError(t, err, "SEEDS")

	for _, expected := range loadExpectations(t) {
		t.Run(expected.Target, func(t *testing.T) {
			t.Parallel()
			targetPath := expected.Target
			if _, err := os.Stat(filepath.Join(filepath.Dir(targetPath), "node_modules")); expected.IsOptional && err != nil {
				t.Skip("its packages are not installed")
			} else if expected.IsSlow && os.Getenv("PAYTWICE_NARROW") != "" {
				t.Skip("slow, and PAYTWICE_NARROW is set")
			}
			if hasPresetProvider(t, targetPath) && !testenv.EnterLoopbackNamespace(t) {
				return
			}
			if expected.Mistake != nil {
				targetPath = expected.copyWithMistake(t)
			}
			for seed := 1; seed <= seedCount; seed++ {
				expected.verifyCheck(t, binaryPath, targetPath, "--seed", strconv.Itoa(seed))
			}
		})
	}

	planPaths, err := filepath.Glob("*/plans/*.yaml")
	require.NoError(t, err)
	for _, planPath := range planPaths {
		// These run before the parallel checks: under load, an earlier request's trailing write can receive the plan's fault.
		t.Run(planPath, func(t *testing.T) { verifyReplay(t, binaryPath, planPath, "violation") })
	}

	// The plan was saved on release 1. Each later release changes the text of the statement that it pauses.
	t.Run("sequelize/releases", func(t *testing.T) {
		t.Parallel()
		verifyReplay(t, binaryPath, "sequelize/plans/race.yaml", "violation", "RELEASE=2")
		verifyReplay(t, binaryPath, "sequelize/plans/race.yaml", "pass", "RELEASE=3")
	})

	// The second run must detect the flaw again, although the service still stores the keys of the first run.
	t.Run("fiber/curl", func(t *testing.T) {
		t.Parallel()
		curlCommand := "curl http://" + startFiber(t) + `/payments -H 'X-Idempotency-Key: 0b0c1a52-6f0e-4d53-9a52-0d7e3f1c8a11'` +
			` --json '{"amount": 2000, "currency": "EUR", "reference": "order-1"}'`
		expected := expectation{Verdict: "violation", Violated: []string{"mismatch-rejected"}, Held: []string{"no-double-capture"}}
		for range 2 {
			expected.verifyCheck(t, binaryPath, "--curl", curlCommand)
		}
	})
}

// hasPresetProvider reports whether the example uses a vendor's SDK, which knows the vendor's real host.
func hasPresetProvider(t *testing.T, targetPath string) bool {
	loadedTarget, err := target.LoadFile(targetPath)
	require.NoError(t, err)
	return slices.ContainsFunc(loadedTarget.Providers, func(p mockspec.Provider) bool { return p.Preset != "" })
}

func verifyReplay(t *testing.T, binaryPath, planPath, expectedVerdict string, env ...string) {
	var output process.Tail
	commandLine := process.QuoteWords(binaryPath, "replay", "examples/"+planPath)
	exitError := process.RunCommand(t.Context(), process.Spec{Command: commandLine, Dir: "..", Env: env, Output: &output})
	assert.Equal(t, exitErrorsByVerdict[expectedVerdict], fmt.Sprint(exitError), "%q\n%s", env, &output)
}

func (expected expectation) verifyCheck(t *testing.T, binaryPath string, args ...string) {
	outputDirectory := t.TempDir()
	commandLine := process.QuoteWords(append(append([]string{binaryPath, "check", "--out", outputDirectory}, args...), expected.Args...)...)
	var output process.Tail
	exitError := process.RunCommand(t.Context(), process.Spec{Command: commandLine, Env: expected.Env, Output: &output})
	defer func() {
		if t.Failed() {
			t.Fatalf("%s\n%s", commandLine, &output)
		}
	}()

	data, err := os.ReadFile(filepath.Join(outputDirectory, "report.json"))
	require.NoError(t, err)
	var actual report
	require.NoError(t, json.Unmarshal(data, &actual))
	assert.Equal(t, expected.Verdict, actual.Verdict)
	assert.Equal(t, exitErrorsByVerdict[expected.Verdict], fmt.Sprint(exitError))
	for _, property := range expected.Held {
		assert.Equal(t, "held", actual.Properties[property], property)
	}
	for _, property := range expected.Violated {
		assert.Equal(t, "violated", actual.Properties[property], property)
		assert.True(t, actual.isReproducible(property), "no plan for %s fails in 9 of 10 replays: the failure is flaky", property)
	}
}

func (r report) isReproducible(property string) bool {
	for _, v := range r.Violations {
		if (v.Property == property || slices.Contains(v.Also, property)) && v.Replays.Of > 0 && v.Replays.Failed*10 >= v.Replays.Of*9 {
			return true
		}
	}
	return false
}

// startFiber runs the Fiber example with no provider, as an external service that is already running.
func startFiber(t *testing.T) (address string) {
	port, releasePort, err := process.ReservePort()
	require.NoError(t, err)
	t.Cleanup(releasePort)
	service, err := process.StartCommand(process.Spec{Command: "go run .", Dir: "fiber", Env: []string{fmt.Sprint("PORT=", port), "PROVIDER_URL="}, Output: t.Output()})
	require.NoError(t, err)
	t.Cleanup(service.KillGroup)
	address = fmt.Sprint("127.0.0.1:", port)
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, 5*time.Minute, 20*time.Millisecond)
	return address
}
