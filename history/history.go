// Package history defines the record of one plan's run. It holds every input of the oracle, so a saved history can be
// evaluated again. The JSON keys and the values of the constants are a stored format.
package history

import "time"

// FormatVersion is the version of the stored format.
const FormatVersion = 1

// Time is an instant on the harness's monotonic clock. Zero means never.
type Time int64

var clockOrigin = time.Now()

// Now returns the current Time.
func Now() Time { return Time(time.Since(clockOrigin)) + 1 }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// History is the events of one plan's run. Its elements reference each other by index.
type History struct {
	Format   int            `json:"format"`
	Plan     string         `json:"plan"`
	Settings TargetSettings `json:"terms"`
	// IsExclusive is set if no other plan ran on the stack, so all store messages belong to this plan.
	IsExclusive bool `json:"alone,omitempty"`
	// IsReevaluated is set if the history was continued after a late effect, without a client to repeat an outdated request.
	IsReevaluated bool `json:"reevaluated,omitempty"`

	Orders     []Order     `json:"orders"`
	Operations []Operation `json:"operations"`
	Attempts   []Attempt   `json:"attempts"`
	// Messages are the requests that the service sent, or that a provider sent to it. Client requests are in Attempts.
	Messages []Message        `json:"messages,omitempty"`
	Faults   []InjectedFault  `json:"faults,omitempty"`
	Effects  []Effect         `json:"effects,omitempty"`
	Lookups  []LookupResult   `json:"readings,omitempty"`
	Balance  *Balance         `json:"balance,omitempty"`
	Accounts []AccountBalance `json:"accounts,omitempty"`
	// ClockAdvances is ordered by time.
	ClockAdvances []ClockAdvance `json:"clockAdvances,omitempty"`
	Leaks         []Leak         `json:"leaks,omitempty"`
	// States holds the responses to the state requests of custom properties.
	States      []StateResponse    `json:"states,omitempty"`
	SideEffects []SideEffectResult `json:"sideEffects,omitempty"`
	// Invariants holds the results of the target's invariants.
	Invariants []InvariantResult `json:"invariants,omitempty"`

	Start Time `json:"start"`
	// HealedAt is the time at which the last fault ended.
	HealedAt Time `json:"healed"`
	End      Time `json:"end"`
}

// TargetSettings is the part of the target that the oracle needs: the available observations, and the service's contract.
type TargetSettings struct {
	HasFakeClock  bool `json:"fakeClock,omitempty"`
	HasLedger     bool `json:"ledger,omitempty"`
	HasLookup     bool `json:"lookup,omitempty"`
	HasCanary     bool `json:"canary,omitempty"`
	DecimalDigits int  `json:"decimal,omitempty"`
	// CorrelatesByTime is set if provider calls don't identify their order, so orders ran one at a time.
	CorrelatesByTime bool `json:"byTime,omitempty"`

	SettleTimeout      time.Duration `json:"settle,omitempty"`
	IsOncePerOrder     bool          `json:"oncePerOrder,omitempty"`
	DeclaresInFlight   bool          `json:"inFlight,omitempty"`
	IgnoresPayload     bool          `json:"ignoresPayload,omitempty"`
	HasIdenticalReplay bool          `json:"identicalReplay,omitempty"`
	AreErrorsSaved     *bool         `json:"errorsSaved,omitempty"`
	MaxCallCount       int           `json:"maxCalls,omitempty"`
}
