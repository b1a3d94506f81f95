package executor

import (
	"github.com/paytwice/paytwice/internal/money"
)

// Generated order amounts start at 20.00, increase by 0.16 to reserve values for partial amounts, and wrap at about 660.00.
const (
	firstAmount = 2000
	amountStep  = 16
	amountCount = 4000
)

// getGeneratedAmount returns the approximate amount of the order with the given index on a stack.
// isFirst means that the sequence starts or has wrapped.
func getGeneratedAmount(format money.AmountFormat, orderIndex int64) (amount int64, isFirst bool) {
	lowestAmount, count := max(firstAmount, format.GetLowestOrderAmount()), int64(amountCount)
	if format.MaxAmount > 0 {
		lowestAmount = max(min(firstAmount, format.MaxAmount/2), format.GetLowestOrderAmount())
		// The last quarter of the range is for the orders whose amount a running order has.
		count = min(count, (format.MaxAmount-lowestAmount)*3/4/amountStep)
	}
	return lowestAmount + orderIndex%count*amountStep, orderIndex%count == 0
}

// reserveOrderAmount returns the amount of a new order: that of the plan's first request that starts the order and has
// an `amount`, or else an amount that no other running order has.
func (e *Execution) reserveOrderAmount(orderName string, owner orderRef) int64 {
	for _, step := range e.plan.Steps {
		for _, request := range step.ListAllRequests() {
			if request.Order == orderName && request.Amount != 0 && e.target.FindOperation(request.Send).ParentName == "" {
				return e.stack.correlator.assignAmount(request.Amount, owner)
			}
		}
	}
	amount, isFirst := getGeneratedAmount(e.target.Amount, e.stack.amountSequence.Add(1)-1)
	if isFirst {
		e.stack.correlator.releaseAmounts()
	}
	return e.stack.correlator.reserveAmount(amount, owner)
}

// assignAmount attributes later calls with amount to owner, whose plan must have an exclusive stack. It returns amount.
func (c *callCorrelator) assignAmount(amount int64, owner orderRef) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.amounts[amount] = owner
	return amount
}
