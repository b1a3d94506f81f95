package runner

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// simulatedDefect has its findings in every plan that contains its requests, except in each passInterval-th run.
type simulatedDefect struct {
	requests     []scenarios.Request
	findings     []properties.Finding
	passInterval int64
}

var (
	requestGenerator = rapid.Custom(func(t *rapid.T) scenarios.Request {
		return scenarios.Request{
			Send: rapid.SampledFrom([]string{"pay", "refund"}).Draw(t, "operation"), Order: "A", Key: "k1",
			Change: rapid.SampledFrom([]string{"", scenarios.ChangeAmount}).Draw(t, "change"), IsAbandoned: rapid.Bool().Draw(t, "isAbandoned"),
		}
	})
	findingGenerator = rapid.Custom(func(t *rapid.T) properties.Finding {
		f := properties.Finding{
			Property: rapid.SampledFrom([]string{properties.NoDoubleCapture, properties.BooksAgree, properties.NoSecretsLogged}).Draw(t, "property"),
			Rule:     rapid.SampledFrom([]string{"first", "second"}).Draw(t, "rule"), Operation: rapid.SampledFrom([]string{"pay", "refund"}).Draw(t, "operation"),
		}
		f.Summary = fmt.Sprintf("the %s rule of %s failed for %s", f.Rule, f.Property, f.Operation)
		return f
	})
	defectGenerator = rapid.Custom(func(t *rapid.T) simulatedDefect {
		return simulatedDefect{
			rapid.SliceOfN(requestGenerator, 1, 2).Draw(t, "requests"), rapid.SliceOfN(findingGenerator, 1, 3).Draw(t, "findings"),
			rapid.SampledFrom([]int64{1 << 40, 3}).Draw(t, "passInterval"),
		}
	})
)

func listSimulatedFindings(defects []simulatedDefect, plan scenarios.Plan, runNumber int64) (findings []properties.Finding) {
	for _, d := range defects {
		lacksRequest := slices.ContainsFunc(d.requests, func(r scenarios.Request) bool {
			return !slices.ContainsFunc(plan.Steps, func(step scenarios.Step) bool { return step.Request == r })
		})
		if !lacksRequest && runNumber%d.passInterval != 0 {
			findings = append(findings, d.findings...)
		}
	}
	return findings
}

func TestEveryAnnouncedFindingIsInEveryReportWhereverTheCheckStops(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	errSignal, withdrawnCount, stoppedCount := errors.New("signal received"), 0, 0
	rapid.Check(t, func(rt *rapid.T) {
		defects := rapid.SliceOfN(defectGenerator, 1, 5).Draw(rt, "defects")
		check := &checkRun{target: &target.Target{}, options: Options{OutputDirectory: t.TempDir(), Progress: report.NewProgress(io.Discard)}}
		if rapid.Bool().Draw(rt, "acceptsProperty") {
			check.target.AcceptedViolations = []target.AcceptedViolation{{Property: properties.BooksAgree, Operation: "pay", Reason: "accepted"}}
		}
		var err error
		check.recorder, err = report.NewRecorder(check.options.OutputDirectory, check.target.AcceptedViolations)
		require.NoError(rt, err)
		defer check.recorder.Close()

		// A signal stops the search and the replays. A budget and --fail-fast stop only the search.
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		var runCount atomic.Int64
		runLimit := rapid.SampledFrom([]int64{1 << 40, 3, 8, 15, 30, 60}).Draw(rt, "runLimit")
		runPlan := func(_ context.Context, plan scenarios.Plan, _ shrinker.ReplayOptions) (*history.History, []properties.Finding) {
			if runNumber := runCount.Add(1); runNumber <= runLimit {
				return &history.History{}, listSimulatedFindings(defects, plan, runNumber)
			}
			cancel(errSignal)
			return nil, nil
		}
		var announcedFindings []properties.Finding
		planShrinker := shrinker.Shrinker{
			ReplayPlan: runPlan, GetParallelism: func() int { return 2 }, PinAmounts: func(plan scenarios.Plan, _ *history.History) scenarios.Plan { return plan },
			Failures: &shrinker.Collector{AcceptedViolations: check.target.AcceptedViolations, OnNewFinding: func(f properties.Finding, _ *history.History) {
				announcedFindings = append(announcedFindings, f)
			}},
		}
		isFailFast := rapid.Bool().Draw(rt, "isFailFast")
		for id, requests := range rapid.SliceOfN(rapid.SliceOfN(requestGenerator, 1, 5), 4, 20).Draw(rt, "plansWithinBudget") {
			var plan scenarios.Plan
			for _, request := range requests {
				plan.Steps = append(plan.Steps, scenarios.Step{Request: request})
			}
			h, findings := runPlan(ctx, plan, shrinker.ReplayOptions{})
			if h == nil {
				break
			}
			record := verdict.PlanRecord{ID: id, History: h, Source: rapid.SampledFrom([]string{"sweep", verdict.SourceRandom}).Draw(rt, "source")}
			planShrinker.Failures.AddRun(plan, record, findings)
			require.NoError(rt, check.recorder.AddRecord(record, properties.Evaluation{Findings: findings}))
			if isFailFast && planShrinker.HasReliableFailure(ctx) {
				break
			}
		}
		result, err := check.finishReport(check.reportFailures(ctx, planShrinker, &replayRunner{}))
		require.Equal(rt, context.Cause(ctx), err)
		if len(announcedFindings) == 0 {
			return
		}
		requireFindingsInOutputs(rt, announcedFindings, result)
		if withdrawnCount += len(result.Withdrawn); err != nil {
			stoppedCount++
			require.NotEqual(rt, verdict.Pass, result.Verdict)
		}
	})
	assert.Positive(t, withdrawnCount)
	assert.Positive(t, stoppedCount)
}

// requireFindingsInOutputs requires that each finding is a violation, is withdrawn, or is shown by the plan of a violation.
func requireFindingsInOutputs(t *rapid.T, findings []properties.Finding, result *report.Report) {
	var terminalOutput strings.Builder
	report.Print(&terminalOutput, result)
	outputs := map[string]string{"terminal": terminalOutput.String()}
	for _, name := range []string{outputdir.ReportFile, outputdir.JUnitFile, outputdir.PageFile, outputdir.SummaryFile} {
		content, err := os.ReadFile(filepath.Join(result.Dir, name))
		require.NoError(t, err)
		outputs[name] = string(content)
	}
	var savedReport report.Report
	require.NoError(t, json.Unmarshal([]byte(outputs[outputdir.ReportFile]), &savedReport))
	for _, f := range findings {
		expectedTexts := []string{f.Summary}
		if i := slices.IndexFunc(savedReport.Withdrawn, func(other verdict.WithdrawnFinding) bool { return other.Summary == f.Summary }); i >= 0 {
			require.NotEmpty(t, savedReport.Withdrawn[i].Reason)
			expectedTexts = append(expectedTexts, savedReport.Withdrawn[i].Reason)
		}
		for name, output := range outputs {
			for _, text := range expectedTexts {
				require.Contains(t, output, text, name)
			}
		}
	}
}
