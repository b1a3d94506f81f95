package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
)

type kind string

const (
	pay       kind = "pay"
	authorize kind = "authorize"
	capture   kind = "capture"
	void      kind = "void"
	refund    kind = "refund"
)

// createsPayment reports whether this kind creates a payment. The other kinds modify an existing payment.
func (k kind) createsPayment() bool { return k == pay || k == authorize }

// state is the lifecycle state of an operation. Each arrow is one SQL statement.
//
//	claimed ──> admitted ──(provider call)──> succeeded, failed
//	   └──> refused   └──> pending ──(webhook)──┘
type state string

const (
	claimed   state = "claimed"
	admitted  state = "admitted"
	pending   state = "pending"
	succeeded state = "succeeded"
	failed    state = "failed"
	refused   state = "refused"
)

// operation is one request with an idempotency key, and a row of the table operations.
type operation struct {
	ID, Key, Fingerprint string
	Caller               int
	Kind                 kind
	PaymentID            string
	Amount               int64
	Currency, Reference  string
	Last4                string
	// Parent is the provider's id for the hold or charge that this operation acts on.
	Parent   string
	State    state
	Attempts int
	// Replayed marks the saved result of an earlier request.
	Replayed bool
}

// applyOutcome returns op as settleOperationIf stores it.
func (op operation) applyOutcome(result outcome) operation {
	op.State, op.Amount = result.state, cmp.Or(result.approvedAmount, op.Amount)
	return op
}

func (op operation) isFinal() bool {
	return op.State != claimed && op.State != admitted && op.State != pending
}

var (
	errInFlight       = errors.New("a request with this key is in flight")
	errMismatch       = errors.New("this key was used for another request")
	errUnknownOutcome = errors.New("the provider's outcome is unknown")
)

func newID() string { return "op_" + rand.Text() }

func (s *service) newOperation(req request) operation {
	op := operation{
		ID: newID(), Key: s.variant.buildStoredKey(req), Fingerprint: s.variant.computeFingerprint(req),
		Caller: req.caller, Kind: req.kind, PaymentID: req.paymentID,
		Amount: req.Amount, Currency: req.Currency, Reference: req.Reference, Last4: req.getLast4(),
		State: claimed, Attempts: 1,
	}
	if op.Kind.createsPayment() {
		op.PaymentID = op.ID
	}
	return op
}

// startOperation runs an operation whose key has just been claimed. The key is never released, because money may have moved
// before an error.
func (s *service) startOperation(ctx context.Context, op operation) (operation, error) {
	return s.advanceOperation(ctx, op)
}

// advanceOperation continues op from its current state. Each step is idempotent, also when two instances run it
// concurrently.
func (s *service) advanceOperation(ctx context.Context, op operation) (operation, error) {
	op, err := s.admitOperation(ctx, op)
	if err != nil || op.State != admitted {
		return op, err
	}
	return s.variant.performOperation(ctx, op)
}

// performOperation calls the provider and saves the outcome. An unknown outcome is not saved, so the call is retried.
func (s *service) performOperation(ctx context.Context, op operation) (operation, error) {
	result, err := s.variant.callProvider(ctx, op)
	if err != nil {
		return op, err
	}
	op = op.applyOutcome(result)
	return op, s.variant.saveOutcome(ctx, op, result)
}
