package executor

import (
	"context"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/properties"
)

// waitForConsumers waits until the service has acknowledged the plan's deliveries, and reports whether the plan has any.
// The records are final before a duplicate or a redelivery is processed, so no finding would prolong the plan until then.
func (e *Execution) waitForConsumers(ctx context.Context) (hasDeliveries bool) {
	if !e.recorder.GetDeliveryState().HasDeliveries {
		return false
	}
	// A message that was just confirmed may not have been delivered yet.
	e.waitUntilBlocked(ctx, e.getIdleThreshold())
	// After a fault, a redelivery may need a restart or a reconnection. Without one, a consumer may only be batching its acks.
	firmness := properties.Tolerated
	if e.recorder.GetState().LastFaultAt != 0 {
		firmness = properties.Unfinished
	}
	e.abortOnError(e.stack.WaitForAllInstances(ctx))
	e.waitForState(ctx, func(faults.State) bool { return e.recorder.GetDeliveryState().UnackedCount == 0 }, e.getSettleTimeout(firmness))
	e.invalidateLookups()
	return true
}

// waitForRedelivery waits until a consumer has received the delivery whose connection a fault has closed, if there is one.
func (e *Execution) waitForRedelivery(ctx context.Context) {
	e.waitForState(ctx, func(faults.State) bool { return !e.recorder.GetDeliveryState().AwaitsRedelivery }, e.getSettleTimeout(properties.Unfinished))
}
