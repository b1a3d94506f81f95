package report

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/internal/report/cause"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/verdict"
)

func shortenIdentifiers(v verdict.Violation, sentence string) string {
	if v.History == nil {
		return timeline.EscapeText(sentence)
	}
	return timeline.NewAliases(v.History).ReplaceIDs(sentence)
}

func formatSummary(v verdict.Violation) string { return shortenIdentifiers(v, v.Summary) }

// listViolationFacts returns the facts that follow a violation's timeline: the evidence, then the probable cause, then the replay
// command.
func listViolationFacts(v verdict.Violation, lines []timeline.Line, replayFact fact) []fact {
	var probableCause, causeEvidence fact
	if diagnosis := inferCause(v); diagnosis != nil {
		probableCause, causeEvidence = newFact("Likely", diagnosis.Cause), newFact("Because", diagnosis.Evidence)
		if diagnosis.Lesson != "" {
			probableCause.Text, probableCause.Command = diagnosis.Cause+" Lesson:", "paytwice learn "+diagnosis.Lesson
		}
	}
	var facts []fact
	for _, row := range timeline.BuildBalanceRows(v.History, v.Finding) {
		facts = append(facts, newFact("Balance", row.Subject+": "+row.Outcome))
	}
	return append(facts, removeEmptyFacts(
		newFact("Why", strings.TrimSpace(shortenIdentifiers(v, v.Why)+" "+formatLineReferences(timeline.ListEvidenceNumbers(lines)))),
		newFact("Also", describeOtherFindings(v)),
		newFact("Accepted", v.Accepted),
		probableCause,
		causeEvidence,
		newFact("Shrunk", describeShrinking(v)),
		replayFact,
		newFact("Replay", describeVariables(v)),
	)...)
}

// canInferCause is false for a plan that wasn't shrunk or didn't fail again, since the rules assume that every step and fault is necessary.
func canInferCause(v verdict.Violation) bool {
	return v.History != nil && v.Replays.Failed > 0
}

func inferCause(v verdict.Violation) *verdict.Diagnosis {
	if !canInferCause(v) {
		return nil
	}
	return cause.InferDiagnosis(v.History, v.Finding)
}

func formatLineReferences(lineNumbers []int) string {
	const maxReferences = 8
	var items []string
	for _, lineNumber := range lineNumbers[:min(len(lineNumbers), maxReferences)] {
		items = append(items, strconv.Itoa(lineNumber))
	}
	if len(lineNumbers) > maxReferences {
		items = append(items, "on")
	}
	if len(items) == 0 {
		return ""
	}
	return "See " + formatList(items) + "."
}

func describeShrinking(v verdict.Violation) string {
	var parts []string
	if v.From.Steps > v.Steps || v.From.Faults > v.Faults {
		parts = append(parts, fmt.Sprintf("from %s and %s", formatCount(v.From.Steps, "step"), formatCount(v.From.Faults, "fault")))
	} else if v.Replays.Of > 0 {
		parts = append(parts, fmt.Sprintf("to %s and %s", formatCount(v.Steps, "step"), formatCount(v.Faults, "fault")))
	}
	if v.Replays.Of > 0 {
		replaySummary := fmt.Sprintf("failed %d of %d replays", v.Replays.Failed, v.Replays.Of)
		if controlCounts := v.Control; controlCounts.Of > 0 {
			replaySummary += fmt.Sprintf(", and passed %d of %d without the fault", controlCounts.Of-controlCounts.Failed, controlCounts.Of)
			if v.Faults > 1 {
				replaySummary += "s"
			}
		}
		parts = append(parts, replaySummary)
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, "; ") + "."
}

func buildTimeline(v verdict.Violation) []timeline.Line {
	if v.History == nil {
		return nil
	}
	if !canInferCause(v) {
		return timeline.BuildLines(v.History, v.Finding)
	}
	_, lines := cause.InferWithTimeline(v.History, v.Finding)
	return lines
}
