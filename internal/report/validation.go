package report

import (
	"fmt"
	"io"

	"github.com/fatih/color"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
)

// ValidationSummary is the result of `paytwice validate`.
type ValidationSummary struct {
	verdict.Decision
	Limitations  []string
	CheckCommand string
}

// AddGaps makes the validation inconclusive if one of gaps would do that to a check. A gap that a plan may yet cover is a limitation.
func (s *ValidationSummary) AddGaps(gaps []verdict.Gap, acceptedGaps []target.AcceptedGap) {
	for _, gap := range gaps {
		switch {
		case gap.FindAcceptReason(acceptedGaps) != "":
		case gap.IsProvisional:
			s.Limitations = append(s.Limitations, fmt.Sprintf("Unless a fault changes it, a check is inconclusive: %s. %s", gap.Text, gap.FormatFix()))
		default:
			if s.Reasons = append(s.Reasons, verdict.Reason{Kind: verdict.ReasonGap, Text: gap.Text, Fix: gap.FormatFix()}); s.Verdict == verdict.Pass {
				s.Verdict = verdict.Inconclusive
			}
		}
	}
}

// PrintLimitations writes what a check of the target would leave untested.
func (s ValidationSummary) PrintLimitations(w io.Writer) {
	var facts []fact
	for _, text := range s.Limitations {
		facts = append(facts, newFact("Untested", text))
	}
	fmt.Fprintln(w)
	newPrinter(w).printFacts(facts)
}

// PrintVerdict writes any violation, the verdict with its reasons, and the next command.
func (s ValidationSummary) PrintVerdict(w io.Writer) {
	p := newPrinter(w)
	fmt.Fprintln(p)
	switch s.Verdict {
	case verdict.Fail:
		p.printViolation(s.Violations[0])
		fmt.Fprintf(p, "\n%s: a property is violated with no fault. If the target file is right, run: %s\n", p.applyStyle("FAIL", color.FgRed, color.Bold), s.CheckCommand)
	case verdict.Inconclusive:
		fmt.Fprintf(p, "%s: a check of this target can't pass.\n", p.applyStyle("INCONCLUSIVE", color.FgYellow, color.Bold))
	default:
		fmt.Fprintf(p, "%s: the fault-free runs match the target file. No fault was tested; for that, run: %s\n", p.applyStyle("VALID", color.FgGreen, color.Bold), s.CheckCommand)
	}
	for _, reason := range s.Reasons {
		p.printFacts(removeEmptyFacts(newFact("Because", reason.Text), newFact("Fix", reason.Fix)))
	}
}
