package properties

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// Property is a user-defined invariant. The findings that Check returns are Permanent unless they set Firmness.
type Property struct {
	Name  string
	Check func(h *history.History) []Finding
	// AppliesTo, if set, reports whether h could violate the property. A property that applies to no history is unchecked.
	AppliesTo func(h *history.History) bool
	// StateRequest, if set, returns the path and query of a GET request that reads the state of an order. The responses
	// are in History.States. The findings are then at least Standing, since the state may still change.
	StateRequest func(order history.Order) string
}

// evaluateHistory returns the findings of p in h, and reports whether h could have violated p.
func (p Property) evaluateHistory(h *history.History) (findings []Finding, isTested bool) {
	if p.StateRequest != nil {
		ownHistory := *h
		ownHistory.States = filterItems(h.States, func(state history.StateResponse) bool { return state.Property == p.Name })
		if h = &ownHistory; len(h.States) == 0 {
			return nil, false
		}
		if i := slices.IndexFunc(h.States, func(state history.StateResponse) bool { return state.Error != "" }); i >= 0 {
			return []Finding{{
				Property: p.Name, Rule: "state-request", Firmness: Indeterminate, Orders: []int{h.States[i].Order},
				Summary: fmt.Sprintf("the state of order %s can't be read", h.Orders[h.States[i].Order].Name), Why: h.States[i].Error,
			}}, false
		}
	}
	if p.AppliesTo != nil && !p.AppliesTo(h) {
		return nil, false
	}
	for _, finding := range p.Check(h) {
		finding.Property = p.Name
		if p.StateRequest != nil {
			finding.Firmness = max(finding.Firmness, Standing)
		}
		// The executor reads again the state of a finding's orders.
		if p.StateRequest != nil && len(finding.Orders) == 0 {
			for _, state := range h.States {
				finding.Orders = append(finding.Orders, state.Order)
			}
		}
		findings = append(findings, finding)
	}
	return findings, true
}
