package runner

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

func TestTimeoutIsAViolationOnlyIfAReplayRepeatsIt(t *testing.T) {
	b := historytest.NewBuilder()
	b.Settings.SettleTimeout = time.Second
	b.FinishAttempt(b.StartAttempt(b.AddPayment("k1")), 0, "")
	evaluation := properties.EvaluateHistory(b.History)
	require.Equal(t, properties.Unfinished, evaluation.Findings[0].Firmness)

	for expectedVerdict, replayFindings := range map[verdict.Verdict][]properties.Finding{verdict.Inconclusive: nil, verdict.Fail: evaluation.Findings} {
		check := &checkRun{target: &target.Target{}, options: Options{OutputDirectory: t.TempDir(), Progress: report.NewProgress(io.Discard)}}
		var err error
		check.recorder, err = report.NewRecorder(check.options.OutputDirectory, nil)
		require.NoError(t, err)
		planShrinker := shrinker.Shrinker{
			ReplayPlan: func(context.Context, scenarios.Plan, shrinker.ReplayOptions) (*history.History, []properties.Finding) {
				return b.History, replayFindings
			},
			GetParallelism: func() int { return 2 }, PinAmounts: func(plan scenarios.Plan, _ *history.History) scenarios.Plan { return plan },
			Failures: &shrinker.Collector{OnNewFinding: func(properties.Finding, *history.History) {}},
		}
		record := verdict.PlanRecord{History: b.History, Source: "sweep"}
		planShrinker.Failures.AddRun(scenarios.Plan{Steps: []scenarios.Step{{Request: scenarios.Request{Send: "pay", Order: "A", Key: "k1"}}}}, record, evaluation.Findings)
		require.NoError(t, check.recorder.AddRecord(record, evaluation))
		result, err := check.finishReport(check.reportFailures(t.Context(), planShrinker, &replayRunner{}))
		require.NoError(t, err)
		assert.Equal(t, expectedVerdict, result.Verdict)
		assert.Equal(t, replayFindings == nil, len(result.Withdrawn) == 1)
	}
}
