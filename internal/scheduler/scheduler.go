// Package scheduler orders the plans of a check, assigns them to stacks, and limits their concurrency.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// maxFailFastRounds is the maximum number of failures that --fail-fast replays to find a deterministic failure.
const maxFailFastRounds = 16

// ErrServiceUnresponsive ends a search in which every further plan would only wait for all of its timeouts.
var ErrServiceUnresponsive = errors.New("the service stopped responding")

var errFailFast = errors.New("a violation was found")

// RecordStore stores the plans that have run.
type RecordStore interface {
	AddRecord(verdict.PlanRecord, properties.Evaluation) error
	LoadRecord(id int) (verdict.PlanRecord, error)
}

// FailureCollector collects the plans that have violations.
type FailureCollector interface {
	AddRun(scenarios.Plan, verdict.PlanRecord, []properties.Finding)
	// CountFailures doesn't count accepted violations.
	CountFailures() int
	HasViolation(property string) bool
}

// Config holds a scheduler's input and outputs.
type Config struct {
	Workload  Workload
	Resources *stack.SharedResources
	// IsServiceIsolated means that paytwice runs the service, so nothing else can affect it.
	IsServiceIsolated bool
	FailFast          bool
	Pool              *Pool
	Executor          executor.Executor
	Records           RecordStore
	Failures          FailureCollector
	// OnPlanDone is called, from several goroutines, after each plan of the workload.
	OnPlanDone func()
	// OnNotice receives a line that explains a long wait.
	OnNotice func(line string)
}

// Scheduler runs the plans of one check.
type Scheduler struct {
	config   Config
	queue    *taskQueue
	coverage *coverageTracker
	// planGetters maps the ID of each stored record to a func() scenarios.Plan, for reevaluation after a late effect.
	planGetters    sync.Map
	isUnresponsive atomic.Bool
	costs          costTracker
	// killBatchReduction is subtracted from maxKillBatchSize.
	killBatchReduction atomic.Int64
	// noticedLinks is the set of the faults.LinkID values for which OnNotice has been called.
	noticedLinks sync.Map
	// lastPlanEnd is the history.Time at which the last plan ended, apart from those that waited in vain for a timeout.
	lastPlanEnd atomic.Int64
	// unattributedEffects is set by the final audit.
	unattributedEffects []history.Effect
}

// Coverage holds a scheduler's plan counts, its fault points, and the effects that it couldn't attribute.
type Coverage struct {
	RunCount, RemainingCount int
	// PreemptedRaceCount is the number of plans whose pause outlasted a timeout or a lease of the service in every run.
	PreemptedRaceCount int
	// Points are the fault points of all shards, except those that were removed because their message is in UnstableMessages.
	Points           []verdict.Point
	UnstableMessages []scenarios.UnstableMessage
	// RepresentedCounts holds the number of equivalent points that a point represents, unless it is 0.
	RepresentedCounts map[verdict.Point]int
	// PlannedFamilies have a fault in a named or sweep plan of any shard.
	PlannedFamilies     []faults.Family
	UnattributedEffects []history.Effect
}

// New generates and orders the plans of config.Workload.
func New(config Config) *Scheduler {
	queue, points := newTaskQueue(config.Workload)
	return &Scheduler{config: config, queue: queue, coverage: newCoverageTracker(points)}
}

// GetCoverage returns the coverage so far. It must not be called during RunPlans.
func (s *Scheduler) GetCoverage() Coverage {
	points, unstableMessages := s.coverage.partitionPoints()
	return Coverage{
		RunCount: s.coverage.countRuns(), RemainingCount: s.queue.countRemaining(), PreemptedRaceCount: s.coverage.preemptedRaceCount,
		RepresentedCounts: s.queue.representedCounts,
		Points:            points, UnstableMessages: unstableMessages, PlannedFamilies: s.queue.plannedFamilies, UnattributedEffects: s.unattributedEffects,
	}
}

// RunPlans runs the workload. With FailFast it calls isFailureReliable after each new failure, and stops if that returns true.
func (s *Scheduler) RunPlans(ctx context.Context, isFailureReliable func() bool) error {
	for round := 1; ; round++ {
		if err := s.drainQueue(ctx); err != nil {
			return err
		}
		// Only FailFast leaves tasks in the queue.
		if s.queue.countRemaining() == 0 || isFailureReliable() || round == maxFailFastRounds {
			return nil
		}
	}
}

// AuditStacks watches the stacks for late effects, unless RunPlans has stopped early. No replay may be running.
func (s *Scheduler) AuditStacks(ctx context.Context) error {
	if s.queue.countRemaining() > 0 {
		return nil
	}
	if err := s.auditAllStacks(ctx); err != nil {
		return err
	}
	// The audit may have queued findings for reproduction.
	return s.drainQueue(ctx)
}

