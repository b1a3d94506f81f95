package verdict

import (
	"slices"

	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/target"
)

// BaselineEntry identifies a known defect in a report.
type BaselineEntry struct {
	// Name is the Violation.Known of its violation.
	Name   string `json:"name"`
	Reason string `json:"reason,omitempty"`
}

// ListFixedEntries returns the entries that no violation belongs to.
func ListFixedEntries(entries []BaselineEntry, violations []Violation) []BaselineEntry {
	return slices.DeleteFunc(slices.Clone(entries), func(entry BaselineEntry) bool {
		return slices.ContainsFunc(violations, func(v Violation) bool { return v.Known == entry.Name })
	})
}

// ListUnusedAcceptances returns the entries of `accept:` that match no symptom of violations.
func ListUnusedAcceptances(entries []target.AcceptedViolation, violations []Violation) []target.AcceptedViolation {
	return slices.DeleteFunc(slices.Clone(entries), func(entry target.AcceptedViolation) bool {
		return slices.ContainsFunc(violations, func(v Violation) bool {
			return slices.ContainsFunc(v.getDefect().ListSymptoms(), func(s defect.Symptom) bool { return matchesAcceptance(entry, s.Property, s.Operation) })
		})
	})
}
