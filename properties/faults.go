package properties

import (
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// faultSummary describes the faults that were activated in a history.
type faultSummary struct {
	// affectsService is set by a fault at a process, or on any link except the client link, and by a jump of the clock.
	affectsService bool
	// disruptsService is set by such a fault unless it only pauses or delays a message.
	disruptsService bool
	// interruptsService is set by a fault that can fail a statement or call of the service, or stop its work between two of them.
	interruptsService bool
	// failsRetries is set by a fault that fails every retry on its link.
	failsRetries bool
	// affectsProvider is set by a fault on a provider or registry link.
	affectsProvider bool
	// hidesOutcome is set if the service may be unable to determine the outcome of a provider call:
	// the fault exhausted its retries, or the call can't be retried safely because it has no key or its key has expired.
	hidesOutcome bool
	// savesResponse is set if a provider may repeat a response that doesn't report the outcome to every retry of one call.
	savesResponse bool
	// onlyForcesOutcomes is set if every fault, if any, only sets the provider's outcome.
	onlyForcesOutcomes bool
	// restartCount is the number of activations that caused the service to restart its work.
	restartCount int
}

// summarizeFaults returns the faults that can affect the orders with the given indexes. An outcome that is forced for
// another order's call is not such a fault.
func summarizeFaults(h *history.History, orderIndexes []int) (summary faultSummary) {
	summary.onlyForcesOutcomes = true
	summary.affectsService = slices.ContainsFunc(h.ClockAdvances, func(advance history.ClockAdvance) bool { return !advance.IsWhileSettling })
	for _, fault := range h.Faults {
		failsRetries, forcesOutcome := faults.HasTrait(fault, faults.FailsRetries), faults.HasTrait(fault, faults.ForcesOutcome)
		for _, activation := range fault.Activations {
			if forcesOutcome && belongsToOtherOrder(h, activation.Index, orderIndexes) {
				continue
			}
			summary.onlyForcesOutcomes = summary.onlyForcesOutcomes && forcesOutcome
			affectsService := fault.Role != history.Client && fault.Role != history.Customer || faults.HasTrait(fault, faults.KillsProcess)
			summary.affectsService = summary.affectsService || affectsService
			summary.disruptsService = summary.disruptsService || affectsService && !faults.HasTrait(fault, faults.CreatesRace|faults.OnlyDelays)
			isOutbound := fault.Role != history.Client && fault.Role != history.Webhook
			summary.interruptsService = summary.interruptsService || faults.HasTrait(fault, faults.KillsProcess) ||
				isOutbound && !faults.HasTrait(fault, faults.CreatesRace|faults.OnlyDelays|faults.ForcesOutcome|faults.SendsExtraEvents)
			summary.failsRetries = summary.failsRetries || failsRetries
			summary.affectsProvider = summary.affectsProvider || fault.Role == history.Provider || fault.Role == history.Registry
			// A deferred outcome isn't hidden from a service that gets it by webhook.
			isNotified := faults.HasTrait(fault, faults.DefersOutcome) && hasWebhook(h, orderIndexes)
			summary.hidesOutcome = summary.hidesOutcome || fault.Role == history.Provider && (failsRetries || isUnkeyedEffectCall(h, activation.Index) && !isNotified)
			summary.hidesOutcome = summary.hidesOutcome || faults.HasTrait(fault, faults.ExpiresKeys)
			summary.savesResponse = summary.savesResponse || faults.HasTrait(fault, faults.SavesResponse)
			if faults.HasTrait(fault, faults.RestartsWork) {
				summary.restartCount++
			}
		}
	}
	return summary
}

func hasWebhook(h *history.History, orderIndexes []int) bool {
	return slices.ContainsFunc(h.Messages, func(m history.Message) bool {
		return m.Role == history.Webhook && slices.Contains(orderIndexes, m.Order)
	})
}

func belongsToOtherOrder(h *history.History, messageIndex int, orderIndexes []int) bool {
	if messageIndex < 0 || messageIndex >= len(h.Messages) {
		return false
	}
	order := h.Messages[messageIndex].Order
	return order != history.Unattributed && !slices.Contains(orderIndexes, order)
}

func isUnkeyedEffectCall(h *history.History, messageIndex int) bool {
	if messageIndex < 0 || messageIndex >= len(h.Messages) {
		return false
	}
	call := h.Messages[messageIndex].Call
	return call != nil && call.Kind != "" && call.Key == ""
}

// overlapsServiceFault reports whether a fault on one of the service's own links may have affected attempt.
// An activation with no message, such as an outage, has no recorded end.
func overlapsServiceFault(h *history.History, attempt *history.Attempt) bool {
	return slices.ContainsFunc(h.Faults, func(fault history.InjectedFault) bool {
		return fault.Role != history.Client && slices.ContainsFunc(fault.Activations, func(activation history.FaultActivation) bool {
			return activation.At <= attempt.End && (activation.Index < 0 || max(activation.At, activation.ReleasedAt) >= attempt.Start)
		})
	})
}
