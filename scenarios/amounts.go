package scenarios

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// Amounts in minor units. The comments assume two decimal digits.
const (
	// minProviderAmount is 0.50, the smallest charge that Stripe accepts in USD and EUR.
	minProviderAmount = 50
	// typicalAmount is accepted by a service that refuses small amounts.
	typicalAmount = 2000
	// groupedAmount is 1,234.56, which has a thousands separator when it is formatted for display.
	groupedAmount = 123_456
	// float32OverflowAmount is the smallest integer that a float32 can't hold, and int32OverflowAmount the same for an int32.
	float32OverflowAmount = 1<<24 + 1
	int32OverflowAmount   = 1 << 31
)

// AmountRange is the target's `amount`.
type AmountRange struct {
	// MinAmount and MaxAmount are in minor units. Each is 0 unless the target declares it.
	MinAmount, MaxAmount int64
	// DecimalDigits is 0 if requests have minor units.
	DecimalDigits int
}

// listEdgeAmounts returns, in ascending order, the bounds of r and the amounts within them that conversions get wrong.
// defaultMaxAmount applies if r.MaxAmount is 0.
func (r AmountRange) listEdgeAmounts(defaultMaxAmount int64) []int64 {
	// A service that receives minor units may still convert them for its store or its provider.
	scale := math.Pow10(cmp.Or(r.DecimalDigits, 2))
	minAmount, maxAmount := max(r.MinAmount, minProviderAmount), cmp.Or(r.MaxAmount, max(defaultMaxAmount, 2*r.MinAmount))
	findAmount := func(firstAmount int64, matches func(amount int64, product float64) bool) int64 {
		for amount := firstAmount; amount < firstAmount+100_000; amount++ {
			if matches(amount, float64(amount)/scale*scale) {
				return amount
			}
		}
		return 0
	}
	isRoundedDown := func(amount int64, product float64) bool { return product < float64(amount) }
	isRoundedUp := func(amount int64, product float64) bool { return product > float64(amount) }
	// Formatting a number omits the trailing zeros of 20.00 and 20.10, and joining units and cents omits the zero of 20.01.
	firstTypicalAmount := max(minAmount, min(typicalAmount, maxAmount/2))
	wholeAmount := findAmount(firstTypicalAmount, func(amount int64, _ float64) bool { return amount%int64(scale) == 0 })
	amounts := []int64{
		minAmount, findAmount(minAmount, isRoundedDown), findAmount(firstTypicalAmount, isRoundedDown), findAmount(firstTypicalAmount, isRoundedUp),
		wholeAmount, wholeAmount + 1, wholeAmount + int64(scale)/10, groupedAmount, float32OverflowAmount, int32OverflowAmount, r.MaxAmount,
	}
	slices.Sort(amounts)
	return slices.DeleteFunc(slices.Compact(amounts), func(amount int64) bool { return amount < minAmount || amount > maxAmount })
}

// addEdgeAmounts sends the operation, with the full amount, for one order of each edge amount.
func addEdgeAmounts(b *scenarioBuilder) {
	root := b.findRootOperation(b.operation)
	if !root.AcceptsAmount || b.operation != root && b.operation.Kind == history.OperationWrite {
		return
	}
	// A large amount could exhaust an account that other plans need, unless the mock provider's customer pays it.
	defaultMaxAmount := int64(groupedAmount)
	if len(root.Baseline.Effects) > 0 && root.Baseline.BalanceSign >= 0 && root.Kind != history.OperationWrite {
		defaultMaxAmount = float32OverflowAmount
	}
	var steps []Step
	amounts := b.Amounts.listEdgeAmounts(defaultMaxAmount)
	// The orders advance together, so that the waits for an asynchronous parent overlap.
	for _, step := range slices.Concat(b.flow.SetupSteps, []Step{b.buildPartialStep("k1", 0)}) {
		for i, amount := range amounts {
			orderStep := step.renameOrder(string(rune('A'+i)), fmt.Sprint("-", i+1))
			if step.Send == root.Name {
				orderStep.Amount = amount
			}
			steps = append(steps, orderStep)
		}
	}
	b.plans = append(b.plans, newPlan(b.operation.Name+": edge amounts", steps...))
}

// renameOrder returns a `send` or `wait` step for another order, with keySuffix appended to its key.
func (s Step) renameOrder(order, keySuffix string) Step {
	if s.Wait != "" {
		return Step{Wait: order}
	}
	s.Order, s.Key = order, s.Key+keySuffix
	return s
}

// PinAmounts returns a copy of plan whose requests have the amounts that they had in its run h, instead of generated amounts.
func (s *ServiceProfile) PinAmounts(plan Plan, h *history.History) Plan {
	return plan.MapRequests(func(request *Request) {
		operation := s.FindOperation(request.Send)
		if !operation.AcceptsAmount || request.Amount != 0 || operation.IsDivisible && request.Percent == 0 {
			return
		}
		listAmounts := func(operationName string) (amounts []int64) {
			for _, o := range h.Operations {
				if o.Name == operationName && h.Orders[o.Order].Name == request.Order && o.ChangedField != ChangeAmount {
					amounts = append(amounts, o.Amount)
				}
			}
			return amounts
		}
		amounts, parentAmounts := listAmounts(operation.Name), listAmounts(operation.ParentName)
		if len(amounts) == 0 {
			return
		}
		// A generated part is slightly above its percentage if another order has that amount.
		expectedAmount := cmp.Or(parentAmounts...) * int64(request.Percent) / 100
		getDistance := func(amount int64) int64 { return max(amount-expectedAmount, expectedAmount-amount) }
		request.Amount, request.Percent = slices.MinFunc(amounts, func(a, b int64) int { return cmp.Compare(getDistance(a), getDistance(b)) }), 0
	})
}
