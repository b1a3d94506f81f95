package scenarios

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// addPartialAmounts captures or refunds in parts. With no key, two parts differ only in their amounts.
func addPartialAmounts(b *scenarioBuilder) {
	if !b.operation.IsDivisible {
		return
	}
	b.addStepsPlan("two partial amounts", b.buildPartialStep("k1", 20), b.buildPartialStep("k2", 25))
	b.addStepsPlan("amount over the limit", b.buildPartialStep("k1", 110))
	b.addStepsPlan("full amount, then a partial one", b.buildPartialStep("k1", 100), b.buildPartialStep("k2", 20))
	// A retry of more than half exceeds the remainder, so it fails if the service checks the limit before the key.
	for _, percent := range []int{firstPartPercent, conflictingPercent, 0} {
		if step := b.buildPartialStep("k1", percent); percent != b.flow.Step.Percent {
			name := fmt.Sprintf("retry of %d%%", percent)
			if percent == 0 {
				name = "retry of the full amount"
			}
			b.addStepsPlan(name, step, step, orderAWaitStep, step)
			b.addStepsPlan(name+" after a lost response", newSendStep(step.Request, buildLinkFault(history.Client, faults.LoseReply, "")...), step)
		}
	}
	// The limit of a refund is the captured part, and not the authorized amount.
	for _, child := range b.listChildOperations(b.operation.Name) {
		if child.IsDivisible {
			excessStep := newSendStep(Request{Send: child.Name, Order: "A", Key: "k2", Percent: 110})
			b.addStepsPlan("partial amount, then a larger "+child.Name, b.buildPartialStep("k1", conflictingPercent), orderAWaitStep, excessStep)
		}
	}
}

// addRunningTotals delivers the events of two parts in order, and then again in reverse order.
// An event may have the total so far, which must be neither added up nor overwritten by an older total.
func addRunningTotals(b *scenarioBuilder) {
	for _, flow := range b.listFlows(b.operation.Name) {
		if b.operation.IsDivisible && flow.hasWebhook() && !flow.forcesFailure() {
			firstStep, secondStep := flow.Step, flow.Step
			firstStep.Percent, secondStep.Key, secondStep.Percent = firstPartPercent, "k2", secondPartPercent
			steps := slices.Concat(flow.SetupSteps, []Step{firstStep, orderAWaitStep, secondStep, orderAWaitStep, {Webhook: "A"}})
			b.plans = append(b.plans, newPlan(flow.Name+": webhooks of two partial amounts", steps...))
		}
	}
}
