package history

import "slices"

// RedactIdentifiers applies redact to each identifier that a service supplied.
// The evaluation is unchanged if redact maps distinct strings to distinct strings.
// It writes to the elements of h's own slices, and copies the values that those elements point to.
func (h *History) RedactIdentifiers(redact func(string) string) {
	// The mocks generate the ids of effects, so those ids are not secret, and ledger queries use them.
	isEffectID := map[string]bool{}
	for _, e := range h.Effects {
		isEffectID[e.ID] = true
	}
	redactFields := func(fields ...*string) {
		for _, field := range fields {
			if !isEffectID[*field] {
				*field = redact(*field)
			}
		}
	}
	redactCall := func(c *Call) { redactFields(&c.Currency, &c.Reference, &c.Parent, &c.Key) }
	for i := range h.Orders {
		redactFields(&h.Orders[i].Ref)
	}
	for i := range h.Operations {
		redactFields(&h.Operations[i].Parent)
	}
	for i := range h.Attempts {
		redactFields(&h.Attempts[i].ID)
	}
	for i := range h.Messages {
		if m := &h.Messages[i]; m.Call != nil {
			m.Call = new(*m.Call)
			redactCall(m.Call)
		}
	}
	for i := range h.Effects {
		redactCall(&h.Effects[i].Call)
	}
	for i := range h.Lookups {
		records := slices.Clone(h.Lookups[i].Records)
		for j := range records {
			redactFields(&records[j].ID)
		}
		h.Lookups[i].Records = records
	}
}

// RedactExcerpts applies redact to each route, excerpt and error text, in place.
func (h *History) RedactExcerpts(redact func(string) string) {
	for i := range h.Operations {
		h.Operations[i].Route, h.Operations[i].KeyValue = redact(h.Operations[i].Route), redact(h.Operations[i].KeyValue)
	}
	for i, a := range h.Attempts {
		h.Attempts[i].Request, h.Attempts[i].Response = redact(a.Request), redact(a.Response)
	}
	for i, m := range h.Messages {
		h.Messages[i].RequestLine, h.Messages[i].Request, h.Messages[i].Response = redact(m.RequestLine), redact(m.Request), redact(m.Response)
	}
	for i := range h.Lookups {
		h.Lookups[i].Error = redact(h.Lookups[i].Error)
	}
	h.Invariants = slices.Clone(h.Invariants)
	for i, result := range h.Invariants {
		h.Invariants[i].Error, h.Invariants[i].Excerpts = redact(result.Error), nil
		for _, excerpt := range result.Excerpts {
			h.Invariants[i].Excerpts = append(h.Invariants[i].Excerpts, redact(excerpt))
		}
	}
	h.SideEffects = slices.Clone(h.SideEffects)
	for i, result := range h.SideEffects {
		h.SideEffects[i].Error, h.SideEffects[i].Items = redact(result.Error), nil
		for _, item := range result.Items {
			h.SideEffects[i].Items = append(h.SideEffects[i].Items, SideEffectItem{redact(item.Excerpt), item.Amount})
		}
	}
	for i := range h.Leaks {
		h.Leaks[i].Line = redact(h.Leaks[i].Line)
	}
}
