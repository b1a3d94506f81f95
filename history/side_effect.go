package history

// SideEffectsLink is the name of the link to the mock that serves each `mock-request`, and the prefix of its placeholders.
const SideEffectsLink = "side-effects"

// SideEffectRule states how often a side effect, such as a shipment, may occur.
type SideEffectRule struct {
	Name string `json:"name"`
	// TriggerNames are the operations whose success causes the side effect.
	TriggerNames []string `json:"triggeredBy"`
	MayRepeat    bool     `json:"mayRepeat,omitempty"`
	MayBeOmitted bool     `json:"mayBeOmitted,omitempty"`
	// IsCall means that the side effect is a call to another system, and IsDeduplicated that this system has idempotency keys.
	IsCall         bool `json:"call,omitempty"`
	IsDeduplicated bool `json:"deduplicated,omitempty"`
}

// SideEffectResult is the latest observation of one side effect of one order.
type SideEffectResult struct {
	SideEffectRule
	Order int `json:"order"`
	// Items has one element for each occurrence.
	Items []SideEffectItem `json:"items"`
	// Error is the reason why the observation failed.
	Error string `json:"error,omitempty"`
}

// SideEffectItem is one occurrence of a side effect.
type SideEffectItem struct {
	// Excerpt is redacted, for display.
	Excerpt string `json:"excerpt"`
	// Amount is nil unless the target has a path for it.
	Amount *int64 `json:"amount,omitempty"`
}
