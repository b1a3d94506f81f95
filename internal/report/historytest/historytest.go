// Package historytest builds synthetic histories for the tests of the report packages.
package historytest

import (
	"fmt"
	"time"

	"github.com/paytwice/paytwice/history"
)

// Builder appends to a history, and advances its clock by 1 ms for each event. Its methods return the index of the element
// that they add.
type Builder struct {
	*history.History
	// Instance is the service instance of subsequent attempts and messages.
	Instance int
	// Order is the index of the order of subsequent operations and calls.
	Order int
}

// NewBuilder returns a Builder whose history has a ledger and one order, A, of 20.00 EUR.
func NewBuilder() *Builder {
	b := &Builder{History: &history.History{Format: history.FormatVersion, Plan: "synthetic", IsExclusive: true, Settings: history.TargetSettings{HasLedger: true}}}
	b.AddOrder()
	return b
}

// AdvanceClock advances the clock by 1 ms and returns the new time.
func (b *Builder) AdvanceClock() history.Time {
	b.End += history.Time(time.Millisecond)
	return b.End
}

// AddOrder adds an order and sets b.Order to its index.
func (b *Builder) AddOrder() {
	b.Order = len(b.Orders)
	name := string(rune('A' + b.Order))
	b.Orders = append(b.Orders, history.Order{Name: name, Ref: "order-" + name, Currency: "EUR"})
}

func (b *Builder) getOrderAmount() int64 { return 2000 + 100*int64(b.Order) }

// AddPayment adds a payment for the order's full amount.
func (b *Builder) AddPayment(key string) int {
	return b.AddOperation(history.OperationPay, history.Charge, key)
}

// AddOperation adds an operation for the order's full amount, whose baseline has one effect.
func (b *Builder) AddOperation(kind history.OperationKind, effect history.EffectKind, key string) int {
	o := history.Operation{
		Name: string(kind), Kind: kind, Order: b.Order, Key: key, Amount: b.getOrderAmount(), Route: "POST /" + string(kind), PayloadDigest: fmt.Sprint(b.Order),
		Baseline: history.OperationBaseline{Effects: []history.EffectKind{effect}, CreatesResource: true},
	}
	if kind == history.OperationPay || kind == history.OperationAuthorize {
		o.Baseline.RecordCount = 1
	} else {
		o.Parent = "pay_0000001"
	}
	b.Operations = append(b.Operations, o)
	return len(b.Operations) - 1
}

// StartAttempt adds an in-flight attempt of the operation at operationIndex.
func (b *Builder) StartAttempt(operationIndex int) int {
	o := b.Operations[operationIndex]
	b.Attempts = append(b.Attempts, history.Attempt{
		Operation: operationIndex, Step: len(b.Attempts) + 1, Instance: b.Instance, Start: b.AdvanceClock(),
		Request: fmt.Sprintf("%s\nIdempotency-Key: %s\n\n{\"amount\":%d}", o.Route, o.Key, o.Amount),
	})
	return len(b.Attempts) - 1
}

// FinishAttempt sets the response of the attempt at attemptIndex. Status 0 means that there was no response.
func (b *Builder) FinishAttempt(attemptIndex, status int, id string) {
	class, isKnownStatus := map[int]history.ResponseClass{
		0: history.NoResponse, 201: history.Succeeded, 202: history.Accepted, 402: history.Refused, 409: history.Busy, 422: history.Mismatch,
	}[status]
	if !isKnownStatus {
		class = history.ServerError
	}
	a := &b.Attempts[attemptIndex]
	a.End, a.Status, a.Class, a.ID, a.Digest, a.Response = b.AdvanceClock(), status, class, id, id, fmt.Sprintf("%d {\"id\":%q}", status, id)
}

// AddMessage adds a message on the link with the given role.
func (b *Builder) AddMessage(role history.Role, name string) int {
	link := string(role)
	if role == history.Webhook {
		link = string(history.Provider)
	}
	b.Messages = append(b.Messages, history.Message{Role: role, Link: link, Name: name, Instance: b.Instance, Order: b.Order, Start: b.AdvanceClock(), End: b.AdvanceClock()})
	return len(b.Messages) - 1
}

