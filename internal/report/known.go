package report

import (
	"fmt"
	"strings"

	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

// isExhaustive reports whether every plan for every operation and fault ran to a result, so that a missing violation is evidence.
func (r *Report) isExhaustive() bool {
	return r.Scope.Shards <= 1 && !r.Scope.IsRestricted && r.SkippedPlans == 0 && r.Sweep.CountSkipped() == 0 && len(r.InconclusiveReasons) == 0
}

// listKnownFacts returns the entries of the baseline that are fixed, and what the entries of `accept:` match.
func (r *Report) listKnownFacts() (facts []fact) {
	for _, entry := range r.Fixed {
		fixedFact := newFact("Fixed", strings.TrimSuffix(fmt.Sprintf("%s (%s)", entry.Name, entry.Reason), " ()")+" no longer fails.")
		if r.Scope.UpdateCommand != "" {
			fixedFact.Text, fixedFact.Command = fixedFact.Text+" Remove it from the baseline:", timeline.EscapeText(r.Scope.UpdateCommand)
		}
		facts = append(facts, fixedFact)
	}
	if r.isExhaustive() {
		for _, entry := range verdict.ListUnusedAcceptances(r.Accept, r.Violations) {
			facts = append(facts, newFact("Unused", fmt.Sprintf("The `accept:` entry for %s matched no violation. Delete it.", strings.TrimSuffix(entry.Property+" of "+entry.Operation, " of "))))
		}
	}
	for _, v := range r.Violations {
		if v.Accepted != "" && v.Known == "" {
			return append(facts, newFact("Note", "`accept:` mutes every violation of its property and operation, including new ones. `--update-baseline` accepts only today's defects."))
		}
	}
	return facts
}
