package history

// Expectation is what the target file declares about an operation's amounts. With the zero value, each observed amount
// must equal the requested amount, in the requested currency.
type Expectation struct {
	// Provider applies to a charge, capture or refund at the provider, and Hold to a hold.
	Provider AmountRule `json:"provider,omitzero"`
	Hold     AmountRule `json:"hold,omitzero"`
	// Lookup applies to the amount of the service's record, and Balance to the absolute change of its balance.
	Lookup  AmountRule `json:"lookup,omitzero"`
	Balance AmountRule `json:"balance,omitzero"`
}

// AmountRule derives an expected amount from the requested amount. The zero value is the identity.
type AmountRule struct {
	// IsUnchecked is set if the target declares that any amount is correct.
	IsUnchecked bool `json:"any,omitempty"`
	// Steps are applied in order.
	Steps []AmountStep `json:"steps,omitempty"`
	// Currency, if set, replaces the requested currency.
	Currency string `json:"currency,omitempty"`
}

// AmountStep multiplies an amount by Rate, and then adds a fee of Percent of the product plus Fixed.
// A negative fee is a deduction. All amounts are in minor units.
type AmountStep struct {
	// Constant, if set, replaces the amount before the multiplication.
	Constant int64 `json:"equals,omitempty"`
	// Rate and Percent are decimal numbers, or empty.
	Rate    string `json:"rate,omitempty"`
	Percent string `json:"percent,omitempty"`
	Fixed   int64  `json:"fixed,omitempty"`
	// MinFee and MaxFee, if set, bound the absolute value of the fee.
	MinFee int64 `json:"minFee,omitempty"`
	MaxFee int64 `json:"maxFee,omitempty"`
	// Rounding names the rounding mode of the product and of the percentage. It is empty for half-up.
	Rounding string `json:"rounding,omitempty"`
}

// GetEffectRule returns the rule for the amount of a ledger entry of kind.
func (e Expectation) GetEffectRule(kind EffectKind) AmountRule {
	if kind == Hold {
		return e.Hold
	}
	return e.Provider
}

// ChangesAmount reports whether the expected amount can differ from the requested amount.
func (r AmountRule) ChangesAmount() bool { return r.IsUnchecked || len(r.Steps) > 0 }
