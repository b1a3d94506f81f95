package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// maxReproductionRunCount is the maximum number of reruns of a plan to reproduce a finding.
const maxReproductionRunCount = 2

// completedRun is a run of a plan that hasn't been stored yet.
type completedRun struct {
	record  verdict.PlanRecord
	plan    scenarios.Plan
	options executor.RunOptions
	result  executor.Result
}

// runTask runs t until its result is reliable, and stores the result.
func (s *Scheduler) runTask(ctx context.Context, state *executor.StackState, t task, isExclusive bool) error {
	if t.unconfirmedRun != nil {
		return s.confirmAndStoreRun(ctx, state, isExclusive, *t.unconfirmedRun)
	}
	run := completedRun{
		record: verdict.PlanRecord{ID: t.id, Source: t.source, Point: t.point}, plan: t.plan,
		options: executor.RunOptions{IsExclusive: isExclusive, ExpectsFaults: t.source != sourceRandom && (t.source != sourcePair || t.generatesPairs)},
	}
	if s.queue.timeouts.shouldSkipTask(t, s.getPlacement()) {
		run.record.IsUnexercised = true
		s.config.OnPlanDone()
		return s.config.Records.AddRecord(run.record, properties.Evaluation{})
	}
	if t.regeneratePlan != nil {
		s.planGetters.Store(t.id, t.regeneratePlan)
	} else {
		s.planGetters.Store(t.id, t.plan.Clone)
	}
	if t.tracksTimeout() {
		run.options.SenderTimeout = s.queue.timeouts.getSenderTimeout(t)
		defer s.startLongWaitNotice(t)()
	}
	if err := s.runPlanUntilFaultsFire(ctx, state, t, &run); errors.Is(err, errRunDiscarded) {
		return nil
	} else if err != nil {
		return err
	}
	if s.requeueIfPreempted(t, run.result) {
		run.result.Execution.ReleaseState(0)
		return nil
	}
	return s.finishTask(ctx, state, t, run, isExclusive)
}

// finishTask stores the final run of t, and audits its stack.
func (s *Scheduler) finishTask(ctx context.Context, state *executor.StackState, t task, run completedRun, isExclusive bool) error {
	s.queue.timeouts.addRun(t, run.result.SenderWait)
	h := run.result.History
	if s.coverage.markPointIfUnstable(t, run.result) {
		run.record.Point = nil
	}
	// The pairs and the unstable points of a resumed check are derived from its own runs.
	if !t.generatesPairs && (run.record.HasFired || !run.options.ExpectsFaults) {
		run.record.PlanDigest = t.plan.ComputeDigest()
	}
	if s.coverage.addRun(); !run.record.IsUnexercised {
		s.lastPlanEnd.Store(int64(history.Now()))
	}
	if t.generatesPairs {
		s.queue.prependPairTasks(s.config.Workload.Service.BuildPairPlans(t.plan, h, s.config.Resources.BackgroundTraffic.IsPoll, s.config.Workload.Profile))
	}
	// A plan with copies has changed its stack, so its finding is reproduced on another.
	if err := s.confirmAndStoreRun(ctx, state, isExclusive && !t.plan.NeedsTemporaryStack(), run); err != nil {
		return err
	}
	s.config.OnPlanDone()
	_, err := s.auditEffects(ctx, state)
	return err
}

// runPlanUntilFaultsFire sets run.result. It repeats a saved plan or a plan of the sweep whose fault didn't fire, unless the run had a finding.
func (s *Scheduler) runPlanUntilFaultsFire(ctx context.Context, state *executor.StackState, t task, run *completedRun) (err error) {
	for runNumber := 1; ; runNumber++ {
		run.result, err = s.config.Executor.ExecutePlan(ctx, state, run.plan, run.options)
		if err != nil && ctx.Err() == nil && !errors.Is(err, client.ErrRequestLimit) {
			return fmt.Errorf("in the plan %q: %w", run.plan.Name, err)
		} else if err != nil {
			return err
		}
		if mode, needsRerun := t.getRerunMode(run.result); needsRerun {
			run.result.Execution.ReleaseState(0)
			t.timeoutMode = mode
			s.queue.requeueTask(t)
			return errRunDiscarded
		}
		h := run.result.History
		if err := s.checkResponsiveness(ctx, state, run.plan, h); errors.Is(err, ErrServiceUnresponsive) {
			// The cause may be another plan or client, unless the service is isolated and ran only this plan.
			run.record.IsUnconfirmed = !run.options.IsExclusive || !s.config.IsServiceIsolated
			return errors.Join(err, s.storeRun(*run))
		} else if err != nil {
			return err
		}
		run.record.HasFired = findUnfiredFault(h) < 0
		run.record.IsUnexercised = slices.ContainsFunc(h.Faults, func(f history.InjectedFault) bool { return f.IsUnexercised })
		if run.record.HasFired && runNumber > 1 && run.plan.ComputeDigest() == t.plan.ComputeDigest() {
			s.coverage.markMessageIntermittent(t)
		}
		if run.record.HasFired || runNumber >= s.coverage.getMaxRunCount(t) {
			return nil
		}
		// A statement's text may have changed since a plan was saved. An ORM also updates other columns for another amount.
		nextPlan, isRetargeted := run.plan.RetargetStatements(h)
		isRetargeted = isRetargeted && !t.message.IsIntermittent
		if !run.result.HasSignificantFinding() {
			run.result.Execution.ReleaseState(0)
		} else if !isRetargeted {
			return nil
		} else if err := s.storeAdditionalRun(ctx, state, *run); err != nil {
			return err
		}
		if isRetargeted {
			run.plan = nextPlan
		}
	}
}

