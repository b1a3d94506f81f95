// Package cause infers the probable defect behind a violation from its history alone. It requires the history of a shrunk
// plan, in which every step and fault is necessary.
package cause

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// rule recognizes one defect by its mechanism. It matches if predicate holds and the timeline has every line that citeEvidence cites.
type rule struct {
	lesson, cause string
	predicate     func(*analysis) bool
	// citeEvidence is called only if predicate holds.
	citeEvidence func(*analysis) evidence
}

// InferDiagnosis returns the diagnosis of the first matching rule, or nil.
func InferDiagnosis(h *history.History, f properties.Finding) *verdict.Diagnosis {
	diagnosis, _ := InferWithTimeline(h, f)
	return diagnosis
}

// InferWithTimeline is like InferDiagnosis, and also returns the timeline to whose line numbers the diagnosis refers.
func InferWithTimeline(h *history.History, f properties.Finding) (*verdict.Diagnosis, []timeline.Line) {
	a := newAnalysis(h, f)
	for _, r := range slices.Concat(replicaRules, brokerRules, flowRules, workloadRules, keyRules, providerResponseRules, stateRules, duplicateRules) {
		if !r.predicate(a) {
			continue
		}
		citedEvidence := r.citeEvidence(a)
		lines := timeline.BuildLines(h, f, citedEvidence.references...)
		if text, isShown := citedEvidence.formatText(lines); isShown {
			return &verdict.Diagnosis{Cause: r.cause, Evidence: text, Lesson: r.lesson}, lines
		}
	}
	return nil, timeline.BuildLines(h, f)
}
