package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	// maxOutageDuration ends an outage if the service blocks on it instead of responding.
	maxOutageDuration = time.Second
	// maxRunnableDuration bounds the wait for a service that never blocks.
	maxRunnableDuration   = time.Second
	runnableCheckInterval = 5 * time.Millisecond
)

func (e *Execution) runSteps(ctx context.Context) {
	// The link-wide faults are removed after their last step, or at the end of the plan.
	removersByStep := map[int][]func(){}
	removeFaults := func(lastStep int) {
		for _, removeFault := range removersByStep[lastStep] {
			removeFault()
		}
	}
	defer func() {
		for lastStep := range removersByStep {
			removeFaults(lastStep)
		}
	}()
	for i, step := range e.plan.Steps {
		if ctx.Err() != nil {
			return
		}
		stepNumber := i + 1
		// Resolving a parent may retry it, and this step's faults must not apply to those retries.
		e.recorder.BeginStep(0)
		e.waitBeforeRefund(ctx, step)
		var operations []*operation
		for _, request := range step.ListCopiedRequests() {
			operations = append(operations, e.resolveRequest(ctx, request, stepNumber))
		}
		if e.options.IsDiscovery && len(operations) > 0 && len(e.copyHistory().Attempts) == 0 {
			e.recordSnapshot(ctx)
		}
		sharesKill := e.options.batchMember != nil && slices.ContainsFunc(step.Faults, func(f scenarios.Fault) bool { return f.HasTrait(faults.KillsProcess) })
		if sharesKill {
			e.options.batchMember.waitForTurn(e.recorder)
		}
		e.recorder.BeginStep(stepNumber)
		stepContext, cancelStep := context.WithCancel(ctx)
		for _, f := range step.ListCopiedFaults() {
			if removeFault := e.startFault(&planController{Execution: e, planContext: ctx, step: stepNumber, fault: f, cancelStep: cancelStep}); removeFault != nil {
				lastStep := stepNumber + max(1, f.StepCount) - 1
				removersByStep[lastStep] = append(removersByStep[lastStep], removeFault)
			}
		}
		e.runStep(stepContext, step, stepNumber, operations)
		cancelStep()
		if step.CopyCount > 0 {
			e.waitForCopiedFaults(ctx)
		}
		e.applyLateOutcomesOfStep(ctx, step, stepNumber)
		if e.options.IsDiscovery && len(operations) > 0 {
			// Discovery then waits until the step has settled, which may need the withheld events.
			removeFaults(stepNumber)
			e.waitForTrailingWork(ctx)
		}
		if len(operations) == 0 || slices.ContainsFunc(operations, func(op *operation) bool { return op != nil }) {
			e.waitForFaults(ctx, stepNumber)
		}
		e.runWorkersDuringLag(ctx)
		removeFaults(stepNumber)
		if sharesKill {
			e.options.batchMember.finishTurn()
		}
	}
}

// startFault starts the controller's fault. It returns an idempotent function that removes it, or nil if it needs no removal.
func (e *Execution) startFault(controller *planController) (removeFault func()) {
	f := controller.fault
	if f.WithholdsEvents() {
		removeFault = controller.withholdEvents()
	} else if f.HasTrait(faults.CoversLink) {
		removeFault = e.applyLinkFault(f.Fault)
	}
	if !f.HasTrait(faults.CoversLink) {
		e.recorder.ArmFault(f.Fault, controller)
	}
	return removeFault
}

// applyLinkFault applies a fault to all messages of a link. It returns nil if the stack has no such link.
func (e *Execution) applyLinkFault(f faults.Fault) (removeFault func()) {
	links := e.stack.GetLinks(f.GetLinkID())
	if len(links) == 0 {
		return nil
	}
	removeFromLink := e.recorder.InjectIntoLinks(f, links)
	if f.HasTrait(faults.OnlyDelays) {
		return removeFromLink
	}
	maxDuration := maxOutageDuration
	if f.HasTrait(faults.DelaysReplica) {
		maxDuration = e.getMaxLagDuration(f)
	}
	timer := time.AfterFunc(maxDuration, removeFromLink)
	return func() {
		timer.Stop()
		removeFromLink()
		e.stack.client.Close()
	}
}

func (e *Execution) runStep(ctx context.Context, step scenarios.Step, stepNumber int, operations []*operation) {
	switch {
	case step.Wait != "" && e.plan.GetCopyCount() > 0:
		e.waitUntilSettled(ctx, settleOptions{shouldRetry: true, step: stepNumber})
	case step.Wait != "":
		e.waitUntilSettled(ctx, settleOptions{shouldRetry: !e.options.IsDiscovery, orderName: step.Wait, step: stepNumber})
	case step.Webhook != "":
		e.redeliverWebhooks(ctx, step.Webhook)
	case step.Advance > 0:
		e.runAdvanceStep(ctx, step.Advance)
	case step.Idle > 0:
		concurrency.SleepContext(ctx, step.Idle)
	case step.Send != "" && step.CopyCount > 0:
		e.sendSequentialRequests(ctx, step.Request, operations, stepNumber)
	default:
		e.sendSimultaneousRequests(ctx, step.ListCopiedRequests(), operations, stepNumber)
	}
}

