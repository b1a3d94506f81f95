package scenarios

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// RetargetStatements returns a copy of p that follows changes to the text of the service's statements. h is a run of p.
// A fault whose statement wasn't sent gets the only statement of its step with the same verb and table, if there is one.
func (p Plan) RetargetStatements(h *history.History) (plan Plan, isChanged bool) {
	plan = p.Clone()
	for i, step := range plan.Steps {
		for j, fault := range step.Faults {
			selector := faults.GetSelector(history.Message{Role: fault.Link, Name: fault.Message})
			var names []string
			for _, m := range h.Messages {
				if m.Step == i+1 && fault.SelectsLink(m.Role, m.Link) && faults.GetSelector(m) == selector && !slices.Contains(names, m.Name) {
					names = append(names, m.Name)
				}
			}
			if selector != fault.Message && len(names) == 1 && names[0] != fault.Message {
				step.Faults[j].Message, isChanged = names[0], true
			}
		}
	}
	return plan, isChanged
}
