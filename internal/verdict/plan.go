package verdict

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
)

// PlanRecord is one executed plan, as the histories file stores it.
type PlanRecord struct {
	// ID is unique within a shard. A record replaces an earlier record with the same ID, for example after a late effect.
	ID int `json:"id"`
	// Source is the origin of the plan, such as "saved" or "sweep".
	Source  string           `json:"source"`
	History *history.History `json:"history"`
	// Point is set for a plan of the sweep. A point has fired if Fired is true for all of its plans.
	Point    *Point `json:"point,omitempty"`
	HasFired bool   `json:"fired,omitempty"`
	// IsUnexercised marks a timeout fault whose sender never timed out. Its point is listed separately and not counted.
	// History is nil if the plan was skipped because the sender hadn't timed out in earlier plans.
	IsUnexercised bool `json:"unexercised,omitempty"`
	// IsUnconfirmed means that the findings which require reproduction weren't reproduced, so they are only inconclusive.
	IsUnconfirmed bool `json:"unconfirmed,omitempty"`
	// PlanDigest identifies the plan. It is empty if a resumed check must run the plan again.
	PlanDigest string `json:"digest,omitempty"`
	// IsEarlier marks a record that a resumed check has taken from an earlier run.
	IsEarlier bool `json:"earlier,omitempty"`
}

// IsViolation reports whether f, a finding in the record's history, is a confirmed violation.
func (r PlanRecord) IsViolation(f properties.Finding) bool {
	return f.IsViolation(r.History.Settings) && (!r.IsUnconfirmed || !f.RequiresReproduction(r.History.Settings))
}

// PlanSummary is the part of a PlanRecord and its evaluation that the verdict depends on. It doesn't retain the history.
type PlanSummary struct {
	// HistorySize orders the plans, in any unit, so that a violation is shown with the shortest history.
	HistorySize int64

	id                                          int
	point                                       *Point
	hasFired, isUnexercised, hasAcceptedFinding bool
	hasSettleTimeout, isUnconfirmed, isEarlier  bool
	testedProperties                            []string
	violatingFindings, inconclusiveFindings     []properties.Finding
	coveredIDs                                  []GapID
	gap                                         *Gap
}

// SummarizePlan classifies the findings of one plan. acceptedViolations is the `accept:` list of the target file.
func SummarizePlan(record PlanRecord, evaluation properties.Evaluation, acceptedViolations []target.AcceptedViolation) PlanSummary {
	summary := PlanSummary{
		id: record.ID, point: record.Point, hasFired: record.HasFired, isUnexercised: record.IsUnexercised,
		isEarlier: record.IsEarlier, testedProperties: evaluation.TestedProperties,
	}
	for _, f := range evaluation.Findings {
		switch {
		case f.Firmness == properties.Tolerated:
		case GetAcceptReason(acceptedViolations, f) != "":
			summary.hasAcceptedFinding = true
		case record.IsViolation(f):
			summary.violatingFindings = appendIfNewSignature(summary.violatingFindings, f)
		default:
			summary.inconclusiveFindings = appendIfNewSignature(summary.inconclusiveFindings, f)
		}
	}
	if record.History != nil {
		summary.coveredIDs = listCoveredIDs(record.History)
		summary.hasSettleTimeout, summary.isUnconfirmed = record.History.Settings.SettleTimeout > 0, record.IsUnconfirmed
		// A violation can end a plan before its later faults fire.
		if len(summary.violatingFindings) == 0 {
			summary.gap = findSavedPlanGap(record)
		}
	}
	return summary
}

// describeFix returns the next step for f, a finding of the plan that makes the check inconclusive, or "".
func (s PlanSummary) describeFix(f properties.Finding) string {
	switch {
	case f.Firmness == properties.Unfinished && !s.hasSettleTimeout:
		return "Add `service.settle:`, the time within which every operation completes. Work that takes longer is then a violation."
	case s.isUnconfirmed && f.Firmness != properties.Indeterminate:
		return "No second run confirmed this. Run the check again, and raise `service.settle` if the service is only slow under load."
	default:
		return ""
	}
}

func appendIfNewSignature(findings []properties.Finding, f properties.Finding) []properties.Finding {
	if slices.ContainsFunc(findings, func(other properties.Finding) bool { return other.GetSignature() == f.GetSignature() }) {
		return findings
	}
	return append(findings, f)
}

// GetAcceptReason returns the reason of the first entry in acceptedViolations that matches f, or "".
func GetAcceptReason(acceptedViolations []target.AcceptedViolation, f properties.Finding) string {
	for _, a := range acceptedViolations {
		if matchesAcceptance(a, f.Property, f.Operation) {
			return a.Reason
		}
	}
	return ""
}

func matchesAcceptance(a target.AcceptedViolation, property, operation string) bool {
	return a.Property == property && (a.Operation == "" || a.Operation == operation)
}