// sendSimultaneousRequests connects all operations before it sends any, and waits for their responses.
func (e *Execution) sendSimultaneousRequests(ctx context.Context, requests []scenarios.Request, operations []*operation, step int) {
	var connectBarrier, sendGroup sync.WaitGroup
	connectBarrier.Add(len(operations))
	for i, op := range operations {
		if op == nil {
			connectBarrier.Done()
			continue
		}
		options := attemptOptions{step: step, instance: requests[i].Instance - 1, allowsFaults: true, isReturn: requests[i].IsReturn, onConnected: func() {
			connectBarrier.Done()
			connectBarrier.Wait()
		}}
		if len(operations) > 1 && options.instance == anyInstance {
			options.instance = i
		}
		sendGroup.Go(func() { e.sendAttempt(ctx, op, options) })
	}
	sendGroup.Wait()
}

func (e *Execution) redeliverWebhooks(ctx context.Context, orderName string) {
	effects := e.listEventSources()
	h := e.copyHistory()
	for _, effect := range slices.Backward(effects) {
		if effect.Order != history.Unattributed && h.Orders[effect.Order].Name == orderName {
			// The service may reject a repeated webhook.
			_ = e.stack.Mocks.RedeliverWebhooks(ctx, effect.ID)
		}
	}
	e.invalidateLookups()
}

// waitForTrailingWork waits for the work that the service does after its last response, such as storing that response.
// Otherwise the next plan on the stack would record those messages as its own, and inject its faults into them.
func (e *Execution) waitForTrailingWork(ctx context.Context) {
	hasTrailingWork := func(o history.Operation) bool {
		return e.executor.Model.GetOperation(o.Name).HasTrailingWork && !o.Baseline.IsAsync
	}
	if e.stack.HasStoreLinks() && (e.options.IsDiscovery || e.options.HasShortTimeouts || slices.ContainsFunc(e.copyHistory().Operations, hasTrailingWork)) {
		concurrency.SleepContext(ctx, e.getIdleThreshold())
		e.waitUntilBlocked(ctx, e.getIdleThreshold())
	}
}

// waitForFaults keeps the step active while the work that it started may still trigger its faults.
func (e *Execution) waitForFaults(ctx context.Context, step int) {
	haveAllFired := func(s faults.State) bool { return s.UnmatchedFaultCount == 0 }
	switch {
	case e.options.IsDiscovery:
		e.withLock(func(*history.History) {
			// Only the customer may complete such an operation, so this run needn't prove that the service doesn't.
			e.options.HasShortTimeouts = e.options.HasShortTimeouts || slices.ContainsFunc(e.operations, func(op *operation) bool {
				return op.HasOpenCheckout && !e.executor.Model.GetOperation(op.spec.Name).IsDiscovered
			})
		})
		evaluation := e.waitUntilSettled(ctx, settleOptions{step: step})
		// A finding that has persisted for one full timeout doesn't get another in a later step.
		e.options.HasShortTimeouts = e.options.HasShortTimeouts || slices.ContainsFunc(evaluation.Findings, func(f properties.Finding) bool {
			return f.Firmness == properties.Unfinished && f.Rule != properties.RuleNoResponse
		})
		e.waitUntilIdle(ctx, e.getIdleThreshold())
		e.recordSnapshot(ctx)
	case e.options.ExpectsFaults:
		e.waitForState(ctx, haveAllFired, e.getSettleTimeout(properties.Tolerated))
		// The message may be that of a delayed job.
		for advanceCount, hasAdvanced := 0, true; hasAdvanced && !haveAllFired(e.recorder.GetState()); {
			hasAdvanced = e.skipIdleTime(ctx, &advanceCount, false)
		}
	case !haveAllFired(e.recorder.GetState()):
		e.waitUntilSettled(ctx, settleOptions{step: step, stopCondition: haveAllFired})
	}
	e.waitForActiveFaults(ctx)
}

func (e *Execution) waitForActiveFaults(ctx context.Context) {
	e.waitForState(ctx, func(s faults.State) bool { return s.ActiveFaultCount == 0 }, deliveryTimeout+e.getSenderTimeout()+e.getSettleTimeout(properties.Unfinished))
}

// waitForState waits, for at most timeout, until the recorder's state satisfies condition.
func (e *Execution) waitForState(ctx context.Context, condition func(faults.State) bool, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for state := e.recorder.GetState(); ctx.Err() == nil && !condition(state); state = e.recorder.GetState() {
		select {
		case <-state.ChangeSignal:
		case <-ctx.Done():
		}
	}
}

// waitForResponses waits for the concurrent requests that blocked, and receive a response only after their pause has ended.
func (e *Execution) waitForResponses(ctx context.Context) {
	e.waitForState(ctx, func(faults.State) bool { return e.inFlightCount.Load() == 0 }, deliveryTimeout)
}

// waitUntilBlocked is waitUntilIdle, but also waits while the service computes or waits for a CPU, which sends no message.
// Otherwise a busy machine would end a pause before the concurrent work has started.
func (e *Execution) waitUntilBlocked(ctx context.Context, threshold time.Duration) {
	e.waitUntilIdle(ctx, threshold)
	ctx, cancel := context.WithTimeout(ctx, maxRunnableDuration)
	defer cancel()
	for e.options.IsExclusive && ctx.Err() == nil && e.stack.IsRunnable() {
		concurrency.SleepContext(ctx, runnableCheckInterval)
		e.waitUntilIdle(ctx, threshold)
	}
}

// waitUntilIdle returns when there has been no activity for threshold, or after ten times that duration.
func (e *Execution) waitUntilIdle(ctx context.Context, threshold time.Duration) {
	startTime := history.Now()
	for ctx.Err() == nil && history.Now().Sub(startTime) < 10*threshold {
		remainingTime := threshold - history.Now().Sub(e.recorder.GetState().LastActivityAt)
		if remainingTime <= 0 {
			return
		}
		concurrency.SleepContext(ctx, remainingTime)
	}
}