// storeAdditionalRun stores the findings of run under a new ID, since its task continues with another plan.
func (s *Scheduler) storeAdditionalRun(ctx context.Context, state *executor.StackState, run completedRun) error {
	run.record.ID, run.record.Point, run.record.Source = s.queue.allocateID(), nil, sourceNamed
	s.planGetters.Store(run.record.ID, run.plan.Clone)
	return s.confirmAndStoreRun(ctx, state, run.options.IsExclusive, run)
}

// checkResponsiveness returns ErrServiceUnresponsive if the run h of plan has left the service blocked.
func (s *Scheduler) checkResponsiveness(ctx context.Context, state *executor.StackState, plan scenarios.Plan, h *history.History) error {
	if plan.GetCopyCount() > 0 && endsWithFailedProbe(h) {
		// Replays need a new stack, and are too slow if each of their requests times out.
		if s.config.Pool.CanStartTemporaryStack() && !endsWithoutResponse(h) {
			return nil
		}
	} else if isBlocked, err := s.isServiceBlocked(ctx, state, h); !isBlocked {
		return err
	}
	s.isUnresponsive.Store(true)
	return fmt.Errorf("%w during the plan %q", ErrServiceUnresponsive, h.Plan)
}

// isServiceBlocked sends a new order if h ended without a response, to distinguish a blocked key from a blocked service.
func (s *Scheduler) isServiceBlocked(ctx context.Context, state *executor.StackState, h *history.History) (bool, error) {
	if !endsWithoutResponse(h) {
		return false, nil
	}
	plan := scenarios.Plan{Steps: []scenarios.Step{{Request: s.config.Executor.Model.BuildProbeRequest(1)}}}
	probeResult, err := s.config.Executor.ExecutePlan(ctx, state, plan, executor.RunOptions{HasShortTimeouts: true})
	if err != nil {
		return false, err
	}
	probeResult.Execution.ReleaseState(0)
	return endsWithoutResponse(probeResult.History), nil
}

func endsWithFailedProbe(h *history.History) bool {
	lastIndex := len(h.Attempts) - 1
	return lastIndex >= 0 && h.Operations[h.Attempts[lastIndex].Operation].IsProbe && !executor.IsAcknowledgement(h.Attempts[lastIndex].Class)
}

func endsWithoutResponse(h *history.History) bool {
	for _, a := range slices.Backward(h.Attempts) {
		if o := h.Operations[a.Operation]; !o.IsAbandoned || o.IsProbe {
			return a.Class == history.NoResponse
		}
	}
	return false
}

// confirmAndStoreRun stores run. A finding that a slow machine could explain must first be reproduced on an exclusive stack,
// so if state isn't exclusive, the run is requeued at the front.
func (s *Scheduler) confirmAndStoreRun(ctx context.Context, state *executor.StackState, isExclusive bool, run completedRun) error {
	h := run.result.History
	findings := verdict.SelectViolatingFindings(h, run.result.Evaluation.Findings)
	i := slices.IndexFunc(findings, func(f properties.Finding) bool {
		return f.RequiresReproduction(h.Settings) && !s.config.Executor.IsConfirmed(f)
	})
	if i >= 0 && !isExclusive {
		s.queue.requeueTask(task{id: run.record.ID, source: run.record.Source, plan: run.plan, unconfirmedRun: &run})
		return nil
	}
	run.options.IsExclusive, run.record.IsUnconfirmed = true, i >= 0
	for rerunCount := 0; run.record.IsUnconfirmed && rerunCount < maxReproductionRunCount; rerunCount++ {
		rerunResult, err := s.config.Executor.ExecutePlan(ctx, state, run.plan, run.options)
		if err != nil {
			return err
		}
		rerunResult.Execution.ReleaseState(0)
		run.record.IsUnconfirmed = !slices.ContainsFunc(rerunResult.Evaluation.Findings, func(f properties.Finding) bool {
			return f.IsViolation(h.Settings) && f.Property == findings[i].Property
		})
	}
	return s.storeRun(run)
}

func (s *Scheduler) storeRun(run completedRun) error {
	defer run.result.Execution.ReleaseState(run.record.ID)
	run.record.History = run.result.History
	s.config.Failures.AddRun(run.plan, run.record, run.result.Evaluation.Findings)
	return s.config.Records.AddRecord(run.record, run.result.Evaluation)
}