// ReplayPlan runs a plan again to test property. Replays share a stack if the stack limit is too low to run them in parallel.
// hasFullTimeouts waits for a confirmed finding as long as for any other.
func (s *Scheduler) ReplayPlan(ctx context.Context, plan scenarios.Plan, property string, hasFullTimeouts bool) (executor.Result, error) {
	if s.isUnresponsive.Load() {
		return executor.Result{}, ErrServiceUnresponsive
	}
	options := executor.RunOptions{IsExclusive: s.getPlacement().requiresExclusiveStack(task{plan: plan}), ExpectsFaults: true, FocusProperty: property}
	planExecutor := s.config.Executor
	if hasFullTimeouts {
		planExecutor.IsConfirmed = func(properties.Finding) bool { return false }
	}
	return s.config.Pool.RunPlan(ctx, planExecutor, plan, options)
}

// drainQueue runs tasks until the queue is empty or, with FailFast, until there is a new failure.
func (s *Scheduler) drainQueue(ctx context.Context) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	initialFailureCount := s.config.Failures.CountFailures()
	submitContext, stopSubmitting := context.WithCancel(ctx)
	defer stopSubmitting()
	// Running plans have a grace period, since they may still record the duplicate effect that causes a less severe finding.
	stopGracefully := sync.OnceFunc(func() {
		stopSubmitting()
		time.AfterFunc(min(s.getSettleTimeout(properties.Standing)*5/4, 3*time.Second), func() { abort(errFailFast) })
	})
	var runningJobs sync.WaitGroup
	for submitContext.Err() == nil {
		currentPlacement := s.getPlacement()
		nextTask, ok := s.queue.removeNextTask(currentPlacement, s.coverage.countRuns() > len(s.coverage.points) && s.config.Pool.isSaturated())
		if !ok {
			// The running tasks may enqueue more tasks.
			if runningJobs.Wait(); s.queue.countRemaining() == 0 {
				break
			}
			s.queue.releaseDeferredTasks()
			continue
		}
		options := JobOptions{IsExclusive: currentPlacement.requiresExclusiveStack(nextTask), IsMostlyIdle: nextTask.plan.HasIdleStep()}
		options.NeedsTemporaryStack = nextTask.plan.NeedsTemporaryStack()
		options.MayWaitLong, options.BlocksService = nextTask.plan.MayWaitLong(), nextTask.timeoutMode == modeShared
		tasks := s.collectKillBatch(nextTask, currentPlacement)
		isSubmitted := s.config.Pool.SubmitJob(submitContext, options, &runningJobs, func(state *executor.StackState) {
			if unfinishedTasks, err := s.runTasks(ctx, state, tasks, options.IsExclusive); err != nil {
				s.queue.requeueTask(unfinishedTasks...)
				abort(err)
			} else if s.config.FailFast && s.config.Failures.CountFailures() > initialFailureCount {
				stopGracefully()
			}
		})
		if !isSubmitted {
			s.queue.requeueTask(tasks...)
		}
	}
	runningJobs.Wait()
	if err := context.Cause(ctx); !errors.Is(err, errFailFast) {
		return err
	}
	return nil
}

// runTasks runs one task or one kill batch. With an error, it returns the tasks that have no result.
func (s *Scheduler) runTasks(ctx context.Context, state *executor.StackState, tasks []task, isExclusive bool) (unfinishedTasks []task, err error) {
	defer s.costs.startTasks(tasks)()
	if len(tasks) > 1 {
		return s.runKillBatch(ctx, state, tasks)
	}
	return tasks, s.runTask(ctx, state, tasks[0], isExclusive)
}

func (s *Scheduler) getPlacement() placement {
	return placement{
		stackLimit:        s.config.Pool.GetStackLimit(),
		isAlwaysExclusive: s.config.Executor.Model.CorrelatesByTime || s.config.Resources.Target.NeedsExclusivePlans(),
	}
}

func (s *Scheduler) getSettleTimeout(firmness properties.Firmness) time.Duration {
	return executor.GetSettleTimeout(s.config.Resources.Target.Service.SettleTimeout, firmness)
}

// DescribeWorkload returns the number of plans by source. It must be called before RunPlans.
func (s *Scheduler) DescribeWorkload() string {
	countBySource := map[string]int{sourceRandom: len(s.queue.pendingRandomIndexes)}
	for _, t := range s.queue.tasks {
		countBySource[t.source]++
	}
	return fmt.Sprintf("%d plans: %d saved, %d named, %d for %d fault points, %d random with seed %d.",
		s.queue.countRemaining(), countBySource[sourceSaved], countBySource[sourceNamed], countBySource[sourceSweep],
		len(s.coverage.points), countBySource[sourceRandom], s.config.Workload.Seed)
}
