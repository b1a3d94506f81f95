package flawed_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/mocks/flawed"
)

// report is the public part of report.json.
type report struct {
	Seconds    float64
	Plans      int
	Violations []violation
}

type violation struct {
	Property      string
	Also          []string
	Steps, Faults int
	Replays       struct{ Failed, Of int }
	Likely        struct{ Lesson string }
}

// buildBinaryOrSkip builds paytwice for a test that runs only when PAYTWICE_SEEDS is set.
func buildBinaryOrSkip(t *testing.T) (binary string, seedCount int) {
	if os.Getenv("PAYTWICE_SEEDS") == "" {
		t.Skip("slow; run by `make flaws`")
	}
	seedCount, err := strconv.Atoi(os.Getenv("PAYTWICE_SEEDS"))
	require.NoError(t, err, "PAYTWICE_SEEDS")
	require.Positive(t, seedCount, "PAYTWICE_SEEDS")
	binary = filepath.Join(t.TempDir(), "paytwice")
	runCommand(t, 0, "../..", "go", "build", "-o", binary, "./cmd/paytwice")
	return binary, seedCount
}

// runCommand runs a command, requires its exit code to equal expectedExitCode, and returns its output.
func runCommand(t *testing.T, expectedExitCode int, dir, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.Equal(t, expectedExitCode, cmd.ProcessState.ExitCode(), "%s: %v\n%s", cmd, err, output)
	return string(output)
}

// flawsOutsidePay can't be found by the operation pay alone.
var flawsOutsidePay = []string{
	"key-ignored", "path-unchecked", "shared-provider-key", "commit-retried", "refund-race", "resumed-in-full", "lost-update", "limit-before-key",
	"capture-race", "capture-after-void", "orphaned-hold", "late-failure-ignored", "refund-after-dispute",
}

// slowFlaws take minutes each: every replay waits for several timeouts, or first fills a page with declined operations.
var slowFlaws = []string{"pool-deadlock", "first-page-only"}

// listNarrowingArguments returns the arguments with which CI shortens the check of v.
func listNarrowingArguments(v flawed.Variant) []string {
	switch {
	case v.Name == flawed.Correct:
		return []string{"--shard", "1/4"}
	case v.Correct:
		return []string{"--shard", "1/8"}
	case slices.Contains(flawsOutsidePay, v.Name):
		return nil
	case v.Name == "overdraft-race" || v.Name == "payout-returned-twice":
		return []string{"--only", "payout"}
	default:
		return []string{"--only", "pay"}
	}
}

func runCheck(t *testing.T, binary string, v flawed.Variant, seed int) (r report, output string) {
	outputDirectory, expectedExitCode := t.TempDir(), 1
	if v.Correct {
		expectedExitCode = 0
	}
	args := []string{"check", "flawed/" + v.Name, "--fail-fast", "--seed", strconv.Itoa(seed), "--out", outputDirectory}
	if os.Getenv("PAYTWICE_NARROW") != "" {
		args = slices.Concat(args, listNarrowingArguments(v), []string{"--stacks", "6"})
	}
	output = runCommand(t, expectedExitCode, outputDirectory, binary, args...)
	data, err := os.ReadFile(filepath.Join(outputDirectory, "report.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &r))
	t.Logf("seed %d: %d plans in %.1f s", seed, r.Plans, r.Seconds)
	return r, output
}

func TestVerdict(t *testing.T) {
	t.Parallel()
	binary, seedCount := buildBinaryOrSkip(t)
	var flawsWithoutCause, flawsWithIncorrectCause []string
	var mu sync.Mutex
	for _, v := range flawed.ListVariants() {
		t.Run(v.Name, func(t *testing.T) {
			t.Parallel() // a check of a flaw spends much of its time in settle timeouts
			if slices.Contains(slowFlaws, v.Name) && os.Getenv("PAYTWICE_NARROW") != "" {
				t.Skip("takes minutes")
			}
			for seed := 1; seed <= seedCount; seed++ {
				r, output := runCheck(t, binary, v, seed)
				if v.Correct {
					continue
				}
				assert.True(t, slices.ContainsFunc(r.Violations, func(actual violation) bool { return actual.matchesFlaw(v) }),
					"expected one of %v, in at most 6 steps and 2 faults, failing 9 of 10 replays:\n%s", v.Properties, output)
				mu.Lock()
				switch lesson := r.Violations[0].Likely.Lesson; lesson {
				case v.Name:
				case "":
					flawsWithoutCause = append(flawsWithoutCause, v.Name)
				default:
					flawsWithIncorrectCause = append(flawsWithIncorrectCause, v.Name+" as "+lesson)
				}
				mu.Unlock()
			}
		})
	}
	t.Cleanup(func() { // runs after the parallel subtests
		// For each seed, the likely cause is missing or incorrect for at most 8 flaws, and incorrect for at most 2.
		t.Logf("no likely cause: %q; incorrect likely cause: %q", flawsWithoutCause, flawsWithIncorrectCause)
		assert.LessOrEqual(t, len(flawsWithoutCause)+len(flawsWithIncorrectCause), 8*seedCount, "too many flaws have a missing or incorrect likely cause")
		assert.LessOrEqual(t, len(flawsWithIncorrectCause), 2*seedCount, "too many flaws have an incorrect likely cause")
	})
}

func (actual violation) matchesFlaw(v flawed.Variant) bool {
	hasProperty := slices.ContainsFunc(v.Properties, func(p string) bool { return p == actual.Property || slices.Contains(actual.Also, p) })
	return hasProperty && actual.Steps <= 6 && actual.Faults <= 2 && actual.Replays.Of >= 10 && 10*actual.Replays.Failed >= 9*actual.Replays.Of
}

func TestALessonFixMakesTheEjectedServicePass(t *testing.T) {
	t.Parallel()
	binary, _ := buildBinaryOrSkip(t)
	const name = "refund-race"
	lesson := runCommand(t, 0, t.TempDir(), binary, "learn", name)
	assert.Regexp(t, `(?s)FAIL within-limits.*admitRefund.*The fix.*correct service.*PASS`, lesson)

	dir := filepath.Join(t.TempDir(), "shop")
	runCommand(t, 0, ".", binary, "learn", name, "--eject", dir)
	runCommand(t, 0, dir, "go", "mod", "tidy")
	buildAndCheckService := func(expectedExitCode int) {
		runCommand(t, 0, dir, "go", "build")
		runCommand(t, expectedExitCode, dir, binary, "check", "--fail-fast", "--only", "refund", "--faults", "client,store", "--stacks", "6")
	}
	buildAndCheckService(1)

	const limitCondition = "AND p.reserved + op.amount <= p.captured"
	require.Contains(t, lesson, limitCondition)
	path := filepath.Join(dir, "payment.go")
	code, err := os.ReadFile(path)
	require.NoError(t, err)
	updateSQL := "reserved + op.amount FROM op WHERE `+paymentCondition"
	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(code), updateSQL, updateSQL+"+` "+limitCondition+"`", 1)), 0o644))
	buildAndCheckService(0)
}
