package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// PrintReplay writes the result of one run of a plan, and returns its exit status.
func PrintReplay(w io.Writer, h *history.History, evaluation properties.Evaluation) int {
	decision := verdict.DecideReplay(h, evaluation.Findings)
	if decision.Verdict == verdict.Fail {
		PrintViolation(w, decision.Violations[0])
		return decision.Verdict.GetExitStatus()
	}
	newPrinter(w).printTimeline(timeline.BuildLines(h, properties.Finding{}))
	var reasons, fixes []string
	for _, reason := range decision.Reasons {
		reasons, fixes = append(reasons, reason.Text), appendUnique(fixes, reason.Fix)
	}
	if decision.Verdict == verdict.Inconclusive {
		fmt.Fprintf(w, "\nINCONCLUSIVE: %s\n", timeline.EscapeText(strings.Join(reasons, "; ")))
		if text := strings.TrimSpace(strings.Join(fixes, " ")); text != "" {
			fmt.Fprintln(w, text)
		}
	} else {
		fmt.Fprintln(w, "\nPASS: no property was violated.")
	}
	return decision.Verdict.GetExitStatus()
}
