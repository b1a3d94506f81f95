package executor

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
	"github.com/paytwice/paytwice/properties"
)

// This file plays the customer of an operation that leaves a checkout open. The customer acts once for each operation,
// after its first acknowledgement: a browser that has paid doesn't pay the checkout of a retry.

// customerState is guarded by Execution.mu.
type customerState struct {
	hasCustomerStarted bool
	// lastAcknowledgement is the body and the location of the latest acknowledgement.
	lastAcknowledgement string
	// lateCheckoutID is the checkout that the customer pays once the plan has settled.
	lateCheckoutID string
	// returnVars complete the operation's `return-request`. They are nil until the customer has a checkout.
	returnVars template.Values
}

func buildReturnVars(checkoutID, resultToken string) template.Values {
	return template.Values{"checkout": template.NewString(checkoutID), "checkout.result": template.NewString(resultToken)}
}

// findCheckout returns the open checkout that op's latest acknowledgement names, or else the newest of its order.
func (e *Execution) findCheckout(op *operation) (checkout mocks.Checkout, isFound bool) {
	if e.stack.Mocks == nil {
		return checkout, false
	}
	var acknowledgement string
	var startTime history.Time
	e.withLock(func(h *history.History) { acknowledgement, startTime = op.lastAcknowledgement, h.Start })
	checkouts := slices.DeleteFunc(e.stack.Mocks.ListOpenCheckouts(), func(c mocks.Checkout) bool { return c.CreatedAt < startTime })
	i := slices.IndexFunc(checkouts, func(c mocks.Checkout) bool { return strings.Contains(acknowledgement, c.ID) })
	for j := len(checkouts) - 1; i < 0 && j >= 0; j-- {
		if orderIndex, _ := e.attributeCall(&checkouts[j].Call, ""); orderIndex == op.order.index {
			i = j
		}
	}
	if i < 0 {
		return checkout, false
	}
	e.stack.correlator.addToken(checkouts[i].ID, orderRef{e, op.order.index})
	return checkouts[i], true
}

// playCustomer pays the checkout of op, which has been acknowledged, unless that has been done.
func (e *Execution) playCustomer(ctx context.Context, op *operation, options attemptOptions) {
	var hasCustomer, hasStarted, hasOrderCheckout bool
	e.withLock(func(h *history.History) {
		hasCustomer, hasStarted, op.hasCustomerStarted = h.Operations[op.index].Baseline.HasCustomer, op.hasCustomerStarted, true
		hasOrderCheckout = slices.ContainsFunc(e.operations, func(other *operation) bool { return other.order == op.order && other.returnVars != nil })
	})
	if hasStarted || !hasCustomer && !e.options.ValidatesTarget {
		return
	}
	checkout, isFound := e.findCheckout(op)
	if !hasCustomer {
		e.withLock(func(*history.History) { op.HasOpenCheckout = isFound })
		return
	}
	// A worker may create the checkout after the response.
	for round, startTime := 1, history.Now(); !isFound && !hasOrderCheckout && ctx.Err() == nil && history.Now().Sub(startTime) < e.getSettleTimeout(properties.Tolerated); round++ {
		concurrency.SleepContext(ctx, getBackoff(round))
		checkout, isFound = e.findCheckout(op)
	}
	e.withLock(func(h *history.History) {
		// An acknowledgement of an order that never had a checkout excuses nothing.
		if h.Operations[op.index].AwaitsCustomer = isFound || hasOrderCheckout; isFound {
			op.returnVars = buildReturnVars(checkout.ID, "")
		}
	})
	if !isFound {
		return
	}
	switch behavior := e.visitCheckout(ctx, op, checkout.ID); behavior {
	case faults.PaysLate:
		e.withLock(func(*history.History) { op.lateCheckoutID = checkout.ID })
	case faults.TwoTabs:
		e.sendAttempt(ctx, op, attemptOptions{step: options.step, instance: anyInstance})
		secondCheckout, hasSecond := e.findCheckout(op)
		if e.visitCheckout(ctx, op, checkout.ID); hasSecond && secondCheckout.ID != checkout.ID {
			e.visitCheckout(ctx, op, secondCheckout.ID)
		}
	}
}

