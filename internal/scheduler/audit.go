package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

const ledgerPollInterval = 250 * time.Millisecond

// auditAllStacks rereads every ledger and log, to detect effects and leaks that occurred after their plan was evaluated.
func (s *Scheduler) auditAllStacks(ctx context.Context) error {
	if err := s.watchLedgers(ctx); err != nil {
		return err
	}
	for _, state := range s.config.Pool.ListStacks() {
		unattributedEffects, err := s.auditEffects(ctx, state)
		if err != nil {
			return err
		}
		s.unattributedEffects = append(s.unattributedEffects, unattributedEffects...)
		if err := s.auditLeaks(ctx, state); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// GetWatchDuration returns how long the ledgers are watched for a late effect after a plan.
func GetWatchDuration(settleTimeout time.Duration, providerCount int) time.Duration {
	if providerCount == 0 {
		return 0
	}
	return max(settleTimeout, executor.GetSettleTimeout(settleTimeout, properties.Tolerated))
}

// watchLedgers reevaluates the plans with a late effect until the settle timeout has passed since the last plan.
// With FailFast it returns at the first new failure.
func (s *Scheduler) watchLedgers(ctx context.Context) error {
	t, initialFailureCount := s.config.Resources.Target, s.config.Failures.CountFailures()
	duration := GetWatchDuration(t.Service.SettleTimeout, len(t.Providers))
	for ctx.Err() == nil && (!s.config.FailFast || s.config.Failures.CountFailures() == initialFailureCount) {
		remainingTime := duration - history.Now().Sub(history.Time(s.lastPlanEnd.Load()))
		if remainingTime <= 0 {
			break
		}
		concurrency.SleepContext(ctx, min(remainingTime, ledgerPollInterval))
		for _, state := range s.config.Pool.ListStacks() {
			if _, err := s.auditEffects(ctx, state); err != nil {
				return err
			}
		}
	}
	return nil
}

// auditEffects reevaluates the plans that have a late effect, and returns the effects that belong to no known order.
func (s *Scheduler) auditEffects(ctx context.Context, state *executor.StackState) ([]history.Effect, error) {
	executions, unattributedEffects := state.FindLateEffects()
	for execution := range executions {
		if err := s.reevaluateExecution(ctx, state, execution); err != nil {
			return nil, err
		}
	}
	return unattributedEffects, nil
}

// auditLeaks reevaluates the plans whose card number is in the service's output, until a plan violates NoSecretsLogged.
func (s *Scheduler) auditLeaks(ctx context.Context, state *executor.StackState) error {
	for _, cardNumber := range state.Output.ListLeakedCards() {
		if s.config.Failures.HasViolation(properties.NoSecretsLogged) {
			break
		}
		if execution := state.FindExecution(cardNumber); execution != nil {
			if err := s.reevaluateExecution(ctx, state, execution); err != nil {
				return err
			}
		}
	}
	return nil
}

// reevaluateExecution loads the history of execution, continues it, and replaces its record.
func (s *Scheduler) reevaluateExecution(ctx context.Context, state *executor.StackState, execution *executor.Execution) error {
	recordID, ok := execution.ReacquireState()
	if !ok {
		// Every run that isn't stored has an equivalent stored run.
		return nil
	}
	record, err := s.config.Records.LoadRecord(recordID)
	if err != nil {
		return err
	}
	getPlan, _ := s.planGetters.Load(recordID)
	// A reevaluation omits the balance, so a record that is the evidence of such a finding is kept beside the new one.
	isBalanceFinding := func(f properties.Finding) bool { return f.Rule == properties.RuleBalance }
	if record.History.Balance != nil && slices.ContainsFunc(properties.EvaluateHistory(record.History).Findings, isBalanceFinding) {
		record.ID, record.PlanDigest = s.queue.allocateID(), ""
		s.planGetters.Store(record.ID, getPlan)
	}
	result, err := execution.ReevaluateHistory(ctx, record.History)
	if err != nil {
		return err
	}
	plan := getPlan.(func() scenarios.Plan)()
	plan.Steps = append(plan.Steps, buildIdleStep(result.History))
	return s.confirmAndStoreRun(ctx, state, false, completedRun{record, plan, executor.RunOptions{ExpectsFaults: true}, result})
}

// buildIdleStep returns a step that waits longer than the maximum effect delay in h, so that a replay records that effect too.
func buildIdleStep(h *history.History) scenarios.Step {
	var maxDelay time.Duration
	for _, effect := range h.Effects {
		maxDelay = max(maxDelay, effect.SettledAt.Sub(h.HealedAt))
	}
	return scenarios.Step{Idle: (maxDelay*3/2 + 300*time.Millisecond).Round(100 * time.Millisecond)}
}
