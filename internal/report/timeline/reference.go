package timeline

import "slices"

// ReferenceKind is the type of the history element that a Reference selects.
type ReferenceKind int

// The kinds of reference. Each comment names the slice of the history that Reference.Index applies to.
const (
	// AttemptRequest and AttemptResponse index Attempts.
	AttemptRequest ReferenceKind = iota
	AttemptResponse
	// MessageRequest and MessageResponse index Messages.
	MessageRequest
	MessageResponse
	// FirstActivation indexes Faults.
	FirstActivation
	// LateOutcome indexes Effects.
	LateOutcome
	// LookupResult indexes Lookups.
	LookupResult
)

// Reference selects an element of a history, so that a sentence can cite its line.
type Reference struct {
	Kind  ReferenceKind
	Index int
}

// FindLineNumber returns the number of the line that shows reference, or 0 if there is none.
func FindLineNumber(lines []Line, reference Reference) int {
	if i := slices.IndexFunc(lines, func(line Line) bool { return slices.Contains(line.references, reference) }); i >= 0 {
		return lines[i].Number
	}
	return 0
}

func (b *builder) isAnyCited(references ...Reference) bool {
	return slices.ContainsFunc(references, func(reference Reference) bool { return slices.Contains(b.citations, reference) })
}
