package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paytwice/paytwice/internal/report/page"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

// This file formats the sentences that the terminal, the page and the summaries share. All are escaped for printing.

type fact = page.Fact

// sourceLabels maps the stored names of plan sources to their display names, where these differ.
var sourceLabels = map[string]string{"drawn": "random"}

func newFact(label, text string) fact { return fact{Label: label, Text: timeline.EscapeText(text)} }

func formatCount(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

func formatList(items []string) string {
	if lastIndex := len(items) - 1; lastIndex > 0 {
		return strings.Join(items[:lastIndex], ", ") + " and " + items[lastIndex]
	}
	return strings.Join(items, "")
}

func formatDuration(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}

func (r *Report) getVerdictLabel() string {
	return map[verdict.Verdict]string{verdict.Pass: "PASS", verdict.Fail: "FAIL", verdict.Inconclusive: "INCONCLUSIVE"}[r.Verdict]
}

// formatHeadline returns the verdict as one sentence.
func (r *Report) formatHeadline() string {
	unacceptedViolations := verdict.SelectUnacceptedViolations(r.Violations)
	switch {
	case len(unacceptedViolations) > 1:
		return fmt.Sprintf("%s, and %s", formatSummary(unacceptedViolations[0]), formatCount(len(unacceptedViolations)-1, "more violation"))
	case len(unacceptedViolations) == 1:
		return formatSummary(unacceptedViolations[0])
	case r.Verdict == verdict.Inconclusive:
		return "no violation was found, but the check is incomplete"
	default:
		return r.formatPassClaim()
	}
}

// formatPassClaim returns what a pass has shown. It mentions money only if a ledger was available.
func (r *Report) formatPassClaim() string {
	var claim string
	switch {
	case r.Scope.Shards > 1:
		return fmt.Sprintf("shard %d of %d found no violation; only the merge of all shards is a verdict", r.Scope.Shard, r.Scope.Shards)
	case len(r.Violations) > 0:
		claim = "no violation was found apart from " + formatCount(len(r.Violations), "accepted violation")
	case r.TargetSettings.HasLedger:
		claim = "no money moved twice, and none was lost"
	case r.TargetSettings.HasLookup:
		claim = "the service's records and responses show no duplicated or lost operation; no provider was observed"
	default:
		claim = "the service's responses show no duplicated or lost operation; no provider was observed"
	}
	claim = fmt.Sprintf("in %s, %s", formatCount(r.Plans, "plan"), claim)
	if len(r.Gaps) > 0 {
		claim += " (" + formatCount(len(r.Gaps), "accepted coverage gap") + ")"
	}
	return claim
}

// listScopeFacts returns the check's parameters, its plan counts and the evidence that the verdict is based on.
func (r *Report) listScopeFacts() []fact {
	var sources []string
	for _, source := range slices.Sorted(maps.Keys(r.Sources)) {
		sources = append(sources, fmt.Sprintf("%d %s", r.Sources[source], cmp.Or(sourceLabels[source], source)))
	}
	parameters := fmt.Sprintf("%s, profile %s, seed %d", r.Scope.Target, r.Scope.Profile, r.Scope.Seed)
	if r.Scope.Shards > 1 {
		parameters += fmt.Sprintf(", shard %d of %d", r.Scope.Shard, r.Scope.Shards)
	}
	planSummary := fmt.Sprintf("%d in %s", r.Plans, formatDuration(r.Seconds))
	if len(sources) > 0 {
		planSummary += ": " + strings.Join(sources, ", ")
	}
	facts := []fact{
		newFact("Target", parameters),
		newFact("Plans", planSummary),
		newFact("Sweep", r.formatSweep()),
		newFact("Evidence", r.describeEvidence()),
		newFact("Outcomes", fmt.Sprintf("%s: %d recovered, %d compensated, %d parked",
			formatCount(r.OutcomeCounts.Operations, "operation"), r.OutcomeCounts.Recovered, r.OutcomeCounts.Compensated, r.OutcomeCounts.Parked)),
	}
	if r.Orders > 0 && len(r.Prefixes) > 0 {
		facts = append(facts, newFact("Created", formatCount(r.Orders, "order")+", with references that start "+strings.Join(r.Prefixes, " or ")))
	}
	return facts
}

func (r *Report) formatSweep() string {
	text := fmt.Sprintf("%d of %d fault points fired, at %s", r.Sweep.Fired, r.Sweep.Points, formatCount(r.Sweep.Messages, "message"))
	if len(r.Scope.Faults) > 0 {
		text += " (" + strings.Join(r.Scope.Faults, ", ") + ")"
	}
	if r.Sweep.Represented > 0 {
		text += fmt.Sprintf("; they represent %d more", r.Sweep.Represented)
	}
	if skippedCount := r.Sweep.CountSkipped(); skippedCount > 0 {
		text += fmt.Sprintf("; %d not run", skippedCount)
	}
	return text
}

func (r *Report) describeEvidence() string {
	switch {
	case r.Plans == 0:
		return "none, because no plan ran"
	case r.TargetSettings.HasLedger && r.TargetSettings.HasLookup:
		return "the provider's ledger, the service's records and its responses"
	case r.TargetSettings.HasLedger:
		return "the provider's ledger and the service's responses"
	case r.TargetSettings.HasLookup:
		return "the service's records and responses; no provider's ledger was available"
	default:
		return "the service's responses; no provider's ledger and no records were available"
	}
}

// listNotes returns the withdrawn findings, the state of the accepted ones, and the notes on the target and on the run.
func (r *Report) listNotes() []fact {
	facts := append(r.listWithdrawnFacts(), r.listKnownFacts()...)
	for _, note := range slices.Concat(r.Scope.Notes, r.Notes) {
		facts = append(facts, newFact("Note", note))
	}
	return facts
}

// listCoverageFacts returns what the check doesn't cover: the unchecked properties, the limitations, the accepted gaps
// and, unless they are under the headline, the inconclusive reasons.
func (r *Report) listCoverageFacts() (facts []fact) {
	facts = r.listUncheckedFacts()
	for _, limitation := range r.Scope.Limitations {
		facts = append(facts, newFact("Untested", limitation))
	}
	if unexercisedCount := r.Sweep.Unexercised; unexercisedCount > 0 {
		facts = append(facts, newFact("Untested", formatCount(unexercisedCount, "timeout")+" couldn't be exercised: the sender didn't time out within the limit"))
	}
	if unstableCount := len(r.Scope.Unstable); unstableCount > 0 {
		facts = append(facts, newFact("Untested", formatCount(unstableCount, "message")+" occurred in only some runs and got few faults or none; the page lists them"))
	}
	for _, gap := range r.Gaps {
		if gap.Accepted != "" {
			facts = append(facts, newFact("Accepted", gap.Text+". Reason: "+gap.Accepted))
		}
	}
	if r.Verdict != verdict.Inconclusive {
		facts = append(facts, r.listInconclusiveFacts()...)
	}
	return facts
}

// listUncheckedFacts returns one fact for each reason why properties are unchecked.
func (r *Report) listUncheckedFacts() (facts []fact) {
	var hints []string
	namesByHint := map[string][]string{}
	for _, name := range r.ListPropertyNames() {
		if hint := r.EnableHints[name]; r.Properties[name] == verdict.StatusUnchecked {
			hints, namesByHint[hint] = appendUnique(hints, hint), append(namesByHint[hint], name)
		}
	}
	for _, hint := range hints {
		facts = append(facts, newFact("Unchecked", strings.Join(namesByHint[hint], ", ")+": "+hint))
	}
	return facts
}

// listVerdictReasons returns the facts under the headline. Only an inconclusive check has any.
func (r *Report) listVerdictReasons() []fact {
	if r.Verdict != verdict.Inconclusive {
		return nil
	}
	return r.listInconclusiveFacts()
}

func (r *Report) listInconclusiveFacts() (facts []fact) {
	for _, reason := range r.InconclusiveReasons {
		facts = append(facts, newFact("Undecided", formatReason(reason)), newFact("Fix", reason.Fix))
	}
	return removeEmptyFacts(append(facts, newFact("Next", r.NextStep))...)
}

// mayBePartial reports whether plans may have been skipped, for example by --fail-fast or --budget. Only a pass
// guarantees that every plan ran.
func (r *Report) mayBePartial() bool { return r.Verdict != verdict.Pass }

func (r *Report) formatPropertyResult(property string) string {
	switch status := r.Properties[property]; {
	case r.HasOnlyAcceptedViolations(property):
		return "violated, accepted"
	case status == verdict.StatusHeld && r.mayBePartial():
		return "unrefuted in " + formatCount(r.Plans, "plan")
	default:
		return string(status)
	}
}

func removeEmptyFacts(facts ...fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Text+f.Command == "" })
}

func formatReason(reason verdict.Reason) string {
	text := reason.Text
	if reason.Property != "" {
		text = fmt.Sprintf("%s, in %s: %s", reason.Property, formatCount(reason.PlanCount, "plan"), text)
	}
	return timeline.EscapeText(text)
}