// AddCall adds a provider call that creates no ledger entry.
func (b *Builder) AddCall(kind history.EffectKind, key string) int {
	i := b.AddMessage(history.Provider, "POST /"+string(kind)+"s")
	b.Messages[i].Call, b.Messages[i].Status = &history.Call{Kind: kind, Amount: b.getOrderAmount(), Currency: "EUR", Key: key}, 201
	return i
}

// AddCallWithEffect adds a provider call and its effect.
func (b *Builder) AddCallWithEffect(kind history.EffectKind, key string) int {
	i := b.AddCall(kind, key)
	m := &b.Messages[i]
	m.Effect = fmt.Sprintf("effect_%08d", i)
	b.Effects = append(b.Effects, history.Effect{
		Call: *m.Call, ID: m.Effect, Provider: m.Link, State: history.EffectDone, At: m.Start + 1, SettledAt: m.Start + 1, Order: b.Order,
	})
	return i
}

// InjectFault records a fault that was activated at the message at messageIndex.
func (b *Builder) InjectFault(messageIndex int, fault, detail string) int {
	m := b.Messages[messageIndex]
	b.Faults = append(b.Faults, history.InjectedFault{Fault: fault, Detail: detail, Role: m.Role, Name: m.Name, Activations: []history.FaultActivation{{At: m.Start + 2, Index: messageIndex}}})
	return len(b.Faults) - 1
}

// ReleaseFault records the release of the message that the fault at faultIndex paused.
func (b *Builder) ReleaseFault(faultIndex int) {
	b.Faults[faultIndex].Activations[0].ReleasedAt = b.AdvanceClock()
}

// AddLookup adds a lookup of the current order.
func (b *Builder) AddLookup(states ...history.RecordState) {
	b.Settings.HasLookup = true
	lookup := history.LookupResult{Order: b.Order, Start: b.AdvanceClock(), End: b.AdvanceClock()}
	for i, state := range states {
		lookup.Records = append(lookup.Records, history.Record{ID: fmt.Sprintf("pay_%07d", i+1), Status: string(state), State: state})
	}
	b.Lookups = append(b.Lookups, lookup)
}

// BuildLostResponse returns a payment whose charge is resent with secondKey after the provider's response is lost. The first key is
// "first-key", so any other value causes a double capture.
func BuildLostResponse(secondKey string) *Builder {
	b := NewBuilder()
	paymentIndex := b.AddPayment("k1")
	firstAttempt := b.StartAttempt(paymentIndex)
	b.InjectFault(b.AddCallWithEffect(history.Charge, "first-key"), "lose-reply", "")
	b.FinishAttempt(firstAttempt, 502, "")
	secondAttempt := b.StartAttempt(paymentIndex)
	if secondKey == "first-key" {
		b.AddCall(history.Charge, secondKey)
	} else {
		b.AddCallWithEffect(history.Charge, secondKey)
	}
	b.FinishAttempt(secondAttempt, 201, "pay_0000001")
	return b
}

// BuildRace returns a payment that is paused between its SELECT and its INSERT while a duplicate request runs on another
// instance.
func BuildRace() *Builder {
	const selectStatement, insertStatement = "SELECT result FROM keys WHERE key = $1", "INSERT INTO keys (key, fingerprint) VALUES ($1, $2)"
	b := NewBuilder()
	paymentIndex := b.AddPayment("k1")
	firstAttempt := b.StartAttempt(paymentIndex)
	b.AddEmptyQuery(selectStatement)
	pauseIndex := b.InjectFault(b.AddMessage(history.Store, insertStatement), "pause", "")

	b.Instance = 1
	duplicateAttempt := b.StartAttempt(paymentIndex)
	b.AddEmptyQuery(selectStatement)
	b.AddMessage(history.Store, insertStatement)
	b.AddCallWithEffect(history.Charge, "")
	b.FinishAttempt(duplicateAttempt, 201, "pay_0000001")

	b.Instance = 0
	b.ReleaseFault(pauseIndex)
	b.AddCallWithEffect(history.Charge, "")
	b.FinishAttempt(firstAttempt, 201, "pay_0000002")
	return b
}

// AddEmptyQuery adds a statement that returns no rows.
func (b *Builder) AddEmptyQuery(statement string) int {
	i := b.AddMessage(history.Store, statement)
	b.Messages[i].IsEmpty = true
	return i
}
