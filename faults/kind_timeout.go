package faults

import (
	"context"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
)

// Timeout delivers the request, and withholds the response until the sender times out.
const Timeout Kind = "timeout"

const (
	// minSenderTimeout is the shortest wait that counts as a timeout. A sender that continues sooner didn't wait for the response.
	minSenderTimeout = 50 * time.Millisecond
	// minStoreWithholdDuration lets a driver with a short timeout close its connection, even if the service has continued earlier.
	minStoreWithholdDuration = time.Second
	// maxPersistentDuration bounds the total duration of a persistent fault, so that a long timeout isn't awaited for each resend.
	maxPersistentDuration = 30 * time.Second
)

var timeoutKind = FaultKind{
	name:              Timeout,
	roles:             allRoles,
	traits:            AfterDelivery | FailsRequest | HidesOutcome | LosesResponse | AwaitsSenderTimeout | CanPersist,
	variants:          []variant{{description: Description{Position: AtResponse, Text: "the response is withheld", IsLost: true}}},
	injectIntoMessage: injectTimeout,
	cases: []Case{
		{roles: calleeRoles, Rank: 2, IsQuick: true},
		{roles: calleeRoles, IsPersistent: true, Rank: 9},
		{roles: storeRole, Rank: 8},
	},
}

// SenderWait describes the end of the timeout faults of a plan.
type SenderWait struct {
	// Timeout is the longest wait after which a sender timed out, or 0 if none did.
	Timeout time.Duration
	// HasReachedLimit means that a response was withheld for the whole Limits.SenderTimeout.
	HasReachedLimit bool
}

// withheldResponse is a timeout fault in progress.
type withheldResponse struct {
	startedAt history.Time
	// clientResponseSignal is closed when the service responds to the client without the withheld response.
	clientResponseSignal chan struct{}
}

// RecordClientResponse records that the plan's only attempt in flight, which started at attemptStart, has received a response.
func (r *MessageRecorder) RecordClientResponse(attemptStart history.Time) {
	r.updateState(func() {
		for response := range r.withheldResponses {
			if attemptStart < response.startedAt && response.clientResponseSignal != nil {
				close(response.clientResponseSignal)
				response.clientResponseSignal = nil
			}
		}
	})
}

func injectTimeout(ctx context.Context, in *injection, exchange link.Exchange) {
	if !in.deliverRequest(ctx, exchange) {
		return
	}
	r, clientResponseSignal := in.recorder, make(chan struct{})
	var resendSignal <-chan struct{}
	if !in.isPoll {
		// A poll may be repeated on a timer.
		resendSignal = exchange.WatchResend()
	}
	response := &withheldResponse{history.Now(), clientResponseSignal}
	r.updateState(func() { r.withheldResponses[response] = true })
	in.recordActivation()
	if in.attemptIndex != noAttempt {
		in.controller.DisconnectClient()
	}
	wait := in.waitForSenderTimeout(ctx, response.startedAt, exchange.WatchSenderDisconnect(), clientResponseSignal, resendSignal)
	in.recordRelease()
	r.updateState(func() {
		delete(r.withheldResponses, response)
		r.senderWait = SenderWait{max(r.senderWait.Timeout, wait.Timeout), r.senderWait.HasReachedLimit || wait.HasReachedLimit}
		// The plan may end during a later activation of a persistent fault, which has been exercised by then.
		if wait.Timeout == 0 && in.activationIndex == 0 {
			r.faults[in.faultIndex].IsUnexercised = true
		}
		duration := history.Now().Sub(response.startedAt)
		in.withheldDuration += duration
		in.isArmed = in.isArmed && wait.Timeout > 0 && in.withheldDuration+duration <= maxPersistentDuration
	})
	select {
	case <-exchange.WatchSenderDisconnect():
	default:
		in.forwardResponse(exchange)
	}
}

// waitForSenderTimeout returns when the sender disconnects, or at the limit. A sender may also time out and keep its connection,
// which it shows by responding to the client or by resending the request. A store's response is then released, because it blocks
// the connection. An HTTP response isn't, because the call may still reach a longer timeout of its own.
func (in *injection) waitForSenderTimeout(ctx context.Context, startedAt history.Time, disconnectSignal, clientResponseSignal, resendSignal <-chan struct{}) (wait SenderWait) {
	limitSignal := time.After(in.recorder.limits.SenderTimeout)
	var releaseSignal <-chan time.Time
	for {
		select {
		case <-disconnectSignal:
			return SenderWait{Timeout: max(history.Now().Sub(startedAt), time.Nanosecond)}
		case <-limitSignal:
			return SenderWait{Timeout: wait.Timeout, HasReachedLimit: true}
		case <-releaseSignal:
			return wait
		case <-ctx.Done():
			return wait
		case <-clientResponseSignal:
			clientResponseSignal = nil
		case <-resendSignal:
			resendSignal = nil
		}
		if elapsed := history.Now().Sub(startedAt); elapsed >= minSenderTimeout && wait.Timeout == 0 {
			if wait.Timeout = elapsed; in.link.Role == history.Store {
				releaseSignal = time.After(minStoreWithholdDuration - elapsed)
			}
		}
	}
}
