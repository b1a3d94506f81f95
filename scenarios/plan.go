// Package scenarios defines the plan file, and generates plans: the named scenarios, the sweep, fault pairs and random plans.
package scenarios

import (
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
)

// Format is the version of the plan file.
const Format = 1

// Plan is a scenario to run against a service. Orders and keys have names here and get new values on every run.
type Plan struct {
	Format int    `yaml:"format" min:"0"`
	Name   string `yaml:"name,omitempty"`
	// Target is the target that `paytwice replay` runs the plan against.
	Target string `yaml:"target,omitempty"`
	Steps  []Step `yaml:"steps"`
}

// Step performs one of six actions. Its faults are armed for the duration of the step.
type Step struct {
	Request `yaml:",inline"`
	// Race sends several requests concurrently.
	Race []Request `yaml:"race,omitempty"`
	// Wait retries an order's open operations until the order has settled.
	Wait string `yaml:"wait,omitempty"`
	// Webhook delivers an order's past webhooks again, the newest first.
	Webhook string `yaml:"webhook,omitempty"`
	// Idle waits for a duration, to test behavior that depends on time.
	Idle time.Duration `yaml:"idle,omitempty"`
	// Advance advances the fake clock of the service, its stores and the mocks.
	Advance time.Duration `yaml:"advance,omitempty"`
	// CopyCount repeats Request in sequence, or Race simultaneously, for that many orders.
	CopyCount int     `yaml:"copies,omitempty" max:"1000"`
	Faults    []Fault `yaml:"faults,omitempty"`
}

// Request is one attempt. Repeating a request is a retry.
type Request struct {
	// Send names an operation of the target.
	Send  string `yaml:"send,omitempty"`
	Order string `yaml:"order,omitempty"`
	// Key names a key. k1.first, k1.last, k1.lower and k1.upper name keys that are similar to k1.
	Key string `yaml:"key,omitempty"`
	// Caller and Instance count from 1. With no instance, retries use the instances round-robin.
	Caller   int `yaml:"caller,omitempty"`
	Instance int `yaml:"instance,omitempty"`
	// Percent is the percentage of the parent's amount; the default is 100.
	Percent int `yaml:"percent,omitempty" max:"1000"`
	// Amount, in minor units, replaces the generated amount.
	Amount int64 `yaml:"amount,omitempty" max:"1000000000000000"`
	// BalancePercent sets the amount to a percentage of what the debited account has above its minimum.
	BalancePercent int `yaml:"balance-percent,omitempty" max:"1000"`
	// IsReturn sends the operation's `return-request` instead.
	IsReturn bool `yaml:"return,omitempty"`
	// Change is "amount" or the path of a field to send with another value.
	Change string `yaml:"change,omitempty"`
	// IsAbandoned means that the client never retries this request.
	IsAbandoned bool `yaml:"abandon,omitempty"`
}

// ChangeAmount is the Change that sends another amount.
const ChangeAmount = "amount"

// Fault is a fault in a plan.
type Fault struct {
	faults.Fault `yaml:",inline"`
	// ConcurrentRequest is sent while a pause holds its message.
	ConcurrentRequest *Request `yaml:"rival,omitempty"`
	// RetriesUntilFinal extends the pause, and retries the concurrent request, until that request has a final response.
	RetriesUntilFinal bool `yaml:"insist,omitempty"`
	// ConcurrentEvents selects the providers' events that are delivered while a pause holds its message.
	ConcurrentEvents EventSelection `yaml:"events,omitempty"`
	// AwaitsWorkers extends a pause until the background work of another instance has run.
	AwaitsWorkers bool `yaml:"workers,omitempty"`
	// IdleTimeout is the inactivity after which the fault stops waiting for work that hasn't responded.
	// Zero derives it from the service's latency, which is faster but differs between machines.
	IdleTimeout time.Duration `yaml:"idle-timeout,omitempty"`
}

// idleWaitTraits are those of the faults that wait until the service is idle.
const idleWaitTraits = faults.CreatesRace | faults.DisconnectsClient | faults.WithholdsEvents

// EventSelection is a value of `events`.
type EventSelection string

// The selections.
const (
	// AllEvents are all events of the plan so far, including any whose handler is paused.
	AllEvents EventSelection = "all"
	// NewEvents are withheld from the start of the step, so the service first receives them during the pause.
	NewEvents EventSelection = "new"
)

// WithholdsEvents reports whether the providers send no event from the start of the step until f releases them.
func (f Fault) WithholdsEvents() bool {
	return f.HasTrait(faults.WithholdsEvents) || f.ConcurrentEvents == NewEvents
}

func newPlan(name string, steps ...Step) Plan { return Plan{Format: Format, Name: name, Steps: steps} }

func newSendStep(request Request, injectedFaults ...Fault) Step {
	return Step{Request: request, Faults: injectedFaults}
}

// ListOwnRequests returns the requests of the step's `send` or `race`.
func (s Step) ListOwnRequests() []Request {
	if s.Send != "" {
		return []Request{s.Request}
	}
	return slices.Clone(s.Race)
}

// ListAllRequests returns the step's own requests, and the concurrent requests of its faults.
func (s Step) ListAllRequests() []Request {
	return append(s.ListOwnRequests(), s.listConcurrentRequests()...)
}

