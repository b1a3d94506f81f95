package report

import (
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/checklist"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

const uncheckedBalanceNote = "The balance in some plans, whose expected change can't be computed: an amount is unknown, or their outcomes allow too many totals."

// buildReport aggregates the plans' digests and adds the verdict.
func (r *Recorder) buildReport(digests []*digest, scope Scope, runResult RunResult) (*Report, error) {
	report := &Report{
		Format: Format, Seconds: runResult.Seconds, Sources: map[string]int{}, Scope: scope, Accept: r.acceptedViolations,
		Notes: runResult.Notes, Orders: runResult.Orders, Prefixes: strings.Fields(runResult.Prefix), SkippedPlans: runResult.SkippedPlanCount,
		NextStep: runResult.NextStep, findingsByPoint: map[verdict.Point][]properties.Finding{},
		Withdrawn: runResult.Withdrawn,
	}
	input := verdict.Input{
		Points: scope.Points, RepresentedCounts: scope.RepresentedCounts, IsShard: scope.Shards > 1, PropertyNames: report.ListPropertyNames(),
		Violations: runResult.Violations, RunReasons: runResult.InconclusiveReasons,
		Gaps: scope.Gaps, AcceptedGaps: scope.AcceptedGaps, SkippedPlanCount: runResult.SkippedPlanCount,
		WasInterrupted: runResult.NextStep != "", EnableHints: scope.EnableHints,
		LoadHistory: func(planID int) (*history.History, error) {
			record, err := r.LoadRecord(planID)
			return record.History, err
		},
	}
	var evidence checklist.Evidence
	var sample *digest
	for _, d := range digests {
		input.Plans = append(input.Plans, d.summary)
		if !d.hasRun {
			continue
		}
		if sample == nil || d.sampleScore > sample.sampleScore {
			sample = d
		}
		if d.point != nil && len(d.findings) > 0 {
			report.findingsByPoint[*d.point] = append(report.findingsByPoint[*d.point], d.findings...)
		}
		if d.isBalanceUnchecked {
			report.Scope.Limitations = appendUnique(slices.Clip(report.Scope.Limitations), uncheckedBalanceNote)
		}
		evidence.AddCounts(d.evidence)
		if report.Plans++; d.isEarlier {
			report.EarlierPlans++
		}
		report.Sources[d.source]++
		report.OutcomeCounts.AddCounts(d.outcomeCounts)
	}
	decision, err := verdict.DecideCheck(input)
	if err != nil {
		return nil, err
	}
	report.Verdict, report.Properties, report.EnableHints = decision.Verdict, decision.Statuses, decision.EnableHints
	report.Violations, report.InconclusiveReasons, report.Gaps, report.Sweep = decision.Violations, decision.Reasons, decision.Gaps, decision.Sweep
	if report.isExhaustive() {
		report.Fixed = verdict.ListFixedEntries(scope.Baseline, report.Violations)
	}
	if sample != nil {
		if report.sample, err = input.LoadHistory(sample.id); err != nil {
			return nil, err
		}
		report.TargetSettings = report.sample.Settings
	}
	report.Checklist = evidence.EvaluateQuestions(report.buildChecklistOutcome())
	for i, v := range report.Violations {
		report.Violations[i].Likely = inferCause(v)
	}
	return report, nil
}

func (r *Report) buildChecklistOutcome() checklist.Outcome {
	outcome := checklist.Outcome{Statuses: r.Properties, EnableHints: r.EnableHints, MaxCalls: r.TargetSettings.MaxCallCount}
	for _, v := range slices.Concat(r.ListViolations(properties.NoDoubleCapture), r.ListViolations(properties.NoDoubleEffect)) {
		outcome.HasRaceViolation = outcome.HasRaceViolation || v.History != nil && slices.ContainsFunc(v.History.Faults, func(fault history.InjectedFault) bool { return faults.HasTrait(fault, faults.CreatesRace) })
	}
	return outcome
}
