package faults

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/paytwice/paytwice/internal/link"
)

// RetryAfter returns 429 with a Retry-After header, without delivering the request.
const RetryAfter Kind = "retry-after"

// retryAfterSeconds is the shortest delay that the header can request.
const retryAfterSeconds = 1

var retryAfterKind = FaultKind{
	name:              RetryAfter,
	roles:             calleeRoles,
	traits:            FailsRequest | ReturnsError | RejectsRequest | RequestsDelay | CanPersist,
	variants:          []variant{{description: describeErrorBefore("429 and Retry-After: " + strconv.Itoa(retryAfterSeconds))}},
	injectIntoMessage: injectRetryAfter,
	cases:             []Case{{usage: InSweepOnly, roles: calleeRoles, Rank: 4}},
}

// injectRetryAfter keeps the fault in progress for the requested delay, which therefore doesn't count toward the settle timeout.
// The script itself must return, because it blocks the sender's connection.
func injectRetryAfter(ctx context.Context, in *injection, exchange link.Exchange) {
	in.recordActivation()
	response := in.buildProviderError(http.StatusTooManyRequests)
	response.Header.Set("Retry-After", strconv.Itoa(retryAfterSeconds))
	in.sendError(exchange, response)
	in.recorder.updateState(func() { in.recorder.activeFaultCount++ })
	go func() {
		select {
		case <-time.After(retryAfterSeconds * time.Second):
			in.controller.WaitUntilIdle(ctx)
		case <-ctx.Done():
		}
		in.recordRelease()
		in.recorder.updateState(func() { in.recorder.activeFaultCount-- })
	}()
}