func (s Step) listConcurrentRequests() (requests []Request) {
	for _, fault := range s.Faults {
		if fault.ConcurrentRequest != nil {
			requests = append(requests, *fault.ConcurrentRequest)
		}
	}
	return requests
}

// ListFaults returns the faults of all steps.
func (p Plan) ListFaults() (planFaults []Fault) {
	for _, step := range p.Steps {
		planFaults = append(planFaults, step.Faults...)
	}
	return planFaults
}

// HasTrait reports whether any fault of the plan has at least one of traits.
func (p Plan) HasTrait(traits faults.Trait) bool {
	return slices.ContainsFunc(p.ListFaults(), func(f Fault) bool { return f.HasTrait(traits) })
}

// MayWaitLong reports whether the plan waits for a timeout or a lease of the service.
func (p Plan) MayWaitLong() bool {
	return p.HasTrait(faults.AwaitsSenderTimeout|faults.SuspendsProcess|faults.ExpiresKeys) || slices.ContainsFunc(p.ListFaults(), func(f Fault) bool { return f.RetriesUntilFinal })
}

// NeedsExclusiveStack reports whether no other plan may run on the same stack.
// An `amount` identifies its order only while no other plan runs, and `copies` would overload other plans.
func (p Plan) NeedsExclusiveStack() bool {
	return slices.ContainsFunc(p.ListFaults(), Fault.needsExclusiveStack) || slices.ContainsFunc(p.Steps, func(step Step) bool {
		return step.CopyCount > 0 || step.Advance > 0 || slices.ContainsFunc(step.ListAllRequests(), func(r Request) bool { return r.Amount != 0 })
	})
}

// NeedsTemporaryStack reports whether the plan would affect later plans on its stack: by a backlog, by draining an account, or by an expiry.
func (p Plan) NeedsTemporaryStack() bool {
	return p.HasTrait(faults.ExpiresKeys) || slices.ContainsFunc(p.Steps, func(step Step) bool {
		return step.CopyCount > 0 || step.Advance > 0 || slices.ContainsFunc(step.ListAllRequests(), func(r Request) bool { return r.BalancePercent != 0 })
	})
}

// needsExclusiveStack reports whether f is on a store or peer link, whose messages identify no order, or would affect other plans.
func (f Fault) needsExclusiveStack() bool {
	return f.Link.HoldsServiceState() || f.WithholdsEvents() || f.AwaitsWorkers || f.HasTrait(faults.KillsProcess|faults.SuspendsProcess|faults.CoversLink)
}

// IsNondeterministic reports whether timing determines the order of requests in a race, or the messages that a fault affects.
func (p Plan) IsNondeterministic() bool {
	return slices.ContainsFunc(p.Steps, func(step Step) bool { return len(step.Race) > 0 }) ||
		slices.ContainsFunc(p.ListFaults(), func(fault Fault) bool { return fault.HasTrait(faults.CoversLink) })
}

// HasIdleStep reports whether the plan has an `idle` step.
func (p Plan) HasIdleStep() bool {
	return slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Idle > 0 })
}

// Clone returns a plan that shares no memory with p.
func (p Plan) Clone() Plan {
	p.Steps = slices.Clone(p.Steps)
	for i := range p.Steps {
		step := &p.Steps[i]
		step.Race, step.Faults = slices.Clone(step.Race), slices.Clone(step.Faults)
		for j, fault := range step.Faults {
			if fault.ConcurrentRequest != nil {
				step.Faults[j].ConcurrentRequest = new(*fault.ConcurrentRequest)
			}
		}
	}
	return p
}

// PinIdleTimeouts returns a copy of p in which each fault that waits until the service is idle has an IdleTimeout, by default timeout.
func (p Plan) PinIdleTimeouts(timeout time.Duration) Plan {
	p = p.Clone()
	for _, step := range p.Steps {
		for i, fault := range step.Faults {
			if fault.HasTrait(idleWaitTraits) && fault.IdleTimeout == 0 {
				step.Faults[i].IdleTimeout = timeout
			}
		}
	}
	return p
}

// MapRequests returns a copy of p in which updateRequest has been applied to every request.
func (p Plan) MapRequests(updateRequest func(*Request)) Plan {
	p = p.Clone()
	for i := range p.Steps {
		step := &p.Steps[i]
		if step.Send != "" {
			updateRequest(&step.Request)
		}
		for j := range step.Race {
			updateRequest(&step.Race[j])
		}
		for _, fault := range step.Faults {
			if fault.ConcurrentRequest != nil {
				updateRequest(fault.ConcurrentRequest)
			}
		}
	}
	return p
}

// RemoveFaults returns the same requests with no faults. Each concurrent request becomes a separate step after the step that contained it.
func (p Plan) RemoveFaults() Plan {
	steps := p.Steps
	p.Steps = nil
	for _, step := range steps {
		concurrentRequests := step.listConcurrentRequests()
		step.Faults = nil
		p.Steps = append(p.Steps, step)
		for _, request := range concurrentRequests {
			p.Steps = append(p.Steps, newSendStep(request))
		}
	}
	return p
}
