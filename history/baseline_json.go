package history

import "encoding/json"

// storedBaseline is format 1 of an OperationBaseline. Its two flags are all that a history without `expect` states about amounts.
type storedBaseline struct {
	baselineFields
	// HasExactAmount means that the provider's amounts are compared with the request.
	HasExactAmount bool `json:"exact,omitempty"`
	// HasInexactBalanceChange means that the change of the balance isn't.
	HasInexactBalanceChange bool `json:"drifts,omitempty"`
}

// baselineFields has the fields of an OperationBaseline without its methods.
type baselineFields OperationBaseline

// MarshalJSON writes format 1.
func (b OperationBaseline) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedBaseline{baselineFields(b), !b.Expectation.Provider.IsUnchecked, b.Expectation.Balance.IsUnchecked})
}

// UnmarshalJSON reads format 1. The amounts that weren't compared when the history was recorded stay unchecked.
func (b *OperationBaseline) UnmarshalJSON(data []byte) error {
	var stored storedBaseline
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*b = OperationBaseline(stored.baselineFields)
	if expectation := &b.Expectation; !stored.HasExactAmount && !expectation.Provider.IsUnchecked {
		expectation.Provider.IsUnchecked, expectation.Hold.IsUnchecked, expectation.Lookup.IsUnchecked = true, true, true
	}
	b.Expectation.Balance.IsUnchecked = stored.HasInexactBalanceChange
	return nil
}
