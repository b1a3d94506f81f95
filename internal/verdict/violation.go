package verdict

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/properties"
)

// Violation is one defect, with the smallest plan that reproduces it.
type Violation struct {
	properties.Finding
	// Also names the other properties that the plan violates.
	Also []string `json:"also,omitempty"`
	// OtherFindings are the other symptoms of the defect in History.
	OtherFindings []properties.Finding `json:"otherFindings,omitempty"`
	// Plan is the path of the saved plan, and Replay the command that runs it.
	Plan   string `json:"plan"`
	Replay string `json:"replay"`
	// Variables names the environment variables that the target file reads, which a replay requires.
	Variables []string `json:"variables,omitempty"`
	Steps     int      `json:"steps"`
	Faults    int      `json:"faults"`
	// From is the size of the plan before shrinking.
	From    PlanSize     `json:"from"`
	Replays ReplayCounts `json:"replays"`
	// Control counts the replays without the faults. Control.Of is 0 if the plan has no fault.
	Control ReplayCounts `json:"control"`
	// Hits is the number of plans in which the check found the defect.
	Hits int `json:"hits"`
	// Seconds is the time from the start of the check to the first finding.
	Seconds float64 `json:"seconds"`
	// Accepted is the reason given under `accept:` or in the baseline. An accepted violation is reported but doesn't fail the check.
	Accepted string `json:"accepted,omitempty"`
	// Known is the name of the baseline's entry that explains the violation, if Accepted is that entry's reason.
	Known string `json:"known,omitempty"`
	// Defect is zero if the check didn't report the violation, but a later evaluation of its histories did.
	Defect defect.Defect `json:"defect,omitzero"`
	// Likely is the probable cause, or nil if it is unknown. It doesn't affect the verdict.
	Likely *Diagnosis `json:"likely,omitempty"`
	// History is a failing run of the saved plan. The Finding's indexes refer to it.
	History *history.History `json:"history"`
}

// PlanSize is the size of a plan.
type PlanSize struct {
	Steps  int `json:"steps"`
	Faults int `json:"faults"`
}

// ReplayCounts states that Failed out of Of replays failed.
type ReplayCounts struct {
	Failed int `json:"failed"`
	Of     int `json:"of"`
}

// Diagnosis is the probable cause of a violation, and the lesson that explains it.
type Diagnosis struct {
	Cause string `json:"cause"`
	// Evidence states the observations that indicate Cause, with their line numbers in the timeline.
	Evidence string `json:"evidence"`
	// Lesson is empty if no flaw of mocks/flawed has this cause.
	Lesson string `json:"lesson"`
}

// newViolation returns a violation for the first finding, which also lists the properties of the remaining findings.
func newViolation(h *history.History, findings []properties.Finding) Violation {
	v := Violation{Finding: findings[0], History: h}
	for _, f := range findings {
		if !v.HasProperty(f.Property) {
			v.AddOtherFinding(f)
		}
	}
	return v
}

// HasProperty reports whether property is v.Property or in v.Also.
func (v *Violation) HasProperty(property string) bool {
	return v.Property == property || slices.Contains(v.Also, property)
}

// AddOtherFinding adds f, another finding in v.History.
func (v *Violation) AddOtherFinding(f properties.Finding) {
	if v.OtherFindings = append(v.OtherFindings, f); !v.HasProperty(f.Property) {
		v.Also = append(v.Also, f.Property)
	}
}

// ReevaluateHistory applies the current built-in properties to v.History, and reports whether it still violates v.Property.
func (v *Violation) ReevaluateHistory() bool {
	findings := slices.DeleteFunc(properties.EvaluateHistory(v.History).Findings, func(f properties.Finding) bool {
		return f.Property != v.Property || !f.IsViolation(v.History.Settings)
	})
	if len(findings) == 0 {
		return false
	}
	v.Finding = findings[max(0, slices.IndexFunc(findings, func(f properties.Finding) bool {
		return f.Rule == v.Rule && f.Operation == v.Operation
	}))]
	return true
}

// SelectViolatingFindings returns the findings in h that are violations.
func SelectViolatingFindings(h *history.History, findings []properties.Finding) []properties.Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f properties.Finding) bool { return !f.IsViolation(h.Settings) })
}

// SelectViolationsByProperty returns the violations of property.
func SelectViolationsByProperty(violations []Violation, property string) []Violation {
	return slices.DeleteFunc(slices.Clone(violations), func(v Violation) bool { return !v.HasProperty(property) })
}

// SelectUnacceptedViolations returns the violations that fail the check.
func SelectUnacceptedViolations(violations []Violation) []Violation {
	return slices.DeleteFunc(slices.Clone(violations), func(v Violation) bool { return v.Accepted != "" })
}

// HasUnacceptedViolation reports whether any of the violations fails the check.
func HasUnacceptedViolation(violations []Violation) bool {
	return len(SelectUnacceptedViolations(violations)) > 0
}
