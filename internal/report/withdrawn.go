package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

// listWithdrawnFacts returns a fact for each withdrawn finding.
func (r *Report) listWithdrawnFacts() (facts []fact) {
	for _, f := range r.Withdrawn {
		facts = append(facts, newFact("Withdrawn", fmt.Sprintf("%s: %s. %s", f.Symptom, f.Summary, f.Reason)))
	}
	return facts
}

// listOmittedViolationFacts returns a fact for each violation that the page and the summary don't show in full.
func (r *Report) listOmittedViolationFacts() (facts []fact) {
	for _, v := range r.Violations[min(len(r.Violations), maxDetailedViolations):] {
		facts = append(facts, newFact("Violation", strings.TrimSuffix(fmt.Sprintf("%s: %s; %s", v.Property, formatSummary(v), describeOtherFindings(v)), "; ")))
	}
	return facts
}

// listWithdrawnCases returns a skipped test case for each withdrawn finding.
func (r *Report) listWithdrawnCases() (cases []junitCase) {
	for _, f := range r.Withdrawn {
		cases = append(cases, junitCase{
			Name:    timeline.EscapeText("withdrawn: " + f.String()),
			Skipped: newSkippedOutcome(f.Summary + ". " + f.Reason),
		})
	}
	return cases
}

func (r *Report) describeWithdrawnFindings(property string) string {
	var texts []string
	for _, f := range r.Withdrawn {
		if f.Property == property {
			texts = append(texts, f.Summary+". "+f.Reason)
		}
	}
	return strings.Join(texts, " ")
}

// describeOtherFindings returns the other findings of v's history, or only their properties if an earlier version saved v.
func describeOtherFindings(v verdict.Violation) string {
	var texts []string
	for _, f := range v.OtherFindings {
		texts = append(texts, f.Property+": "+shortenIdentifiers(v, f.Summary))
	}
	return cmp.Or(strings.Join(texts, "; "), formatList(v.Also))
}
