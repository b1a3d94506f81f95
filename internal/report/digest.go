package report

import (
	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/checklist"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// digest is the subset of a plan's record that is retained in memory until the report is built.
type digest struct {
	id       int
	location byteRange
	source   string
	// hasRun is false for a skipped plan.
	hasRun                        bool
	isEarlier, isBalanceUnchecked bool
	summary                       verdict.PlanSummary
	outcomeCounts                 properties.OutcomeCounts
	evidence                      checklist.Evidence
	// sampleScore ranks the plan as a candidate for the page's sample.
	sampleScore int
	// point is nil unless the plan is in the sweep. findings holds its violating findings, without their evidence.
	point    *verdict.Point
	findings []properties.Finding
}

func newDigest(record verdict.PlanRecord, evaluation properties.Evaluation, acceptedViolations []target.AcceptedViolation) *digest {
	d := &digest{id: record.ID, source: record.Source, hasRun: record.History != nil, summary: verdict.SummarizePlan(record, evaluation, acceptedViolations), outcomeCounts: evaluation.Counts}
	if d.isEarlier = record.IsEarlier; d.hasRun {
		d.evidence, d.sampleScore = checklist.CollectEvidence(record.History), computeSampleScore(record.History, evaluation)
		d.point, d.isBalanceUnchecked = record.Point, evaluation.IsBalanceUnchecked
		for _, f := range verdict.SelectViolatingFindings(record.History, evaluation.Findings) {
			d.findings = append(d.findings, properties.Finding{Property: f.Property, Rule: f.Rule, Operation: f.Operation})
		}
	}
	return d
}

// computeSampleScore returns the highest score for a short history in which a single fault dropped a provider's response and
// the service recovered.
func computeSampleScore(h *history.History, evaluation properties.Evaluation) int {
	score := 10*min(1, evaluation.Counts.Recovered) - len(h.Operations)
	if len(h.Faults) == 1 && len(h.Faults[0].Activations) == 1 {
		score += 10
		if faults.HasTrait(h.Faults[0], faults.LosesResponse) && !faults.HasTrait(h.Faults[0], faults.AwaitsSenderTimeout) {
			score += 20
		}
		if h.Faults[0].Role == history.Provider {
			score += 15
		}
	}
	return score
}
