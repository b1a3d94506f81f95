// Package defect identifies a defect by its symptoms and triggers, and decides which failing runs it explains.
// A symptom is what a property observed, and a trigger is what the plan did to cause it. Neither contains an amount, an id or a time.
package defect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/properties"
)

// Symptom is one way in which one operation violates one property.
type Symptom struct {
	Property  string `json:"property" yaml:"property"`
	Rule      string `json:"rule,omitempty" yaml:"rule,omitempty"`
	Operation string `json:"operation,omitempty" yaml:"operation,omitempty"`
}

// GetSymptom returns the symptom of f.
func GetSymptom(f properties.Finding) Symptom { return Symptom{f.Property, f.Rule, f.Operation} }

func (s Symptom) String() string {
	text := strings.TrimSuffix(s.Property+"/"+s.Rule, "/")
	if s.Operation != "" {
		text += " of " + s.Operation
	}
	return text
}

// isEquivalentTo reports whether s equals other, or is another observation of the same duplicate.
func (s Symptom) isEquivalentTo(other Symptom) bool {
	isDuplicateResource := func(s Symptom) bool {
		return (s.Property == properties.NoDoubleCapture || s.Property == properties.NoDoubleEffect) && (s.Rule == properties.RuleIDs || s.Rule == properties.RuleRecords)
	}
	return s == other || s.Property == other.Property && s.Operation == other.Operation && isDuplicateResource(s) && isDuplicateResource(other)
}

// CompareSeverity orders symptoms as the properties are reported: the monetary properties first, and custom properties last.
func CompareSeverity(a, b Symptom) int {
	names := properties.ListNames()
	// The conversion sorts the index -1 of a custom property last.
	return cmp.Compare(uint(slices.Index(names, a.Property)), uint(slices.Index(names, b.Property)))
}

// ListRelatedSymptoms returns the symptoms of the other findings that can have the same cause as f: those on one of its orders.
func ListRelatedSymptoms(f properties.Finding, findings []properties.Finding) (symptoms []Symptom) {
	for _, other := range findings {
		sharesOrder := len(f.Orders) == 0 || len(other.Orders) == 0 || slices.ContainsFunc(f.Orders, func(i int) bool { return slices.Contains(other.Orders, i) })
		if sharesOrder && canShareCause(GetSymptom(f), GetSymptom(other)) && GetSymptom(other) != GetSymptom(f) {
			symptoms = appendMissing(symptoms, GetSymptom(other))
		}
	}
	return symptoms
}

// canShareCause is false if only one of two symptoms concerns the output, since a leak or a retry storm changes no order.
func canShareCause(a, b Symptom) bool {
	return a.Property == b.Property || !properties.ConcernsOutput(a.Property, a.Rule) && !properties.ConcernsOutput(b.Property, b.Rule)
}

func appendMissing[T comparable](elements []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(elements, item) {
			elements = append(elements, item)
		}
	}
	return elements
}
