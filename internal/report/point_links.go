package report

import (
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// findViolationNumber returns the position, from 1, of the violation that best matches the findings of point, or 0 if none has their property.
func (r *Report) findViolationNumber(point verdict.Point) (violationNumber int) {
	bestScore := 0
	for i, v := range r.Violations {
		for _, f := range r.findingsByPoint[point] {
			if score := computeMatchScore(v, f, point); score > bestScore {
				violationNumber, bestScore = i+1, score
			}
		}
	}
	return violationNumber
}

// computeMatchScore ranks an equal signature above an equal operation, and that above a fault at the same message.
func computeMatchScore(v verdict.Violation, f properties.Finding, point verdict.Point) int {
	if !v.HasProperty(f.Property) {
		return 0
	}
	hasSameMessage := v.History != nil && slices.ContainsFunc(v.History.Faults, func(fault history.InjectedFault) bool {
		return fault.Role == point.Link && fault.Name == point.Message
	})
	score := 1
	for _, isMatch := range []bool{v.GetSignature() == f.GetSignature(), v.Operation == f.Operation, hasSameMessage} {
		score *= 2
		if isMatch {
			score++
		}
	}
	return score
}
