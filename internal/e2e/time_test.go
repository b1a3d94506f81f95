package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/fakeclock"
	"github.com/paytwice/paytwice/internal/testenv"
	"github.com/paytwice/paytwice/mocks/flawed"
)

// replayOnFlawed replays stepsYAML on the named variant, whose target file is changed by the pairs of replacements.
func replayOnFlawed(t *testing.T, variantName string, expectedStatus int, stepsYAML string, replacements ...string) (output string) {
	targetYAML, err := flawed.RenderTargetFile(variantName)
	require.NoError(t, err)
	shell := newTestShell(t, strings.NewReplacer(replacements...).Replace(string(targetYAML)))
	writeFile(t, filepath.Join(shell.dir, "plan.yaml"), "format: 1\ntarget: paytwice.yaml\nsteps: "+stepsYAML)
	return shell.runPaytwice(expectedStatus, "replay", "plan.yaml")
}

func TestARetryUnderAnExpiredKeyChargesAgain(t *testing.T) {
	t.Parallel()
	output := replayOnFlawed(t, flawed.Correct, 1, "[{send: pay, order: A, key: k1, faults: [{fault: downtime, link: provider}]}]",
		"    enforces:", "    key-retention: 200ms\n    enforces:")
	assert.Contains(t, output, "FAIL no-double-capture")
}

func TestAnExpiredHoldIsNoViolation(t *testing.T) {
	t.Parallel()
	if _, err := fakeclock.FindLibrary(); err != nil {
		testenv.SkipOrFail(t, err.Error())
	}
	output := replayOnFlawed(t, flawed.Correct, 0, "[{send: authorize, order: A, key: k1}, {advance: 192h}]",
		"  settle:", "  fake-clock: true\n  settle:", "    enforces:", "    hold-lifetime: 168h\n    enforces:")
	assert.Regexp(t, `(?s)the clock advances by 192h.*hold released`, output)
}
