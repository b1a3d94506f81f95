// Package verdict computes the verdict of a check (pass, violation or inconclusive) from its findings and its coverage.
package verdict

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
)

// Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "violation"
	Inconclusive Verdict = "inconclusive"
)

// GetExitStatus returns 0 for a pass, 1 for a violation and 3 for an inconclusive check.
func (v Verdict) GetExitStatus() int {
	switch v {
	case Pass:
		return 0
	case Fail:
		return 1
	default:
		return 3
	}
}

// Status is the outcome for one property.
type Status string

// The statuses of a property.
const (
	StatusHeld         Status = "held"
	StatusViolated     Status = "violated"
	StatusInconclusive Status = "inconclusive"
	StatusUnchecked    Status = "unchecked"
	// StatusWithdrawn means that each finding of the property was attributed to a violation whose plan doesn't violate it.
	StatusWithdrawn Status = "withdrawn"
)

// Reason is one reason why a check without a violation is inconclusive.
type Reason struct {
	Kind     ReasonKind `json:"cause"`
	Property string     `json:"property,omitempty"`
	Text     string     `json:"text"`
	// Fix is the next step, unless Text has it.
	Fix string `json:"fix,omitempty"`
	// PlanCount is the number of plans that had the finding.
	PlanCount int `json:"plans,omitempty"`
}

// ReasonKind classifies a Reason.
type ReasonKind string

// The kinds of Reason. All but ReasonRun can be computed again from the histories and the scope.
const (
	ReasonRun            ReasonKind = "run"
	ReasonFinding        ReasonKind = "finding"
	ReasonGap            ReasonKind = "coverage-gap"
	ReasonNothingChecked ReasonKind = "nothing-checked"
)

// Input holds the findings and the coverage of a check.
type Input struct {
	Plans []PlanSummary
	// Points are the fault points of the whole sweep, including those of other shards if IsShard is set.
	Points []Point
	// RepresentedCounts holds each positive PointResult.RepresentedCount.
	RepresentedCounts map[Point]int
	IsShard           bool
	// PropertyNames lists the built-in and the custom properties.
	PropertyNames []string
	// Violations holds the violations that the shrinker has confirmed.
	Violations []Violation
	// RunReasons are inconclusive reasons that no history shows, such as an exhausted budget.
	RunReasons []string
	// Gaps are the coverage gaps that no history shows, such as a link without a fault point.
	Gaps         []Gap
	AcceptedGaps []target.AcceptedGap
	// SkippedPlanCount is the number of plans that didn't run because the check stopped early.
	SkippedPlanCount int
	// WasInterrupted is set if one of RunReasons ended the check.
	WasInterrupted bool
	// EnableHints maps each property that lacks a prerequisite to the change that adds it.
	EnableHints map[string]string
	// LoadHistory returns the history of the plan with the given ID.
	LoadHistory func(planID int) (*history.History, error)
}

// Decision holds the verdict, and the statuses, violations and coverage that determine it.
type Decision struct {
	Verdict  Verdict
	Statuses map[string]Status
	// EnableHints maps each unchecked property to a description of its missing prerequisite.
	EnableHints map[string]string
	Violations  []Violation
	Reasons     []Reason
	// Gaps includes the accepted gaps.
	Gaps  []Gap
	Sweep Sweep
}

// DecideCheck computes the verdict of a check. It returns an error only if input.LoadHistory fails.
func DecideCheck(input Input) (Decision, error) {
	decision := Decision{Violations: append([]Violation{}, input.Violations...), Sweep: buildSweep(input)}
	isTested := map[string]bool{}
	for _, plan := range input.Plans {
		for _, name := range plan.testedProperties {
			isTested[name] = true
		}
	}
	if err := decision.addUnreportedViolations(input); err != nil {
		return decision, err
	}
	decision.addReasons(input, isTested)
	decision.setStatuses(input, isTested)
	decision.setVerdict()
	return decision, nil
}

// DecideReplay computes the verdict of a single run. It sets only Verdict, Violations and Reasons.
func DecideReplay(h *history.History, findings []properties.Finding) Decision {
	var decision Decision
	if violatingFindings := SelectViolatingFindings(h, findings); len(violatingFindings) > 0 {
		decision.Violations = []Violation{newViolation(h, violatingFindings)}
	}
	for _, f := range findings {
		if f.IsInconclusive(h.Settings) {
			decision.Reasons = append(decision.Reasons, Reason{Kind: ReasonFinding, Property: f.Property, Text: f.Summary})
		}
	}
	for _, description := range describeUnfiredFaults(h) {
		decision.Reasons = append(decision.Reasons, Reason{Kind: ReasonGap, Text: description,
			Fix: "If the service no longer sends the message, remove the plan. To keep it, set the fault's `message` and `occurrence` to a message in the map of a check's report."})
	}
	decision.setVerdict()
	return decision
}

