// Package executor runs one plan on one stack and records its history.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	// minPersistentFaultCount exceeds the number of retries that SDKs make by default.
	minPersistentFaultCount = 8
	// deliveryTimeout bounds the wait for a delayed message or a request in flight.
	deliveryTimeout = 30 * time.Second
)

// LatencyMonitor aggregates the latencies of requests without faults.
type LatencyMonitor interface {
	RecordLatency(time.Duration)
	GetAverageLatency() time.Duration
}

// Executor runs plans. It has no mutable state, so it can be copied and used concurrently.
type Executor struct {
	Model            ServiceModel
	CustomProperties []properties.Property
	// ReferencePrefix is the prefix of every order reference.
	ReferencePrefix string
	Latency         LatencyMonitor
	// IsConfirmed reports whether an equivalent finding has already persisted for a full settle timeout.
	IsConfirmed func(properties.Finding) bool
	// SavesProbes omits the new order after a plan in which the service has acknowledged a request since the last fault.
	// If the service is blocked nevertheless, the next plan on the stack fails.
	SavesProbes bool
	// OnDiscoveryRun, if set, is called at the end of each run with RunOptions.IsDiscovery, even one that fails.
	OnDiscoveryRun func(Observation)
}

// RunOptions configure one run of a plan.
type RunOptions struct {
	// IsExclusive means that no other plan runs on the stack.
	IsExclusive bool
	// ExpectsFaults enables waiting in each step until its faults fire, because their messages occurred in the fault-free runs.
	ExpectsFaults bool
	// IsDiscovery runs each step until the service is idle, without retries, so that all of its messages are recorded.
	IsDiscovery bool
	// ValidatesTarget ends the run as soon as it detects an error in the target file.
	ValidatesTarget bool
	// HasShortTimeouts shortens the settle timeouts, for a run that only compares a request with its baseline and needn't prove a violation.
	HasShortTimeouts bool
	// FocusProperty names the property that a replay tests. Once it is violated, other findings aren't waited for.
	FocusProperty string
	// Identity, unless it is zero, replaces the generated reference and keys of a plan that has one order.
	Identity OrderIdentity
	// SenderTimeout, unless it is 0, lowers the limit of GetMaxSenderTimeout.
	SenderTimeout time.Duration

	batchMember *batchMember
}

// Result is the outcome of one run of a plan.
type Result struct {
	History    *history.History
	Evaluation properties.Evaluation
	SenderWait faults.SenderWait
	// HasPauseTimedOut is that of faults.State.
	HasPauseTimedOut bool
	// Traces, indexed like History.Operations, and Snapshots are set only if RunOptions.IsDiscovery is true.
	Traces    []OperationTrace
	Snapshots []StateSnapshot
	// Execution must be released by the caller.
	Execution *Execution
}

// HasSignificantFinding reports whether any finding is a violation or makes the check inconclusive.
func (r Result) HasSignificantFinding() bool { return r.Evaluation.HasSignificantFinding() }

// Execution is one run of one plan. After ReleaseState it retains only the state that ReevaluateHistory needs for a late effect.
type Execution struct {
	executor *Executor
	stack    *StackState
	target   *target.Target
	plan     scenarios.Plan
	options  RunOptions
	// recordID identifies the stored history. It is 0 for a run that isn't stored.
	recordID atomic.Int64
	// isReloaded means that the history was read back from storage, and already has its messages.
	isReloaded bool

	recorder *faults.MessageRecorder
	// activeRecorder is nil after the plan has ended, so that later messages aren't recorded.
	activeRecorder       atomic.Pointer[faults.MessageRecorder]
	hasEnded, isReleased atomic.Bool
	// abort ends the execution with a setup error.
	abort context.CancelCauseFunc
	// backgroundTasks tracks the goroutines that outlive a step, such as concurrent requests.
	backgroundTasks sync.WaitGroup
	inFlightCount   atomic.Int32
	probeCount      int
	// endEventPause ends the latest pause during which withheld events are delivered.
	endEventPause atomic.Pointer[context.CancelFunc]
	// ledgerOffset is the length of the ledger at the start.
	ledgerOffset int
	// sideEffectOffset is the number of calls that the mock of side effects had recorded at the start.
	sideEffectOffset int
	// references holds each order's reference for the callCorrelator. It is append-only.
	references atomic.Pointer[[]string]

	// resolveMu serializes the resolution of a plan's order and key names to values.
	resolveMu sync.Mutex
	keys      map[string]string

	mu         sync.Mutex
	history    *history.History
	orders     []*order
	operations []*operation
	snapshots  []StateSnapshot
	// expiredSummaries identify the findings that have already persisted for a full timeout in this run.
	expiredSummaries []string
	// lastLateOutcomeAt is the time of the latest late failure or dispute, or 0.
	lastLateOutcomeAt history.Time
	// offenders are those of the latest evaluation of the invariants, or nil.
	offenders offenderCounts
	// lookupResponse is that of the latest lookup. It is set only if the executor has OnDiscoveryRun.
	lookupResponse LookupResponse
}