// visitCheckout lets the customer act on a checkout and return to the service, and returns the behavior that the plan selected.
func (e *Execution) visitCheckout(ctx context.Context, op *operation, checkoutID string) (behavior string) {
	visit, err := e.stack.PayCheckout(ctx, checkoutID)
	if e.abortUnlessCanceled(ctx, err); !visit.HasPaid {
		return visit.Behavior
	}
	e.withLock(func(h *history.History) {
		h.Operations[op.index].AwaitsCustomer, op.order.isLookupCurrent = false, false
		op.returnVars = buildReturnVars(checkoutID, visit.ResultToken)
	})
	if visit.Behavior != faults.NeverReturns && op.spec.ReturnRequest != nil {
		e.waitForEvents(ctx, visit.EffectID)
		e.sendReturnRequest(ctx, op)
	}
	if visit.IsApproval {
		e.completeApproval(ctx, op, checkoutID, visit)
	}
	return visit.Behavior
}

// waitForEvents waits until the service has handled the final events of an effect, unless a fault withholds them.
// The browser's return then races them only where a plan stages that.
func (e *Execution) waitForEvents(ctx context.Context, effectID string) {
	if e.stack.Mocks.IsWithholdingWebhooks() {
		return
	}
	firmness := properties.Tolerated
	if e.options.IsDiscovery {
		firmness = properties.Unfinished
	}
	ctx, cancel := context.WithTimeout(ctx, e.getSettleTimeout(firmness))
	defer cancel()
	for ctx.Err() == nil {
		changeSignal := e.stack.Mocks.WatchChanges()
		if effect, _ := e.stack.Mocks.GetEffect(effectID); effect.State != history.EffectPending && effect.PendingWebhookCount == 0 {
			break
		}
		select {
		case <-changeSignal:
		case <-ctx.Done():
		}
	}
	e.waitUntilBlocked(ctx, e.getIdleThreshold())
}

// payLateCheckouts pays the checkouts that the customers have left open for later, and reports whether there was any.
func (e *Execution) payLateCheckouts(ctx context.Context) (hasPaid bool) {
	var operations []*operation
	e.withLock(func(*history.History) {
		operations = slices.DeleteFunc(slices.Clone(e.operations), func(op *operation) bool { return op.lateCheckoutID == "" })
	})
	for _, op := range operations {
		e.visitCheckout(ctx, op, op.lateCheckoutID)
	}
	return len(operations) > 0
}

// sendReturnRequest sends the operation's `return-request`, and reloads it after an error. Its response promises nothing, so it is
// recorded as a message and not as an attempt.
func (e *Execution) sendReturnRequest(ctx context.Context, op *operation) {
	vars, hasCheckout := maps.Clone(op.order.session.Vars), false
	e.withLock(func(*history.History) {
		maps.Copy(vars, op.returnVars)
		vars["id"], hasCheckout = template.NewString(op.id), op.returnVars != nil
	})
	if op.spec.ReturnRequest == nil || !hasCheckout {
		return
	}
	wire, err := op.spec.ReturnRequest.RenderRequest(vars)
	if err != nil {
		e.abort(fmt.Errorf("operations.%s.return-request: %w", op.spec.Name, err))
		return
	}
	for round := 1; round <= maxResendCount && ctx.Err() == nil; round++ {
		completeMessage := e.recorder.RecordMessage(history.Message{
			Role: history.Browser, Name: op.spec.ReturnRequest.Route.String(), Order: op.order.index,
			RequestLine: wire.Method + " " + e.stack.BuildExcerpt([]byte(wire.RequestURI)), Request: e.stack.BuildExcerpt(wire.Body),
		})
		response, err := op.order.session.SendDirectRequest(ctx, wire)
		completeMessage(response.StatusCode, fmt.Sprint(response.StatusCode, " ", e.stack.BuildExcerpt(response.Body)))
		e.invalidateLookups()
		if err == nil && response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusConflict {
			return
		}
		concurrency.SleepContext(ctx, getBackoff(2*round))
	}
}
