package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/reference"
	"github.com/paytwice/paytwice/scenarios"
)

func startReferenceRunner(t *testing.T) *runner.Runner {
	// With the file's short timeouts, a lease can expire in a fault-free run on a loaded machine, which changes the flow.
	timeouts := regexp.MustCompile(`(PAYCORE_(CALL|DATABASE)_TIMEOUT): \w+`)
	content := regexp.MustCompile(`.*(KEY_LIFE|key-retention): .*`).ReplaceAll(timeouts.ReplaceAll(reference.TargetFile, []byte("$1: 2s")), nil)
	referenceTarget, err := target.ParseContent("reference", ".", content)
	require.NoError(t, err)
	planRunner, err := runner.StartRunner(t.Context(), referenceTarget, runner.Settings{
		OperationNames: []string{"pay"}, StackLimit: 2, Options: stack.Options{Executable: getBinaryPath(t)},
	})
	require.NoError(t, err)
	t.Cleanup(func() { planRunner.Close() })
	require.NoError(t, planRunner.DiscoverOperations(t.Context()))
	require.NoError(t, planRunner.DiscoverFlows(t.Context(), scenarios.Full))
	return planRunner
}

func TestTheReferencePassesRandomPlansUnderRapidCheck(t *testing.T) {
	t.Parallel()
	planRunner := startReferenceRunner(t)
	activationCount := 0
	planGenerator := planRunner.GetServiceProfile().NewPlanGenerator()
	rapid.Check(t, func(t *rapid.T) {
		result, err := planRunner.RunPlan(t.Context(), planGenerator.Draw(t, "plan"), executor.RunOptions{IsExclusive: true})
		require.NoError(t, err)
		for _, f := range result.Evaluation.Findings {
			// rapid shrinks only while the message stays the same, and a summary contains amounts that differ between runs.
			if f.IsViolation(result.History.Settings) || f.IsInconclusive(result.History.Settings) {
				t.Log(f.Summary, f.Why)
				t.Fatal(f.Property)
			}
		}
		for _, fault := range result.History.Faults {
			activationCount += len(fault.Activations)
		}
	})
	require.Positive(t, activationCount)
}

func TestFaultIsInjectedIntoABatchedWrite(t *testing.T) {
	t.Parallel()
	planRunner := startReferenceRunner(t)
	plans := planRunner.GetServiceProfile().BuildNamedPlans()
	i := slices.IndexFunc(plans, func(p scenarios.Plan) bool {
		return strings.Contains(p.Name, "batched write, lose-reply reset at store WITH saved")
	})
	require.GreaterOrEqual(t, i, 0)
	// Under CPU load the other writes may arrive too late for the batch.
	for range 20 {
		result, err := planRunner.RunPlan(t.Context(), plans[i], executor.RunOptions{IsExclusive: true, ExpectsFaults: true})
		require.NoError(t, err)
		h := result.History
		require.Empty(t, result.Evaluation.Findings)
		if activations := h.Faults[0].Activations; len(activations) > 0 && regexp.MustCompile(`^SELECT [23]$`).MatchString(h.Messages[activations[0].Index].Response) {
			return
		}
	}
	t.Fatal("the lost response was never that of a batched write")
}