// ExecutePlan runs the plan's steps, waits for the service to recover and settle, and probes it with a new order.
// It repeats a run whose only finding an earlier plan's change of the balance can explain, until such changes have expired.
// It returns an error only for a setup failure or if ctx is done.
func (executor Executor) ExecutePlan(ctx context.Context, state *StackState, plan scenarios.Plan, options RunOptions) (Result, error) {
	for {
		result, err := executor.executePlanOnce(ctx, state, plan, options)
		if err != nil || options.IsDiscovery || !state.addOutstandingChanges(result.History) || !hasOnlyBalanceFindings(result.Evaluation) {
			return result, err
		}
		result.Execution.ReleaseState(0)
	}
}

func (executor Executor) executePlanOnce(ctx context.Context, state *StackState, plan scenarios.Plan, options RunOptions) (Result, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	execution := &Execution{executor: &executor, stack: state, target: state.Target, plan: plan, options: options, abort: abort, keys: map[string]string{}}
	maps.Copy(execution.keys, options.Identity.keys)
	execution.history = &history.History{
		Format: history.FormatVersion, Plan: plan.Name, Settings: execution.buildSettings(), IsExclusive: options.IsExclusive, Start: history.Now(),
	}
	execution.recorder = faults.NewMessageRecorder(ctx, faults.Limits{
		SenderTimeout: execution.getSenderTimeout(), MaxActivations: max(minPersistentFaultCount, execution.target.Contract.MaxCallCount+2),
	})
	execution.activeRecorder.Store(execution.recorder)
	_, execution.sideEffectOffset = state.SideEffects.ListOccurrencesSince(math.MaxInt)
	if state.Mocks != nil {
		execution.ledgerOffset = state.Mocks.CountEffects()
	}
	if options.IsExclusive {
		state.Dispatcher.SetExclusiveRecorder(execution.recorder)
		defer state.Dispatcher.SetExclusiveRecorder(nil)
	}
	defer func() {
		abort(nil)
		execution.backgroundTasks.Wait()
		execution.activeRecorder.Store(nil)
		execution.hasEnded.Store(true)
		state.correlator.removeExecution(execution)
	}()

	if options.ValidatesTarget && state.Mocks != nil {
		execution.backgroundTasks.Go(func() { execution.watchRoutes(ctx) })
	}
	execution.readBalance(ctx)
	execution.validateInvariants(ctx)
	execution.runSteps(ctx)
	evaluation := execution.finishPlan(ctx)
	execution.notifyObserver()
	// The stack's failure takes precedence, because it causes other errors.
	if err := cmp.Or(state.GetFailure(), context.Cause(ctx)); err != nil {
		execution.isReleased.Store(true)
		return Result{}, stack.ExplainDescriptorError(err)
	}
	result := execution.buildResult(evaluation)
	if options.IsDiscovery {
		execution.withLock(func(*history.History) {
			result.Snapshots = execution.snapshots
			for _, op := range execution.operations {
				result.Traces = append(result.Traces, op.OperationTrace)
			}
		})
	}
	return result, nil
}

// buildResult completes the history, and marks its effects as evaluated, so that late effects can be detected.
func (e *Execution) buildResult(evaluation properties.Evaluation) Result {
	h := e.copyHistory()
	h.End = history.Now()
	e.stack.markEffectsEvaluated(h.Effects)
	e.markOffendersReported()
	if len(h.Effects) > 0 {
		// No further step can redeliver these webhooks, so the mock can free them.
		e.stack.Mocks.ReleaseWebhooks(h.Effects)
	}
	state := e.recorder.GetState()
	return Result{History: h, Evaluation: evaluation, SenderWait: state.SenderWait, HasPauseTimedOut: state.HasPauseTimedOut, Execution: e}
}

func (e *Execution) buildSettings() history.TargetSettings {
	t := e.target
	return history.TargetSettings{
		HasLedger: len(t.Providers) > 0, HasLookup: t.Lookup != nil, HasCanary: e.stack.RunsProcesses() && (t.HasPlaceholder("card") || t.HasPlaceholder("cvv")),
		DecimalDigits: t.Amount.DecimalDigits, CorrelatesByTime: e.executor.Model.CorrelatesByTime, SettleTimeout: t.Service.SettleTimeout,
		IsOncePerOrder: t.Contract.IsOncePerOrder, HasIdenticalReplay: t.Contract.HasIdenticalReplay,
		DeclaresInFlight: len(t.Contract.InFlight) > 0, IgnoresPayload: t.Contract.IgnoresPayload,
		HasFakeClock: t.Service.HasFakeClock, AreErrorsSaved: t.Contract.SavesErrors, MaxCallCount: t.Contract.MaxCallCount,
	}
}

