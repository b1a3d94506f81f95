package paytwice

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// TestRunFlagSelectsOneProperty runs itself in a subprocess, which reports a violation of no-double-capture and books-agree.
func TestRunFlagSelectsOneProperty(t *testing.T) {
	const summary = "order A was charged twice"
	if check := os.Getenv("PAYTWICE_TEST_CHECK"); check != "" {
		r := &Report{
			Verdict: VerdictViolation,
			Properties: map[string]verdict.Status{
				properties.NoDoubleCapture: verdict.StatusViolated, properties.BooksAgree: verdict.StatusViolated, properties.DistinctKeys: verdict.StatusHeld,
			},
			Violations: []Violation{{Finding: properties.Finding{Property: properties.NoDoubleCapture, Summary: summary}, Also: []string{properties.BooksAgree}}},
		}
		if check == "incomplete" {
			r.SkippedPlans = 1
		}
		reportSubtests(t, r, true)
		return
	}
	runSubtest := func(check, property string) (output string, hasPassed bool) {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$/"+property)
		cmd.Env = append(cmd.Environ(), "PAYTWICE_TEST_CHECK="+check)
		combinedOutput, err := cmd.CombinedOutput()
		return string(combinedOutput), err == nil
	}

	output, hasPassed := runSubtest("complete", properties.DistinctKeys)
	assert.True(t, hasPassed, output)
	assert.NotContains(t, output, summary)

	output, hasPassed = runSubtest("complete", properties.BooksAgree)
	assert.False(t, hasPassed, output)
	assert.Contains(t, output, summary)

	output, hasPassed = runSubtest("incomplete", properties.DistinctKeys)
	assert.False(t, hasPassed, output)
	assert.Contains(t, output, "didn't run all of its plans")
}
