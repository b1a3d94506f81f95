package verdict

import (
	"cmp"
	"slices"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/properties"
)

// This file merges the violations that several shards report.

// CompareViolations orders the violations that fail the check first, then those of staged plans, and then by severity.
func CompareViolations(a, b Violation) int {
	getRank := func(v Violation) (rank int) {
		if v.Accepted != "" {
			rank += 2
		}
		if v.Defect.IsRandom {
			rank++
		}
		return rank
	}
	return cmp.Or(getRank(a)-getRank(b), defect.CompareSeverity(defect.GetSymptom(a.Finding), defect.GetSymptom(b.Finding)))
}

// getDefect returns v.Defect, or for a violation without one, the defect that its history shows.
func (v *Violation) getDefect() defect.Defect {
	if len(v.Defect.Symptoms) > 0 && len(v.Defect.Triggers) > 0 {
		return v.Defect
	}
	return defect.NewDefect(defect.Occurrence{Symptom: defect.GetSymptom(v.Finding), Conditions: defect.ListHistoryConditions(v.History)})
}

// GetRelation returns why the defect of v explains other, if it does.
func (v *Violation) GetRelation(other Violation) defect.Relation {
	relation := v.getDefect().GetRelation(other.getDefect().GetOccurrence())
	switch {
	case v.Accepted != other.Accepted || v.Known != other.Known:
		return defect.Unrelated
	case v.Known != "":
		return max(relation, defect.Consequence)
	default:
		return relation
	}
}

// AddDuplicate merges other, a second report of the defect, into v. It returns the findings that other showed.
func (v *Violation) AddDuplicate(other Violation) []WithdrawnFinding {
	relation := v.GetRelation(other)
	v.Defect, v.Hits, v.Seconds = v.getDefect(), v.Hits+other.Hits, min(v.Seconds, other.Seconds)
	v.Defect.AddDefect(other.getDefect(), relation)
	var findings []WithdrawnFinding
	for _, f := range other.listFindings() {
		findings = append(findings, WithdrawFinding(f, *v))
	}
	return findings
}

func (v *Violation) listFindings() []properties.Finding {
	return append([]properties.Finding{v.Finding}, v.OtherFindings...)
}

// RemoveReportedFindings returns the first of findings for each symptom that none of violations shows.
func RemoveReportedFindings(findings []WithdrawnFinding, violations []Violation) []WithdrawnFinding {
	isReported := map[defect.Symptom]bool{}
	for _, v := range violations {
		for _, f := range v.listFindings() {
			isReported[defect.GetSymptom(f)] = true
		}
	}
	return slices.DeleteFunc(findings, func(f WithdrawnFinding) bool {
		wasReported := isReported[f.Symptom]
		isReported[f.Symptom] = true
		return wasReported
	})
}
