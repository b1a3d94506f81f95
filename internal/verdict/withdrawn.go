package verdict

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/properties"
)

// WithdrawnFinding is a finding that no violation shows, and the reason why it has no violation of its own.
type WithdrawnFinding struct {
	defect.Symptom
	Summary string `json:"summary"`
	Reason  string `json:"reason"`
}

// WithdrawFinding returns the record of f, which was attributed to the defect of v.
func WithdrawFinding(f properties.Finding, v Violation) WithdrawnFinding {
	reason := "It occurred only with the trigger of another defect, so it is probably a consequence of the violation %s."
	switch symptom := defect.GetSymptom(f); {
	case v.Known != "" && slices.Contains(v.Defect.Symptoms, symptom):
		reason = "No replay distinguishes it from the known defect %s."
	case f.Property == v.Property && slices.Contains(v.Defect.Symptoms, symptom):
		reason = "No reliable plan distinguishes its trigger from that of the violation %s, so it is probably the same defect."
	}
	return WithdrawnFinding{defect.GetSymptom(f), f.Summary, fmt.Sprintf(reason, defect.GetSymptom(v.Finding))}
}

// WithdrawUnreproducedViolation returns a record for each symptom of v, whose plan passed every replay.
func WithdrawUnreproducedViolation(v Violation) (findings []WithdrawnFinding) {
	for _, symptom := range v.Defect.Symptoms {
		findings = append(findings, WithdrawnFinding{symptom, v.Summary, fmt.Sprintf("Only a timeout showed it, and its plan passed %d replays.", v.Replays.Of)})
	}
	return findings
}
