// Package page renders a report as one HTML file, with no script and no external resource.
package page

import (
	"embed"
	"html/template"
	"io"
	"strings"

	"github.com/paytwice/paytwice/internal/report/checklist"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/properties"
)

// Page holds the formatted text of a report.
type Page struct {
	Verdict, VerdictLabel, Headline   string
	Target, Version                   string
	PlanCount, PointCount, FiredCount int
	Outcomes                          properties.OutcomeCounts

	// Reasons state why the check is inconclusive, and what to do next.
	Reasons []Fact

	Violations []Case
	// OmittedViolationCount is the number of violations that exceed the page's limit.
	OmittedViolationCount int
	// Sample is one passing plan, which is shown if there is no violation.
	Sample *Case

	Properties          []Property
	Checklist           []checklist.Item
	Scope, CoverageGaps []Fact
	UnstableMessages    []string
	FaultPoints         []Point
}

// Fact is a labeled sentence, optionally followed by a shell command.
type Fact struct{ Label, Text, Command string }

// Property is one row of the table of properties.
type Property struct {
	Name, Status, Result string
	// ViolationNumbers holds the Case.Number of each violation of the property.
	ViolationNumbers []int
}

// Case is the timeline of one history, with its details.
type Case struct {
	// Number is the position of a violation, from 1. It is 0 for the sample.
	Number       int
	Label, Title string
	IsAccepted   bool
	Facts        []Fact
	Lines        []timeline.Line
	Comparison   timeline.Comparison
}

//go:embed page.html page.css
var templateFiles embed.FS

// WriteHTML renders p to w.
func (p Page) WriteHTML(w io.Writer) error {
	// All diagrams share one byte budget, which bounds the page size regardless of the size of the service's messages.
	remainingBytes := maxTotalExcerptBytes
	pageTemplate, err := template.New("page.html").Funcs(template.FuncMap{
		"buildDiagram":   func(lines []timeline.Line) diagram { return buildDiagram(lines, &remainingBytes) },
		"buildFaultMap":  buildFaultMap,
		"splitCodeSpans": splitCodeSpans,
	}).ParseFS(templateFiles, "page.html", "page.css")
	if err != nil {
		return err
	}
	return pageTemplate.Execute(w, p)
}

// span is a substring of a sentence, inside or outside backticks.
type span struct {
	Text   string
	IsCode bool
}

func splitCodeSpans(sentence string) []span {
	parts := strings.Split(sentence, "`")
	if len(parts)%2 == 0 {
		return []span{{Text: sentence}}
	}
	spans := make([]span, len(parts))
	for i, part := range parts {
		spans[i] = span{part, i%2 == 1}
	}
	return spans
}
