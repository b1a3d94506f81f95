package executor

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/mocks"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// This file controls when, how often and to which instance the providers' events are delivered.

// burstCopyCount is the number of simultaneous deliveries of each event in a burst.
const burstCopyCount = 4

// withholdEvents stops the delivery of events for the controller's fault. It returns an idempotent function that ends the fault.
func (c *planController) withholdEvents() (endFault func()) {
	c.releaseEvents = c.stack.Mocks.WithholdWebhooks()
	c.withheldAt = history.Now()
	recordRelease := func() {}
	if c.fault.HasTrait(faults.CoversLink) {
		recordRelease = c.recorder.InjectIntoLinks(c.fault.Fault, nil)
	}
	return sync.OnceFunc(func() {
		ctx := c.planContext
		defer c.releaseEvents()
		c.waitForFinalEvents(ctx)
		c.waitForActiveFaults(ctx)
		if c.fault.HasTrait(faults.SendsExtraEvents) {
			c.repeatExtraEvents(ctx)
		} else if c.fault.HasTrait(faults.CoversLink) {
			c.waitForRecoveryCall(ctx)
			c.WaitUntilIdle(ctx)
			if deliveries := c.listDeliveries(scenarios.NewEvents); len(deliveries) > 0 {
				recordRelease()
				c.sendWithheldEvents(ctx, deliveries)
			}
		}
	})
}

// sendWithheldEvents sends deliveries as the fault's variant specifies. The provider sends those that stay unacknowledged.
func (c *planController) sendWithheldEvents(ctx context.Context, deliveries []mocks.Delivery) {
	switch c.fault.Variant {
	case faults.Reversed:
		slices.Reverse(deliveries)
		c.sendInSequence(ctx, deliveries, 0)
	case faults.Burst:
		for _, delivery := range deliveries {
			for instance := range burstCopyCount {
				c.startDelivery(delivery, instance, func() {})
			}
		}
		c.waitForResponses(ctx)
	}
}

// waitForFinalEvents waits until an effect that was created while events were withheld has an event, and none is pending.
func (c *planController) waitForFinalEvents(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.getSettleTimeout(properties.Standing))
	defer cancel()
	for ctx.Err() == nil {
		changeSignal := c.stack.Mocks.WatchChanges()
		effects := slices.DeleteFunc(c.listEventSources(), func(effect history.Effect) bool { return effect.At < c.withheldAt })
		hasEvents := slices.ContainsFunc(effects, func(effect history.Effect) bool { return len(c.stack.Mocks.ListDeliveries(effect.ID)) > 0 })
		if hasEvents && !slices.ContainsFunc(effects, func(effect history.Effect) bool { return effect.State == history.EffectPending }) {
			return
		}
		select {
		case <-changeSignal:
		case <-ctx.Done():
		}
	}
}

// waitForRecoveryCall waits until the service has called the provider again after a fault hid a call's outcome, or has
// settled without doing so. An earlier event would tell it the outcome, and its own recovery would go untested.
func (c *planController) waitForRecoveryCall(ctx context.Context) {
	isRecovered := func(faults.State) bool { return !isAwaitingRecoveryCall(c.recorder.CopyRecords()) }
	ctx, cancel := context.WithTimeout(ctx, c.getSettleTimeout(properties.Standing))
	defer cancel()
	for ctx.Err() == nil && !isRecovered(faults.State{}) {
		// The plan's context, because the timeout must not cancel a client's retry.
		evaluation := c.waitUntilSettled(c.planContext, settleOptions{shouldRetry: true, step: c.step, stopCondition: isRecovered})
		if c.target.Lookup != nil && len(evaluation.Findings) == 0 {
			return
		}
		concurrency.SleepContext(ctx, c.getIdleThreshold())
	}
}