// watchRoutes aborts the run at a call to an unknown provider route, which a service might retry indefinitely.
func (e *Execution) watchRoutes(ctx context.Context) {
	for ctx.Err() == nil && e.abortOnError(e.stack.CheckProviderRoutes()) {
		concurrency.SleepContext(ctx, 50*time.Millisecond)
	}
}

// finishPlan runs the recovery phase that follows the steps of every plan.
func (e *Execution) finishPlan(ctx context.Context) properties.Evaluation {
	e.recorder.BeginStep(0)
	if e.options.IsDiscovery {
		// Each step has already settled.
		return e.evaluateHistory(e.copyHistory())
	}
	e.waitForResponses(ctx)
	if len(e.plan.ListFaults()) > 0 {
		e.abortOnError(e.stack.RunNudgeCommand(ctx))
	}
	e.withLock(func(h *history.History) { h.HealedAt = history.Now() })
	if !e.waitForRecoveryFromBurst(ctx) {
		return e.evaluateBlockedService()
	}
	evaluation := e.waitUntilSettled(ctx, settleOptions{shouldRetry: true})
	if e.recorder.ReleaseLateRequests() > 0 {
		e.waitForState(ctx, func(s faults.State) bool { return s.LateRequestCount == 0 }, deliveryTimeout)
		evaluation = e.waitUntilSettled(ctx, settleOptions{shouldRetry: true})
	}
	if !evaluation.HasSignificantFinding() && e.waitForConsumers(ctx) {
		evaluation = e.waitUntilSettled(ctx, settleOptions{shouldRetry: true})
	}
	if !evaluation.HasSignificantFinding() && e.payLateCheckouts(ctx) {
		evaluation = e.waitUntilSettled(ctx, settleOptions{shouldRetry: true})
	}
	if !evaluation.HasSignificantFinding() && e.applyLateOutcomes() {
		evaluation = e.waitUntilSettled(ctx, settleOptions{shouldRetry: true})
	}
	if e.recorder.GetState().LastFaultAt != 0 && !evaluation.HasSignificantFinding() && e.needsProbe() {
		evaluation = e.probeService(ctx)
	}
	e.abortOnError(e.stack.WaitForAllInstances(ctx))
	e.waitForTrailingWork(ctx)
	return evaluation
}

func (e *Execution) needsProbe() bool {
	lastFaultAt := e.recorder.GetState().LastFaultAt
	return !e.executor.SavesProbes || e.options.FocusProperty == properties.NoLostOperation ||
		!slices.ContainsFunc(e.copyHistory().Attempts, func(a history.Attempt) bool { return IsAcknowledgement(a.Class) && a.End > lastFaultAt })
}

// probeService verifies that the service still works after the faults.
func (e *Execution) probeService(ctx context.Context) properties.Evaluation {
	e.sendProbes(ctx, anyInstance, e.getSettleTimeout(properties.Unfinished))
	return e.waitUntilSettled(ctx, settleOptions{shouldRetry: true, hasNoNewFaults: true})
}

// sendProbes sends new orders to instance until one is acknowledged, or until timeout.
func (e *Execution) sendProbes(ctx context.Context, instance int, timeout time.Duration) (isAcknowledged bool) {
	startTime := history.Now()
	for round := 1; ctx.Err() == nil; round++ {
		e.probeCount++
		op := e.resolveRequest(ctx, e.executor.Model.BuildProbeRequest(e.probeCount), 0)
		if op == nil {
			break
		}
		e.withLock(func(h *history.History) {
			// A failed probe isn't retried, because the service may have stored the error under its key.
			h.Operations[op.index].IsProbe, h.Operations[op.index].IsAbandoned = true, true
			// The response and the ledger suffice to show that orders are accepted.
			// Orders that are correlated by time are evaluated as one group, so they need the lookup.
			if op.order.skipsLookup = !h.Settings.CorrelatesByTime && !h.Operations[op.index].Baseline.IsAsync; op.order.skipsLookup {
				h.Lookups = append(h.Lookups, history.LookupResult{Order: op.order.index, IsIncomplete: true})
			}
		})
		options := attemptOptions{instance: instance}
		if instance == anyInstance {
			options.instance = round - 1
		}
		if isAcknowledged = IsAcknowledgement(e.sendAttempt(ctx, op, options)); isAcknowledged || history.Now().Sub(startTime) > timeout {
			break
		}
		concurrency.SleepContext(ctx, getBackoff(round))
	}
	return isAcknowledged
}

