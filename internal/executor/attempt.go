package executor

import (
	"context"
	"fmt"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
)

// anyInstance distributes an operation's attempts over the instances round-robin.
const anyInstance = -1

// maxResendCount bounds the number of requests for one attempt that receives 401 or 429, or for one balance read.
const maxResendCount = 8

// attemptOptions configure one attempt.
type attemptOptions struct {
	step, instance int
	// allowsFaults enables the step's client link faults for the attempt.
	allowsFaults bool
	// isReturn sends the operation's `return-request` instead.
	isReturn bool
	// onConnected is called when the attempt has a connection, and onSent when the request is written.
	onConnected, onSent func()
}

// sendAttempt sends op, records the response, and returns its class.
func (e *Execution) sendAttempt(ctx context.Context, op *operation, options attemptOptions) history.ResponseClass {
	e.inFlightCount.Add(1)
	defer func() {
		e.inFlightCount.Add(-1)
		e.recorder.RecordActivity()
	}()
	isKeyExpired := false
	if e.withLock(func(*history.History) { isKeyExpired = op.isKeyExpired }); options.isReturn || isKeyExpired {
		for _, callback := range []func(){options.onConnected, options.onSent} {
			if callback != nil {
				callback()
			}
		}
		if options.isReturn {
			e.sendReturnRequest(ctx, op)
		}
		return history.Succeeded
	}
	for sendCount := 1; ; sendCount++ {
		class, needsResend := e.sendRequest(ctx, op, options)
		if !needsResend || sendCount == maxResendCount {
			if IsAcknowledgement(class) {
				e.playCustomer(ctx, op, options)
			}
			return class
		}
		options.onConnected, options.onSent = nil, nil
	}
}

func (e *Execution) sendRequest(ctx context.Context, op *operation, options attemptOptions) (class history.ResponseClass, needsResend bool) {
	e.withLock(func(*history.History) {
		if options.instance == anyInstance {
			options.instance = op.attemptCount
		}
		op.attemptCount++
	})
	conn, err := e.stack.client.OpenConnection(ctx, op.spec, options.instance)
	if options.onConnected != nil {
		options.onConnected()
	}
	if err != nil {
		e.abortUnlessCanceled(ctx, err)
		return history.NoResponse, false
	}
	if recorder := e.recorder; e.plan.HasTrait(faults.AwaitsSenderTimeout) {
		// If the client disconnected first, the service might cancel its call and never reach its own timeout.
		conn.GetTimeoutExtension = func() time.Duration {
			return client.ResponseTimeout - history.Now().Sub(recorder.GetState().LastFaultAt)
		}
	}
	attemptIndex, unregisterRequest := -1, func() {}
	var endTime history.Time
	outcome, err := conn.SendRequest(ctx, op.order.session, op.Wire, func() {
		var rule *faults.Rule
		if options.allowsFaults {
			rule = e.recorder.ClaimClientRule()
		}
		isDuplicated := rule != nil && rule.HasTrait(faults.DuplicatesRequest)
		if isDuplicated && !e.abortOnError(e.stack.limits.CountRequest()) {
			rule, isDuplicated = nil, false
		}
		attemptIndex = e.recordRequest(op, options.step, conn, isDuplicated)
		if rule != nil {
			unregisterRequest = e.stack.Dispatcher.ExpectClientRequest(conn.GetLocalAddress(), e.recorder, rule, attemptIndex)
		}
		if options.onSent != nil {
			options.onSent()
		}
	}, func() { endTime = history.Now() })
	unregisterRequest()
	e.abortOnLimitError(op.spec.Request.Route, outcome.TransportError)
	e.abortUnlessCanceled(ctx, err)
	if attemptIndex < 0 {
		return history.NoResponse, false
	}
	return e.recordResponse(op, attemptIndex, endTime, outcome), outcome.ShouldResend
}

// recordRequest appends an attempt to the history. A duplicated request is two attempts, of which the first receives no response.
func (e *Execution) recordRequest(op *operation, step int, conn *client.Conn, isDuplicated bool) (attemptIndex int) {
	now := history.Now()
	request := fmt.Sprintf("%s %s", op.Wire.Method, e.stack.BuildExcerpt(append([]byte(op.Wire.RequestURI+" "), op.Wire.Body...)))
	e.withLock(func(h *history.History) {
		attempt := history.Attempt{Operation: op.index, Step: step, Instance: conn.Instance.Index, Start: now, End: now, Class: history.NoResponse, Request: request}
		if isDuplicated {
			h.Attempts = append(h.Attempts, attempt)
		}
		attemptIndex, h.Attempts = len(h.Attempts), append(h.Attempts, attempt)
		op.order.isLookupCurrent, op.needsRetry = false, true
	})
	e.recorder.RecordActivity()
	return attemptIndex
}

func (e *Execution) recordResponse(op *operation, attemptIndex int, endTime history.Time, outcome client.Outcome) history.ResponseClass {
	result := classification{class: history.NoResponse}
	var excerpt string
	content := outcome.Body
	if location := outcome.Header.Get("Location"); outcome.StatusCode/100 == 3 && location != "" {
		content = fmt.Appendf(nil, "Location: %s %s", location, content)
	}
	if outcome.TransportError == nil {
		result = e.executor.Model.GetOperation(op.spec.Name).classifyResponse(&e.target.Contract, outcome)
		excerpt = e.stack.BuildExcerpt(content)
		e.stack.correlator.addToken(result.id, orderRef{e, op.order.index})
	} else {
		excerpt = e.stack.BuildExcerpt([]byte(outcome.TransportError.Error()))
	}
	e.withLock(func(h *history.History) {
		attempt := &h.Attempts[attemptIndex]
		attempt.End, attempt.Status, attempt.Class, attempt.IsReplayed, attempt.Response, attempt.ID = endTime, outcome.StatusCode, result.class, result.isReplayed, excerpt, result.id
		if outcome.TransportError == nil {
			if op.attemptCount == 1 && e.plan.GetCopyCount() == 0 && e.options.batchMember == nil && e.recorder.GetState().LastFaultAt < attempt.Start {
				e.executor.Latency.RecordLatency(endTime.Sub(attempt.Start))
			}
			if e.inFlightCount.Load() == 1 {
				e.recorder.RecordClientResponse(attempt.Start)
			}
			attempt.Digest, attempt.Header = computeDigest(content), e.redactHeader(outcome.Header)
			if isTraced := e.options.IsDiscovery && !outcome.ShouldResend; isTraced && op.FirstResponse.StatusCode == 0 {
				op.FirstResponse = outcome.Response
			} else if isTraced {
				op.ReplayResponse = outcome.Response
			}
		}
		if IsAcknowledgement(result.class) {
			op.lastAcknowledgement = string(content)
		}
		op.needsRetry, op.order.isLookupCurrent = !isFinal(result.class) && !result.isReplayed, false
		if result.class == history.Duplicate && result.isReplayed && result.id != "" {
			result.class = history.Accepted
		}
		if rankClass(result.class) > rankClass(op.class) {
			op.class, op.id = result.class, result.id
		} else if result.class == op.class && op.id == "" {
			op.id = result.id
		}
		if op.lookupKeyIndex >= 0 {
			key := &op.order.lookupKeys[op.lookupKeyIndex]
			key.id, key.isRejected = op.id, op.class == "" && IsRefusal(result.class)
		}
	})
	return result.class
}