func (d *Decision) setVerdict() {
	switch {
	case HasUnacceptedViolation(d.Violations):
		d.Verdict = Fail
	case len(d.Reasons) > 0:
		d.Verdict = Inconclusive
	default:
		d.Verdict = Pass
	}
}

// listUnreportedFindings returns the plan's violating findings that no violation accounts for.
func (d *Decision) listUnreportedFindings(plan PlanSummary) []properties.Finding {
	return slices.DeleteFunc(slices.Clone(plan.violatingFindings), func(f properties.Finding) bool {
		return slices.ContainsFunc(d.Violations, func(v Violation) bool {
			// A violation that is accepted for one operation doesn't cover another operation.
			return v.Defect.HasSymptom(defect.GetSymptom(f)) || v.HasProperty(f.Property) && (v.Accepted == "" || v.Property != f.Property)
		})
	})
}

// addUnreportedViolations prevents a pass while any history has a violating finding. That happens if the check
// ended before it shrank the plan, or if saved histories are evaluated again with newer rules.
func (d *Decision) addUnreportedViolations(input Input) error {
	if HasUnacceptedViolation(d.Violations) {
		return nil
	}
	plansBySize := slices.SortedStableFunc(slices.Values(input.Plans), func(a, b PlanSummary) int { return cmp.Compare(a.HistorySize, b.HistorySize) })
	for _, plan := range plansBySize {
		findings := d.listUnreportedFindings(plan)
		if len(findings) == 0 || plan.hasAcceptedFinding {
			continue
		}
		h, err := input.LoadHistory(plan.id)
		if err != nil {
			return err
		}
		violation := newViolation(h, findings)
		violation.Faults = len(h.Faults)
		for _, a := range h.Attempts {
			violation.Steps = max(violation.Steps, a.Step)
		}
		d.Violations = append(d.Violations, violation)
	}
	return nil
}

func (d *Decision) addReasons(input Input, isTested map[string]bool) {
	for _, text := range input.RunReasons {
		d.Reasons = append(d.Reasons, Reason{Kind: ReasonRun, Text: text})
	}
	indexBySignature := map[string]int{}
	for _, plan := range input.Plans {
		for _, f := range slices.Concat(plan.inconclusiveFindings, d.listUnreportedFindings(plan)) {
			if _, ok := indexBySignature[f.GetSignature()]; !ok {
				indexBySignature[f.GetSignature()] = len(d.Reasons)
				d.Reasons = append(d.Reasons, Reason{Kind: ReasonFinding, Property: f.Property, Text: strings.TrimSpace(f.Summary + ". " + f.Why), Fix: plan.describeFix(f)})
			}
			d.Reasons[indexBySignature[f.GetSignature()]].PlanCount++
		}
	}
	d.addGaps(input)
	if !isTested[properties.NoDoubleCapture] && !isTested[properties.NoDoubleEffect] && (!input.WasInterrupted || len(d.Reasons) == 0) {
		d.Reasons = append(d.Reasons, Reason{Kind: ReasonNothingChecked,
			Text: "nothing was checked: no history could have shown a duplicate; " + d.getEnableHint(input, properties.NoDoubleCapture)})
	}
}

func (d *Decision) setStatuses(input Input, isTested map[string]bool) {
	d.Statuses, d.EnableHints = map[string]Status{}, map[string]string{}
	for _, name := range input.PropertyNames {
		switch {
		case len(SelectViolationsByProperty(d.Violations, name)) > 0:
			d.Statuses[name] = StatusViolated
		case slices.ContainsFunc(d.Reasons, func(r Reason) bool { return r.Property == name }):
			d.Statuses[name] = StatusInconclusive
		case slices.ContainsFunc(d.Violations, func(v Violation) bool { return v.Defect.HasProperty(name) }):
			d.Statuses[name] = StatusWithdrawn
		case isTested[name]:
			d.Statuses[name] = StatusHeld
		default:
			d.Statuses[name], d.EnableHints[name] = StatusUnchecked, d.getEnableHint(input, name)
		}
	}
}

// getEnableHint suggests a change to the target file only if all plans ran, because a skipped plan might have tested property.
func (d *Decision) getEnableHint(input Input, property string) string {
	if d.Sweep.CountSkipped() > 0 || input.SkippedPlanCount > 0 || input.WasInterrupted {
		return "the check ended before any plan tested it"
	}
	return cmp.Or(input.EnableHints[property], "none of the plans that ran could have violated it")
}