// ReleaseState frees the state that ReevaluateHistory doesn't need. recordID identifies the stored history, or is 0 if it isn't stored.
func (e *Execution) ReleaseState(recordID int) {
	e.withLock(func(*history.History) {
		e.history, e.recorder, e.keys, e.operations, e.plan = nil, nil, nil, nil, scenarios.Plan{}
		for _, o := range e.orders {
			o.sharedVars, o.savedVars, o.partialAmounts = nil, nil, nil
			o.session.CompactVars()
		}
	})
	e.recordID.Store(int64(recordID))
	e.isReleased.Store(true)
}

// ReacquireState reverts ReleaseState, so that the caller can ReevaluateHistory, and returns the ID of the stored history.
// It fails if the history isn't stored or if the execution isn't released.
func (e *Execution) ReacquireState() (recordID int, ok bool) {
	recordID = int(e.recordID.Load())
	return recordID, recordID != 0 && e.isReleased.CompareAndSwap(true, false)
}

// ReevaluateHistory continues the stored history h after a late effect: it waits until the service settles, without client retries.
func (e *Execution) ReevaluateHistory(ctx context.Context, h *history.History) (Result, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	e.history, e.abort, e.recorder, e.isReloaded = h, abort, faults.NewMessageRecorder(ctx, faults.Limits{}), true
	// Later plans have changed the balance, so it can't be compared with the late effect.
	h.Balance, h.SideEffects, h.IsReevaluated = nil, nil, true
	for _, o := range e.orders {
		o.session.RestoreVars()
	}
	e.invalidateLookups()
	evaluation := e.waitUntilSettled(ctx, settleOptions{hasNoNewFaults: true})
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	return e.buildResult(evaluation), nil
}

// abortOnError ends the execution if err isn't nil, and reports whether it is nil.
func (e *Execution) abortOnError(err error) (ok bool) {
	if err != nil {
		e.abort(err)
	}
	return err == nil
}

// abortUnlessCanceled is abortOnError, but ignores the error of a request whose ctx was canceled.
func (e *Execution) abortUnlessCanceled(ctx context.Context, err error) {
	if ctx.Err() == nil {
		e.abortOnError(err)
	}
}

// abortOnLimitError ends a validation run at a request that timed out or received an oversized response,
// since each retry would exceed the same limit.
func (e *Execution) abortOnLimitError(route template.Route, err error) {
	if e.options.ValidatesTarget && (errors.Is(err, client.ErrTimeout) || errors.Is(err, client.ErrResponseTooLarge) || errors.Is(err, client.ErrUnsupportedEncoding)) {
		e.abort(e.stack.AppendOutputToError(fmt.Errorf("with no fault, %s got %w", route, err)))
	}
}

func (e *Execution) withLock(accessHistory func(*history.History)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	accessHistory(e.history)
}

// copyHistory returns the history so far. The copy shares no memory that is modified later.
func (e *Execution) copyHistory() *history.History {
	e.mu.Lock()
	h := *e.history
	h.Orders, h.Operations = slices.Clone(h.Orders), slices.Clone(h.Operations)
	h.Attempts, h.Lookups = slices.Clone(h.Attempts), slices.Clone(h.Lookups)
	h.Messages, h.Effects = slices.Clone(h.Messages), slices.Clone(h.Effects)
	e.mu.Unlock()
	// Redaction is last, because calls are attributed to orders by their unredacted identifiers.
	defer h.RedactIdentifiers(e.target.GetRedactor().RedactIdentifier)
	if e.isReloaded {
		return &h
	}
	h.Messages, h.Faults = e.recorder.CopyRecords()
	for _, crashTime := range e.stack.ListCrashTimes(h.Start) {
		h.Faults = append(h.Faults, history.InjectedFault{Fault: string(faults.Crash), Role: history.Store, Activations: []history.FaultActivation{{At: crashTime, Index: -1}}})
	}
	for i := range h.Messages {
		// An ID that the client received later can attribute an earlier call.
		if m := &h.Messages[i]; m.Call != nil && m.Order == history.Unattributed {
			m.Order, _ = e.attributeCall(m.Call, m.Effect)
		}
	}
	for _, fault := range h.Faults {
		if faults.HasTrait(fault, faults.DeliversLate) && fault.Role == history.Client {
			for _, activation := range fault.Activations {
				h.Attempts[activation.Index].DeliveredLateAt = activation.ReleasedAt
			}
		}
	}
	return &h
}

// attributeCall returns the index of the order that call belongs to. belongsToExecution is false if it may belong to another execution.
func (e *Execution) attributeCall(call *history.Call, effectID string) (orderIndex int, belongsToExecution bool) {
	switch owner := e.stack.correlator.findOwner(call, effectID); {
	case owner.execution == e:
		return owner.orderIndex, true
	case owner.execution != nil || !e.options.IsExclusive || e.hasEnded.Load():
		return history.Unattributed, false
	case e.executor.Model.CorrelatesByTime && e.references.Load() != nil:
		return 0, true
	default:
		return history.Unattributed, true
	}
}
