package history

import "time"

// ClockAdvance is one advance of a fake clock. A Time never includes it.
type ClockAdvance struct {
	At       Time          `json:"at"`
	Duration time.Duration `json:"duration"`
	// IsWhileSettling marks an advance that only shortens the wait for the settle timeout.
	IsWhileSettling bool `json:"settling,omitempty"`
}

// MayHaveExpiry reports whether enough time may have passed for an order or a hold to expire.
func (h *History) MayHaveExpiry() bool {
	// The advances of later plans add up.
	return h.Settings.HasFakeClock && h.IsReevaluated || len(h.ClockAdvances) > 0
}
