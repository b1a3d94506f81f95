package properties

import "github.com/paytwice/paytwice/history"

// Firmness states whether later events can resolve a finding.
type Firmness int

const (
	// Permanent is a contradiction that no later event can resolve.
	Permanent Firmness = iota
	// Standing is a contradiction that the service can still resolve, for example with a reversal.
	// It is a violation if it persists until the settle timeout.
	Standing
	// Unfinished is incomplete work. A correct service may be slow, so it is a violation only if it
	// persists beyond a declared settle timeout and can be reproduced.
	Unfinished
	// Indeterminate is an observation that can't be evaluated. It makes the check inconclusive.
	Indeterminate
	// Tolerated is a state that may still change, but in which a correct service may remain.
	Tolerated
)

// Finding is one piece of evidence against a property.
type Finding struct {
	Property string `json:"property"`
	// Rule distinguishes the ways in which one property can fail.
	Rule     string   `json:"rule,omitempty"`
	Firmness Firmness `json:"firmness,omitempty"`
	// Summary states the consequence, with its amounts. Why states the facts that contradict each other.
	Summary string `json:"summary"`
	Why     string `json:"why,omitempty"`
	// Operation is the name of the affected operation.
	Operation string `json:"operation,omitempty"`
	// Orders, Attempts, Effects and Messages index the evidence in the history.
	Orders   []int `json:"orders,omitempty"`
	Attempts []int `json:"attempts,omitempty"`
	Effects  []int `json:"effects,omitempty"`
	Messages []int `json:"messages,omitempty"`
	// Account is set if a finding about the balance concerns one account, and not their total.
	Account *history.AccountView `json:"account,omitempty"`
	// Mismatch holds the figures of a finding about an amount, and is otherwise nil.
	Mismatch *AmountMismatch `json:"-"`
}

// IsSignificant reports whether the finding prevents a pass if it persists until the settle timeout.
func (f Finding) IsSignificant() bool { return f.Firmness != Tolerated }

// IsViolation reports whether the finding is a violation if it persists until the settle timeout.
func (f Finding) IsViolation(settings history.TargetSettings) bool {
	return f.Firmness <= Standing || f.Firmness == Unfinished && settings.SettleTimeout > 0
}

// IsInconclusive reports whether the finding makes the check inconclusive if it persists until the settle timeout.
func (f Finding) IsInconclusive(settings history.TargetSettings) bool {
	return f.IsSignificant() && !f.IsViolation(settings)
}

// RequiresReproduction reports whether the finding must occur in a second run before it is reported.
func (f Finding) RequiresReproduction(settings history.TargetSettings) bool {
	// When calls are correlated by time, a late effect of an earlier order is indistinguishable from a duplicate.
	return f.Firmness >= Unfinished || settings.CorrelatesByTime
}

// GetSignature returns a value that is equal for repeated findings of one defect.
func (f Finding) GetSignature() string { return f.Property + "/" + f.Rule }
