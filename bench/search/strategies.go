package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// searchFunc starts the service, and reports its findings to timer until ctx is done.
type searchFunc func(ctx context.Context, parsedTarget *target.Target, settings runner.Settings, seed uint64, timer *searchTimer) error

// searchBySweep runs a default check.
func searchBySweep(ctx context.Context, parsedTarget *target.Target, settings runner.Settings, seed uint64, timer *searchTimer) error {
	_, err := runner.RunCheck(ctx, parsedTarget, runner.Options{Settings: settings, Seed: seed, Progress: timer})
	return err
}

// randomStrategy runs a random workload under random faults.
type randomStrategy struct {
	// flows only identify the calls that can be declined or deferred, which are the same for every flaw. Their discovery isn't timed.
	flows []scenarios.Flow
}

func (r *randomStrategy) discoverFlowsOnce(s subject, settings runner.Settings) error {
	if r.flows != nil {
		return nil
	}
	parsedTarget, err := s.loadTarget()
	if err != nil {
		return err
	}
	ctx := context.Background()
	planRunner, err := runner.StartRunner(ctx, parsedTarget, settings)
	if err != nil {
		return err
	}
	defer planRunner.Close()
	if err := planRunner.DiscoverOperations(ctx); err != nil {
		return err
	}
	err = planRunner.DiscoverFlows(ctx, scenarios.Quick)
	r.flows = planRunner.GetServiceProfile().Flows
	return err
}

// searchAtRandom takes its stacks from the same pool as the sweep. Its first finding counts, whereas the sweep reproduces some.
func (r *randomStrategy) searchAtRandom(ctx context.Context, parsedTarget *target.Target, settings runner.Settings, seed uint64, timer *searchTimer) error {
	ctx, cancelWithCause := context.WithCancelCause(ctx)
	defer cancelWithCause(nil)
	planRunner, err := runner.StartRunner(ctx, parsedTarget, settings)
	if err != nil {
		return err
	}
	defer planRunner.Close()
	if err := planRunner.DiscoverOperations(ctx); err != nil {
		return err
	}
	planRunner.GetServiceProfile().Flows = r.flows
	var workers sync.WaitGroup
	var planCount atomic.Int64
	var stacksWithFaults sync.Map
	runPlan := func(state *executor.StackState) error {
		planIndex := planCount.Add(1)
		if _, hasFaults := stacksWithFaults.LoadOrStore(state, true); !hasFaults {
			workers.Go(func() { injectRandomFaults(ctx, state.Stack, rand.New(rand.NewPCG(seed, uint64(planIndex)))) })
		}
		result, err := planRunner.Executor.ExecutePlan(ctx, state, generateWorkloadPlan(planRunner.GetServiceProfile(), seed, int(planIndex)), executor.RunOptions{})
		if err != nil {
			return err
		}
		result.Execution.ReleaseState(0)
		for _, finding := range result.Evaluation.Findings {
			if finding.IsViolation(result.History.Settings) {
				timer.ReportFinding(finding, result.History)
			}
		}
		return nil
	}
	for range *clientCount {
		workers.Go(func() {
			for ctx.Err() == nil {
				// The limiter would take the latency that the toxics add for an overload.
				if err := planRunner.Pool.RunJob(ctx, scheduler.JobOptions{IsMostlyIdle: true}, runPlan); err != nil {
					cancelWithCause(err)
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

// searchTimer times a search from its start to the last event that each finding cites. It implements runner.Progress.
type searchTimer struct {
	subject
	cancelSearch func()
	startTime    history.Time

	mu         sync.Mutex
	eventTimes map[string]time.Duration
}

func newSearchTimer(s subject, cancelSearch func()) *searchTimer {
	return &searchTimer{subject: s, cancelSearch: cancelSearch, startTime: history.Now(), eventTimes: map[string]time.Duration{}}
}

func (timer *searchTimer) ReportFinding(finding properties.Finding, h *history.History) {
	defect := timer.nameDefect(finding)
	if defect == "" {
		return
	}
	lastEventTime := h.Start
	for _, i := range finding.Attempts {
		lastEventTime = max(lastEventTime, h.Attempts[i].End)
	}
	for _, i := range finding.Effects {
		lastEventTime = max(lastEventTime, h.Effects[i].At)
	}
	for _, i := range finding.Messages {
		lastEventTime = max(lastEventTime, h.Messages[i].Start)
	}
	timer.mu.Lock()
	defer timer.mu.Unlock()
	timer.eventTimes[defect] = min(cmp.Or(timer.eventTimes[defect], *searchTimeout), lastEventTime.Sub(timer.startTime))
	if defect == timer.onlyDefect {
		timer.cancelSearch()
	}
}

func (*searchTimer) PrintLine(string)                             {}
func (*searchTimer) BeginPhase(string, int, func() time.Duration) {}
func (*searchTimer) CompleteStep()                                {}
func (*searchTimer) EndPhase()                                    {}
