package executor

import (
	"context"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks"
)

// completeApproval follows a visit in which the customer has only approved the payment, and any return of the browser.
func (e *Execution) completeApproval(ctx context.Context, op *operation, checkoutID string, visit mocks.CustomerVisit) {
	e.withLock(func(h *history.History) {
		// A service may request the payment only when the browser returns.
		h.Operations[op.index].AwaitsCustomer = visit.Behavior == faults.NeverReturns && op.spec.ReturnRequest != nil
		h.Operations[op.index].IsOnlyApproved = true
	})
	if visit.Behavior == faults.AfterDecline {
		// The service's request is declined, which opens the checkout again.
		e.waitForEvents(ctx, visit.EffectID)
		e.visitCheckout(ctx, op, checkoutID)
	}
}
