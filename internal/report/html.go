package report

import (
	"bytes"

	"github.com/paytwice/paytwice/internal/report/page"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// renderHTML formats the report's text, and passes it to the page package for layout.
func renderHTML(r *Report) ([]byte, error) {
	p := page.Page{
		Verdict: string(r.Verdict), VerdictLabel: r.getVerdictLabel(), Headline: r.formatHeadline(), Target: timeline.EscapeText(r.Scope.Target),
		Version:   timeline.EscapeText(r.Scope.Version),
		PlanCount: r.Plans, PointCount: r.Sweep.Points, FiredCount: r.Sweep.Fired, Outcomes: r.OutcomeCounts,
		Scope: append(r.listScopeFacts(), r.listNotes()...), CoverageGaps: r.listCoverageFacts(), Checklist: r.Checklist, Reasons: r.listVerdictReasons(),
		OmittedViolationCount: max(0, len(r.Violations)-maxDetailedViolations),
	}
	if skippedCount := r.Sweep.CountSkipped(); skippedCount > 0 {
		p.CoverageGaps = append(p.CoverageGaps, newFact("Not run", formatCount(skippedCount, "fault point")+", because the check ended first"))
	}
	p.Scope = append(p.Scope, r.listOmittedViolationFacts()...)
	for _, name := range r.Scope.Unstable {
		p.UnstableMessages = append(p.UnstableMessages, timeline.EscapeText(name))
	}
	detailedViolations := r.Violations[:min(len(r.Violations), maxDetailedViolations)]
	for _, name := range r.ListPropertyNames() {
		property := page.Property{Name: timeline.EscapeText(name), Status: string(r.Properties[name]), Result: r.formatPropertyResult(name)}
		for i, v := range detailedViolations {
			if v.HasProperty(name) {
				property.ViolationNumbers = append(property.ViolationNumbers, i+1)
			}
		}
		p.Properties = append(p.Properties, property)
	}
	for i, v := range detailedViolations {
		lines := buildTimeline(v)
		p.Violations = append(p.Violations, page.Case{
			Number: i + 1, Label: timeline.EscapeText(v.Property), Title: formatSummary(v), IsAccepted: v.Accepted != "",
			Facts: listViolationFacts(v, lines, r.buildPageReplayFact(v)), Lines: lines, Comparison: timeline.BuildComparison(v.History, v.Finding),
		})
	}
	if len(p.Violations) == 1 && p.Violations[0].Title == p.Headline {
		p.Violations[0].Title = ""
	}
	if h := r.sample; h != nil && len(r.Violations) == 0 {
		p.Sample = &page.Case{
			Label: "one of the plans", Title: timeline.EscapeText(h.Plan),
			Lines: timeline.BuildLines(h, properties.Finding{}), Comparison: timeline.BuildComparison(h, properties.Finding{}),
		}
	}
	for _, point := range r.Sweep.Map {
		if point.State != verdict.PointNotRun || r.Scope.Shards <= 1 {
			p.FaultPoints = append(p.FaultPoints, r.buildPagePoint(point))
		}
	}
	var content bytes.Buffer
	err := p.WriteHTML(&content)
	return content.Bytes(), err
}

func (r *Report) buildPagePoint(result verdict.PointResult) page.Point {
	point := page.Point{PointResult: result}
	if violationNumber := r.findViolationNumber(result.Point); violationNumber <= maxDetailedViolations && result.State == verdict.PointFiredWithViolation {
		point.ViolationNumber = violationNumber
	}
	for _, text := range []*string{&point.Flow, (*string)(&point.Link), &point.LinkName, &point.Message, &point.Fault} {
		*text = timeline.EscapeText(*text)
	}
	return point
}
