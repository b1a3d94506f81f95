package faults

import (
	"cmp"
	"context"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// PlanController is the part of a running plan that a fault can control.
type PlanController interface {
	// RunConcurrentRequest returns once the concurrent request has a response or the stack is idle. pausedInstance holds the message.
	RunConcurrentRequest(ctx context.Context, pausedInstance int)
	// SendExtraEvents sends the events that contradict an effect, and reports whether its provider has any.
	SendExtraEvents(ctx context.Context, effectID string) bool
	// DisconnectClient closes the connections of the step's client.
	DisconnectClient()
	// WaitUntilIdle returns once the plan has had no activity for the idle interval.
	WaitUntilIdle(ctx context.Context)
	// KillInstance reports whether the instance was killed, once it has exited and its connections have closed.
	// disconnectSignal is closed if the sender of the held message disconnects.
	KillInstance(ctx context.Context, instance int, disconnectSignal <-chan struct{}) bool
	// RunDowntime stops every instance until the named provider has expired its keys, and reports whether it has killed any.
	RunDowntime(ctx context.Context, providerName string) bool
	// SuspendInstance suspends the instance, and resumes it once another instance has taken over its work.
	SuspendInstance(ctx context.Context, instance int)
}

// injection is one rule applied to one message. Its methods are the primitives that each FaultKind uses.
type injection struct {
	*Rule
	*trackedMessage
	// activationIndex is the index in the fault's activations, after recordActivation.
	activationIndex int
}

func (in *injection) recordActivation() { in.recordActivationAt(history.Now()) }

func (in *injection) recordActivationAt(activatedAt history.Time) {
	in.recorder.updateState(func() {
		index := in.attemptIndex
		if index == noAttempt {
			index = in.recordMessageOnce()
		}
		in.activationIndex = in.recorder.appendActivation(in.faultIndex, activatedAt, index)
	})
}

func (in *injection) recordRelease() {
	in.recorder.updateState(func() { in.recorder.faults[in.faultIndex].Activations[in.activationIndex].ReleasedAt = history.Now() })
}

// detachFromStep allows the step to end while the message is still held.
// The channel is closed once another message has completed on a link of the same role.
func (in *injection) detachFromStep() (completionSignal chan struct{}) {
	in.recorder.updateState(func() {
		in.adjustCounter(-1)
		in.isLate = true
		in.adjustCounter(1)
		completionSignal = cmp.Or(in.recorder.completionSignalByRole[in.link.Role], make(chan struct{}))
		in.recorder.completionSignalByRole[in.link.Role] = completionSignal
	})
	return completionSignal
}

// injectAtProvider forwards the message with a request to the mock provider to produce the fault.
func injectAtProvider(ctx context.Context, in *injection, exchange link.Exchange) {
	if in.link.ForceOutcome(exchange, in.formatOutcome()); in.deliverRequest(ctx, exchange) {
		in.recordActivation()
		in.forwardResponse(exchange)
	}
}

// holdMessage blocks the request or the response while runWhileHeld runs, and then forwards it.
// senderCtx is canceled when the sender closes its connection.
func (in *injection) holdMessage(ctx context.Context, exchange link.Exchange, runWhileHeld func(senderCtx context.Context)) {
	if in.isAfterDelivery && !in.deliverRequest(ctx, exchange) {
		return
	}
	in.recordActivation()
	senderCtx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-exchange.WatchSenderDisconnect():
			cancel()
		case <-senderCtx.Done():
		}
	}()
	runWhileHeld(senderCtx)
	cancel()
	in.recordRelease()
	if in.isAfterDelivery {
		in.forwardResponse(exchange)
	} else {
		in.forwardMessage(ctx, exchange)
	}
}
