package paytwice_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/paytwice/paytwice"
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

const targetFile = "testdata/paytwice.yaml"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestCheckUsage calls Check as a user's test does. The other tests run it in a subprocess to inspect its failures.
func TestCheckUsage(t *testing.T) {
	handler, options := newService, paytwice.Options{FailFast: true}
	switch os.Getenv("SERVICE") {
	case "":
		options.Profile = "quick"
	case "fresh-key":
		handler = newFreshKeyService
	case "many-plans":
		options.Plans = new(5000)
	}
	t.Run("pay (v2)", func(t *testing.T) { paytwice.Check(t, targetFile, handler, options) })
}

func runUserTest(t *testing.T, env []string, args ...string) (output string, hasPassed bool) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.v", "-test.run=^TestCheckUsage$"}, args...)...)
	cmd.Env = append(cmd.Environ(), append(env, "TMPDIR="+t.TempDir())...)
	combinedOutput, err := cmd.CombinedOutput()
	return string(combinedOutput), err == nil
}

func TestCheckFailsThePropertyAndPrintsAReplayCommand(t *testing.T) {
	t.Parallel()
	output, hasPassed := runUserTest(t, []string{"SERVICE=fresh-key"}, "-test.short")
	require.False(t, hasPassed, output)
	assert.Contains(t, output, "--- FAIL: TestCheckUsage/pay_(v2)/no-double-capture")
	assert.Contains(t, output, "--- SKIP: TestCheckUsage/pay_(v2)/no-secrets-logged")
	commandMatch := regexp.MustCompile(`(PAYTWICE_REPLAY=.+) go test -run '(\S+)' `).FindStringSubmatch(output)
	require.NotNil(t, commandMatch, output)
	// The path is quoted for a shell if TMPDIR requires it.
	assignment, err := exec.CommandContext(t.Context(), "/bin/sh", "-c", "printf %s "+commandMatch[1]).Output()
	require.NoError(t, err)
	commandMatch[1] = string(assignment)

	output, hasPassed = runUserTest(t, []string{"SERVICE=fresh-key", commandMatch[1]}, "-test.run="+commandMatch[2])
	assert.False(t, hasPassed, output)
	assert.Contains(t, output, "FAIL no-double-capture")

	output, hasPassed = runUserTest(t, []string{"SERVICE=fixed", commandMatch[1]}, "-test.run="+commandMatch[2])
	assert.True(t, hasPassed, output)
	assert.Contains(t, output, "PASS: no property was violated")
}

func TestCheckUsesTheQuickProfileInShortMode(t *testing.T) {
	t.Parallel()
	output, hasPassed := runUserTest(t, []string{"SERVICE=many-plans"}, "-test.short")
	assert.True(t, hasPassed, output)
	assert.Contains(t, output, "--- PASS: TestCheckUsage/pay_(v2)/no-double-capture")
	assert.Contains(t, output, "quick")
	assert.NotContains(t, output, "paytwice-out-", "a passing test removes that directory")
}

func TestCheckIsInconclusiveBeforeTheDeadline(t *testing.T) {
	t.Parallel()
	output, hasPassed := runUserTest(t, []string{"SERVICE=many-plans"}, "-test.timeout=10s")
	assert.False(t, hasPassed, output)
	assert.Contains(t, output, "the budget ended")
	assert.NotContains(t, output, "test timed out")
}

type closableHandler struct {
	http.Handler
	openCount *atomic.Int32
}

func (c closableHandler) Close() error {
	c.openCount.Add(-1)
	return nil
}

func TestRunClosesItsHandlers(t *testing.T) {
	t.Parallel()
	var openCount, createdCount atomic.Int32
	_, err := paytwice.Run(t.Context(), targetFile, paytwice.Options{MaxRequests: 1, Handler: func(env paytwice.Env) http.Handler {
		openCount.Add(1)
		createdCount.Add(1)
		return closableHandler{newService(env), &openCount}
	}})
	require.NoError(t, err)
	assert.Positive(t, createdCount.Load())
	assert.Zero(t, openCount.Load())
}

func TestRunReturnsWhenItsContextIsCanceled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := paytwice.Run(ctx, targetFile, paytwice.Options{Handler: func(paytwice.Env) http.Handler {
		return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { cancel() })
	}})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestRunRejectsInvalidOptions(t *testing.T) {
	t.Parallel()
	returnNoFindings := func(*history.History) []properties.Finding { return nil }
	buildPropertyOptions := func(customProperties ...properties.Property) paytwice.Options {
		return paytwice.Options{Properties: customProperties}
	}
	for expectedError, options := range map[string]paytwice.Options{
		`quick, full or deep, got "fast"`: {Profile: "fast"},
		`process, got "disk"`:             {Faults: []faults.Family{"disk"}},
		"got -1":                          {Plans: new(-1)},
		"can't be negative":               {Stacks: -1},
		`no operation "lend"`:             {Only: []string{"lend"}},
		`"books-agree" is already in use`: buildPropertyOptions(properties.Property{Name: "books-agree", Check: returnNoFindings}),
		`"../x" must be`:                  buildPropertyOptions(properties.Property{Name: "../x", Check: returnNoFindings}),
		"has no Check":                    buildPropertyOptions(properties.Property{Name: "mine"}),
		"returned no handler":             {Handler: func(paytwice.Env) http.Handler { return nil }},
		"no handler":                      {Handler: func(paytwice.Env) http.Handler { runtime.Goexit(); return nil }},
		"panicked: no database":           {Handler: func(paytwice.Env) http.Handler { panic(errors.New("no database")) }},
	} {
		if options.Handler == nil {
			options.Handler = newService
		}
		_, err := paytwice.Run(t.Context(), targetFile, options)
		assert.ErrorContains(t, err, expectedError)
	}
}
