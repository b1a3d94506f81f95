package report

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

// maxDetailedViolations is the number of violations that the page and the summary show in full. GitHub limits a summary to 1 MiB.
const maxDetailedViolations = 20

var backtickRunPattern = regexp.MustCompile("`+")

// buildFence returns a run of at least minLength backticks that is longer than any run in text.
func buildFence(text string, minLength int) string {
	for _, backtickRun := range backtickRunPattern.FindAllString(text, -1) {
		minLength = max(minLength, len(backtickRun)+1)
	}
	return strings.Repeat("`", minLength)
}

// writeCodeBlock writes text as a fenced block, in which a service's output can't be rendered as links, images or HTML.
func writeCodeBlock(w io.Writer, text string) {
	fmt.Fprintf(w, "\n%s\n%s%[1]s\n", buildFence(text, 3), text)
}

func writeFactBlock(w io.Writer, facts []fact) {
	if len(facts) > 0 {
		var text strings.Builder
		newPrinter(&text).printFacts(facts)
		writeCodeBlock(w, text.String())
	}
}

// renderMarkdown returns the summary for a CI job's page.
func renderMarkdown(r *Report) ([]byte, error) {
	var buffer bytes.Buffer
	headline := r.formatHeadline()
	fmt.Fprintf(&buffer, "## paytwice: %s\n\n%s %s %[2]s\n", r.getVerdictLabel(), buildFence(headline, 1), headline)
	writeFactBlock(&buffer, r.listVerdictReasons())
	buffer.WriteString("\n| Property | Result |\n|---|---|\n")
	for _, name := range r.ListPropertyNames() {
		result := r.formatPropertyResult(name)
		if r.Properties[name] == verdict.StatusViolated {
			result = "**" + result + "**"
		}
		name = strings.ReplaceAll(timeline.EscapeText(name), "|", `\|`)
		fmt.Fprintf(&buffer, "| %s %s %[1]s | %[3]s |\n", buildFence(name, 1), name, result)
	}
	for _, v := range r.Violations[:min(len(r.Violations), maxDetailedViolations)] {
		var details strings.Builder
		PrintViolation(&details, v)
		writeCodeBlock(&buffer, details.String())
	}
	if omittedCount := len(r.Violations) - maxDetailedViolations; omittedCount > 0 {
		fmt.Fprintf(&buffer, "\n%s has %s.\n", outputdir.ReportFile, formatCount(omittedCount, "more violation"))
	}
	writeFactBlock(&buffer, slices.Concat(r.listOmittedViolationFacts(), r.listScopeFacts(), r.listNotes(), r.listCoverageFacts()))
	return buffer.Bytes(), nil
}
