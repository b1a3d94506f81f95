package properties

import (
	"fmt"
	"strings"

	"github.com/paytwice/paytwice/history"
)

// addInvariants adds the target's own invariants to the evaluation. Each is a property of its name.
func (e *Evaluation) addInvariants(results []history.InvariantResult) {
	for _, result := range results {
		e.TestedProperties = append(e.TestedProperties, result.Name)
		if result.Error != "" {
			e.Findings = append(e.Findings, Finding{
				Property: result.Name, Rule: "error", Firmness: Indeterminate,
				Summary: fmt.Sprintf("the invariant %s can't be evaluated", result.Name), Why: result.Error,
			})
		} else if result.OffendingCount > 0 {
			explanation := "After the plan had settled: " + strings.Join(result.Excerpts, "; ")
			if omittedCount := result.OffendingCount - len(result.Excerpts); omittedCount > 0 {
				explanation += fmt.Sprintf("; and %d more", omittedCount)
			}
			e.Findings = append(e.Findings, Finding{
				Property: result.Name, Rule: "invariant", Firmness: Standing,
				Summary: fmt.Sprintf("the invariant %s doesn't hold", result.Name), Why: explanation + ".",
			})
		}
	}
}