// isAwaitingRecoveryCall reports whether a fault hid the outcome of a provider call, and no later call has completed.
func isAwaitingRecoveryCall(messages []history.Message, recordedFaults []history.InjectedFault) bool {
	return slices.ContainsFunc(recordedFaults, func(fault history.InjectedFault) bool {
		if len(fault.Activations) == 0 || fault.Role != history.Provider && fault.Role != history.Registry || !faults.HasTrait(fault, faults.HidesOutcome) {
			return false
		}
		lastActivation := fault.Activations[len(fault.Activations)-1]
		return !slices.ContainsFunc(messages, func(m history.Message) bool {
			return m.Role == fault.Role && m.Start > lastActivation.At && m.Status != 0
		})
	})
}

// sendConcurrentEvents delivers the events that the controller's pause selects to instance.
func (c *planController) sendConcurrentEvents(ctx context.Context, instance int) {
	if c.fault.WithholdsEvents() {
		defer c.releaseEvents()
		c.waitForFinalEvents(ctx)
	}
	c.sendInSequence(ctx, c.listDeliveries(c.fault.ConcurrentEvents), instance)
}

// listEventSources returns the execution's effects and approvals, oldest first.
func (e *Execution) listEventSources() []history.Effect {
	sources := e.listExecutionEffects()
	for _, entry := range e.stack.listEntries(e.ledgerOffset) {
		if !isApproval(entry) {
			continue
		}
		var belongsToExecution bool
		if entry.Order, belongsToExecution = e.attributeCall(&entry.Call, entry.ID); belongsToExecution {
			sources = append(sources, entry)
		}
	}
	slices.SortStableFunc(sources, func(a, b history.Effect) int { return cmp.Compare(a.At, b.At) })
	return sources
}

// listDeliveries returns the selected events of the execution's effects, oldest effect first.
func (e *Execution) listDeliveries(selection scenarios.EventSelection) (deliveries []mocks.Delivery) {
	for _, effect := range e.listEventSources() {
		deliveries = append(deliveries, e.stack.Mocks.ListDeliveries(effect.ID)...)
	}
	return slices.DeleteFunc(deliveries, func(delivery mocks.Delivery) bool { return selection == scenarios.NewEvents && !delivery.IsPending })
}

func (c *planController) SendExtraEvents(ctx context.Context, effectID string) bool {
	origin := history.EventOrigin(c.fault.GetVariant())
	deliveries := c.stack.Mocks.BuildExtraDeliveries(effectID, origin)
	if len(deliveries) == 0 || !slices.Contains(c.stack.ListEventOrigins()[deliveries[0].Effect.Provider], origin) {
		return false
	}
	c.extraEventEffectID.Store(&effectID)
	c.sendInSequence(ctx, deliveries, 0)
	return true
}

// repeatExtraEvents sends the extra events again once the service has the call's response, and again after the real events.
// A service may accept events only for a payment that it has stored, and may apply either the first event or the last.
func (c *planController) repeatExtraEvents(ctx context.Context) {
	effectID := c.extraEventEffectID.Load()
	if effectID == nil {
		return
	}
	c.WaitUntilIdle(ctx)
	c.SendExtraEvents(ctx, *effectID)
	c.releaseEvents()
	c.waitUntilSettled(ctx, settleOptions{step: c.step})
	c.SendExtraEvents(ctx, *effectID)
	// The handler may only have enqueued the event.
	c.waitForPolls(ctx, 0, false)
	c.WaitUntilIdle(ctx)
	c.invalidateLookups()
}

// sendInSequence starts each delivery once the previous one has a response or is blocked, which an idle stack indicates.
func (c *planController) sendInSequence(ctx context.Context, deliveries []mocks.Delivery, instance int) {
	for _, delivery := range deliveries {
		if ctx.Err() != nil {
			return
		}
		deliveryContext, cancel := context.WithCancel(ctx)
		c.startDelivery(delivery, instance, cancel)
		c.WaitUntilIdle(deliveryContext)
	}
}

// startDelivery sends delivery in the background, because its handler may block until a pause has ended.
func (c *planController) startDelivery(delivery mocks.Delivery, instance int, onDone func()) {
	c.inFlightCount.Add(1)
	c.backgroundTasks.Go(func() {
		defer onDone()
		c.stack.SendDelivery(c.planContext, delivery, instance)
		c.inFlightCount.Add(-1)
		c.invalidateLookups()
		c.recorder.RecordActivity()
	})
}
