package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/paytwice/paytwice/internal/baseline"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/discovery"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/scenarios"
)

// maxUnattributedReasons bounds the number of unattributed effects that a report lists.
const maxUnattributedReasons = 20

const (
	// budgetGracePeriod is how long findings are still replayed after the budget has ended.
	budgetGracePeriod = 6 * time.Second
	// backgroundShrinkDelay leaves the replays of a short check to the end, when all of its failures are known and the machine is quiet.
	backgroundShrinkDelay = time.Minute
)

const sharedStateNote = "The stacks share state that paytwice didn't create, so the check uses one stack. To run in parallel, pass each store to the service in `service.env`."

const unusableCopyNote = "The fault-free runs failed, and some used a copy of the first stack's database. Starting again, with a migration for each stack"

const separateServersNote = "The service uses replication slots or prepared transactions, whose names all databases of a server share. Starting again, with no server shared by two stacks"

var (
	errSharedServer    = errors.New("the stacks can't share a server")
	errUnusableCopy    = errors.New("a stack with a copied database failed")
	errBudgetExhausted = errors.New("the budget ended")
	errInterrupted     = errors.New("the check was interrupted")
	errSharedState     = errors.New("the stacks share state")
)

// isExhaustionError reports whether err means that no more plans can run, although the results so far can be reported.
func isExhaustionError(err error) bool {
	return errors.Is(err, errBudgetExhausted) || errors.Is(err, scheduler.ErrServiceUnresponsive) ||
		errors.Is(err, client.ErrRequestLimit) || errors.Is(err, context.DeadlineExceeded)
}

// checkRun holds the input of one check, and collects the output of its stages for the report.
type checkRun struct {
	target   *target.Target
	options  Options
	start    time.Time
	recorder *report.Recorder
	// variableNames are the environment variables that a replay requires.
	variableNames []string
	scope         report.Scope
	runResult     report.RunResult
	baseline      *baseline.File
	// stoppedCheck is zero unless options.Resumes is set.
	stoppedCheck report.StoppedCheck
	// newBaselineEntries is set only if options.UpdatesBaseline is.
	newBaselineEntries []baseline.Entry
}

// RunCheck runs all plans against a target, shrinks the failures, and writes the report.
// It returns an error only for invalid options, a setup failure or a canceled ctx. The verdict is in the report.
// It returns the report too if ctx was canceled, or if a finding or a resumed run preceded the error.
func RunCheck(ctx context.Context, t *target.Target, options Options) (*report.Report, error) {
	if err := options.ValidateValues(); err != nil {
		return nil, err
	}
	options.Profile = cmp.Or(options.Profile, scenarios.Full)
	if options.Progress == nil {
		options.Progress = report.NewProgress(io.Discard)
	}
	options.requestLimits = client.NewLimits(t.Service, options.MaxRequests)
	check := &checkRun{target: t, options: options, start: time.Now(), variableNames: t.VariableNames}
	var err error
	if check.options.SavedPlans, err = loadSavedPlans(t, options); err != nil {
		return nil, err
	}
	if err := check.loadBaseline(); err != nil {
		return nil, err
	}
	check.scope = options.newScope(t)
	if err := check.openRecorder(); err != nil {
		return nil, err
	}
	defer check.recorder.Close()
	if err := check.saveGeneratedTarget(); err != nil {
		return nil, err
	}
	check.scope.Target = check.options.TargetName
	searchContext, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if options.Budget > 0 {
		timer := time.AfterFunc(options.Budget-time.Since(check.start), func() { cancel(errBudgetExhausted) })
		defer timer.Stop()
	}
	options.Progress.PrintLine("Starting " + options.TargetName)
	noteCount := len(check.runResult.Notes)
	err = check.runStages(ctx, searchContext)
	if errors.Is(err, errSharedServer) {
		// The later notes describe stacks that failed because of the shared server.
		check.runResult.Notes = check.runResult.Notes[:noteCount]
		options.Progress.PrintLine(separateServersNote)
		check.options.SeparatesServers = true
		err = check.runStages(ctx, searchContext)
	}
	if errors.Is(err, errUnusableCopy) {
		options.Progress.PrintLine(unusableCopyNote)
		check.options.MigratesEachStack = true
		err = check.runStages(ctx, searchContext)
	}
	if errors.Is(err, errSharedState) {
		options.Progress.PrintLine(sharedStateNote)
		check.runResult.Notes = append(check.runResult.Notes, sharedStateNote)
		check.options.StackLimit, check.options.HasExternalState = 1, true
		err = check.runStages(ctx, searchContext)
	}
	if ctx.Err() != nil && err != nil && check.runResult.NextStep == "" {
		check.recordEarlyStop(errInterrupted, "before its plans had finished")
	}
	return check.finishReport(err)
}

// runStages starts the service, discovers it and runs the plans. It returns errSharedState before any plan if the stacks aren't isolated.
func (c *checkRun) runStages(ctx, searchContext context.Context) error {
	runner, err := StartRunner(searchContext, c.target, c.options.Settings)
	if err != nil && errors.Is(context.Cause(searchContext), errBudgetExhausted) {
		c.recordEarlyStop(errBudgetExhausted, "before the service was ready")
		return nil
	} else if err != nil {
		return err
	}
	defer runner.Close()
	defer c.addStackStatistics(runner)

	if err = c.discoverService(searchContext, runner); isExhaustionError(err) {
		c.recordEarlyStop(err, "during the fault-free runs, before any plan")
		return nil
	} else if c.options.StackLimit != 1 && runner.resources.NeedsSeparateServers(searchContext) {
		return errSharedServer
	} else if cmp.Or(err, runner.Pool.GetStartError()) != nil && runner.resources.HasCopiedDatabase() && ctx.Err() == nil {
		// The migration may have stored an address of the first stack in an encoded form, or have written a file.
		return errUnusableCopy
	} else if err != nil {
		return c.options.suggestValidation(err)
	}
	return c.findAndShrinkFailures(ctx, searchContext, runner)
}

func (c *checkRun) discoverService(ctx context.Context, runner *Runner) error {
	if _, warning := runner.resources.GetStackLimit(); warning != "" && c.options.StackLimit == 0 {
		c.options.Progress.PrintLine(warning)
	}
	defer runner.Pool.StartStacksAhead()()
	c.scope.Faults = nil
	for _, family := range discovery.ListFaultFamilies(runner.resources, c.options.FaultFamilies) {
		c.scope.Faults = append(c.scope.Faults, string(family))
	}
	// A foreign effect explains an error too, because the fault-free run lacks that effect.
	if err := runner.DiscoverOperations(ctx); discovery.HasForeignEffect(runner.Pool) {
		return errSharedState
	} else if err != nil {
		return err
	}
	if isShared, err := discovery.DetectSharedState(ctx, runner.Pool, runner.Executor); isShared && ctx.Err() == nil && !isExhaustionError(err) {
		return errSharedState
	} else if err != nil {
		return err
	}
	c.options.Progress.PrintLine("The fault-free runs match the target file. Listing the service's messages")
	if err := runner.DiscoverFlows(ctx, c.options.Profile); err != nil {
		return err
	}
	c.scope.Notes, c.scope.Limitations = listNotes(runner.resources, c.options.Settings, runner.Executor.Model), listLimitations(runner.resources, c.options)
	c.scope.Limitations = append(listUncheckedAmounts(c.target, runner.Executor.Model), c.scope.Limitations...)
	selectedOperations, err := discovery.SelectOperations(c.target, c.options.OperationNames)
	c.scope.EnableHints = buildEnableHints(hintInput{c.target, selectedOperations, runner.resources.RunsProcesses()})
	return err
}

// findAndShrinkFailures runs the plans until the budget expires and cancels searchContext. Replays continue for budgetGracePeriod.
func (c *checkRun) findAndShrinkFailures(ctx, searchContext context.Context, runner *Runner) error {
	options, progress := c.options, c.options.Progress
	savedPlans, err := c.selectSavedPlans(runner.GetServiceProfile())
	if err != nil {
		return err
	}
	c.options.isServiceLarge = runner.GetServiceProfile().CountLongestFlow() > maxSmallFlowLength
	runner.Executor.SavesProbes = c.options.isServiceLarge && options.Profile != scenarios.Deep
	failures := &shrinker.Collector{
		AcceptedViolations: c.target.AcceptedViolations, KnownDefects: c.listKnownDefects(), StartTime: c.start, OnNewFinding: progress.ReportFinding,
	}
	// A baseline must not list the trigger of a finding that would have been resolved within its settle timeout.
	if !options.UpdatesBaseline {
		runner.Executor.IsConfirmed = failures.IsConfirmed
	}
	tables := newTableWatcher(c.recorder, c.target, runner.GetServiceProfile())
	planScheduler := scheduler.New(scheduler.Config{
		Workload: scheduler.Workload{
			Service: runner.GetServiceProfile(), Profile: options.Profile, SavedPlans: savedPlans,
			Seed: options.Seed, RandomPlanCount: c.getSearch().RandomPlans.Count, Shard: options.Shard, ShardCount: options.ShardCount,
			ReuseEarlierResult: func(plan scenarios.Plan) bool { return c.reuseEarlierResult(plan, failures) }, LastEarlierID: c.stoppedCheck.LastID,
		},
		Resources: runner.resources, IsServiceIsolated: runner.resources.RunsProcesses() || options.Handler != nil, FailFast: options.FailFast,
		Pool: runner.Pool, Executor: runner.Executor, Records: tables, Failures: failures, OnPlanDone: progress.CompleteStep, OnNotice: progress.PrintLine,
	})
	replays := &replayRunner{scheduler: planScheduler, stopContext: ctx}
	if options.Budget > 0 {
		var cancel context.CancelFunc
		replays.stopContext, cancel = context.WithDeadline(ctx, c.start.Add(options.Budget+budgetGracePeriod))
		defer cancel()
	}
	planShrinker := shrinker.Shrinker{
		Failures: failures, GetParallelism: func() int { return len(runner.Pool.ListStacks()) }, ReplayPlan: replays.replayPlan,
		PinAmounts: runner.GetServiceProfile().PinAmounts, IsPoll: runner.resources.BackgroundTraffic.IsPoll, HasTemporaryStacks: runner.Pool.CanStartTemporaryStack(),
	}

	if len(runner.resources.BackgroundTraffic.ListPolls()) == 0 && c.target.Service.NudgeCommand.IsZero() && runner.GetServiceProfile().HasBackgroundWork() {
		c.addLimitation("Races with a worker that sends no poll, if it takes over 2 s to start. Add `service.nudge:` to start it.")
	}
	c.addDiscoveryGaps(runner.GetServiceProfile(), planScheduler.GetCoverage().PlannedFamilies)
	progress.PrintLine(planScheduler.DescribeWorkload())
	progress.BeginPhase("plans", planScheduler.GetCoverage().RemainingCount, planScheduler.EstimateRemainingTime)
	stopShrinking := func() shrinker.Shrinker { return planShrinker }
	if !options.FailFast {
		stopShrinking = planShrinker.ShrinkInBackground(ctx, min(cmp.Or(options.Budget/4, backgroundShrinkDelay), backgroundShrinkDelay))
	}
	err = planScheduler.RunPlans(searchContext, func() bool { return planShrinker.HasReliableFailure(ctx) })
	if planShrinker = stopShrinking(); err == nil {
		err = planScheduler.AuditStacks(searchContext)
	}
	progress.EndPhase()
	coverage := planScheduler.GetCoverage()
	c.addCoverage(runner, coverage)
	c.runResult.Notes = append(c.runResult.Notes, tables.listHints()...)
	if isExhaustionError(err) {
		c.recordEarlyStop(err, describeProgress(coverage))
	} else if err != nil && ctx.Err() != nil {
		c.recordEarlyStop(errInterrupted, describeProgress(coverage))
	}
	replays.recordError(err)
	return cmp.Or(c.reportFailures(ctx, planShrinker, replays), replays.getError())
}

// reportFailures adds every finding to the report, with a plan that is shrunk as far as replays are still possible.
func (c *checkRun) reportFailures(ctx context.Context, planShrinker shrinker.Shrinker, replays *replayRunner) error {
	if !planShrinker.Failures.IsEmpty() && ctx.Err() == nil {
		c.options.Progress.PrintLine("Shrinking the failing plans")
	}
	var results []*shrinker.Result
	results, c.runResult.Withdrawn = planShrinker.ShrinkFailures(context.WithoutCancel(ctx))
	results, err := c.withdrawUnreproducedResults(results)
	if err != nil {
		return err
	}
	if c.options.UpdatesBaseline {
		c.addBaselineEntries(replays.stopContext, planShrinker, results, replays.getError)
	}
	err = c.saveViolations(results)
	if stopError := context.Cause(ctx); !isExhaustionError(stopError) {
		return cmp.Or(stopError, err)
	}
	return err
}

// addReason adds a reason why the check is inconclusive if it has no violation.
func (c *checkRun) addReason(format string, arguments ...any) {
	c.runResult.InconclusiveReasons = append(c.runResult.InconclusiveReasons, fmt.Sprintf(format, arguments...))
}

func (c *checkRun) addCoverage(runner *Runner, coverage scheduler.Coverage) {
	c.scope.Points, c.runResult.SkippedPlanCount = coverage.Points, coverage.RemainingCount
	c.scope.RepresentedCounts = coverage.RepresentedCounts
	c.addProviderGaps(runner)
	if coverage.PreemptedRaceCount > 0 {
		c.addLimitation("%d of the staged races, whose pause outlasted a timeout or a lease of the service in every run. Raise those, or use a less busy machine.", coverage.PreemptedRaceCount)
	}
	for _, message := range runner.discoveryResult.UnstableMessages {
		c.addUnstableMessage(message, false)
	}
	for _, message := range coverage.UnstableMessages {
		c.addUnstableMessage(message, true)
	}
	for _, name := range runner.resources.BackgroundTraffic.ListPeriodicMessages() {
		c.addLimitation("No fault at a message that the idle service sends; add an operation that starts it: %s", c.formatMessageName(name))
	}
	for _, e := range coverage.UnattributedEffects[:min(len(coverage.UnattributedEffects), maxUnattributedReasons)] {
		c.addReason("a %s of %s at %s can't be attributed to any order; send the order's reference in each provider call",
			e.Kind, money.FormatAmount(e.Amount, e.Currency, c.target.Amount.DecimalDigits), e.Provider)
	}
}

func (c *checkRun) addStackStatistics(runner *Runner) {
	crashCount := 0
	c.scope.Stacks = 0
	for _, state := range runner.Pool.ListStacks() {
		c.scope.Stacks++
		c.runResult.Orders += state.CountOrders()
		crashCount += len(state.ListCrashTimes(0))
	}
	if crashCount > 0 {
		c.runResult.Notes = append(c.runResult.Notes, fmt.Sprintf("The service crashed %d times, and was restarted each time.", crashCount))
	}
	if err := runner.Pool.GetStartError(); err != nil {
		c.runResult.Notes = append(c.runResult.Notes, fmt.Sprintf("The check ran on %d stacks, because an additional stack failed to start: %v", c.scope.Stacks, err))
	}
	// If the service chooses the references, they have no common prefix.
	if !slices.Contains(executor.ListSavedNames(c.target), "ref") {
		c.runResult.Prefix += " " + runner.Executor.ReferencePrefix
	}
}

// finishReport writes the report, unless stopError is a setup failure that precedes every result.
func (c *checkRun) finishReport(stopError error) (*report.Report, error) {
	if stopError != nil && c.runResult.NextStep == "" {
		if len(c.runResult.Violations) == 0 && !c.options.Resumes {
			return nil, stopError
		}
		c.addReason("the check stopped early: %v", stopError)
		c.runResult.NextStep = "Fix that error, and " + c.describeResumption("")
	}
	c.addEarlierResults()
	for _, texts := range [][]string{c.runResult.Notes, c.runResult.InconclusiveReasons, c.scope.Notes, c.scope.Limitations, c.scope.Unstable} {
		c.target.GetRedactor().RedactTexts(texts)
	}
	c.runResult.Seconds = time.Since(c.start).Seconds()
	result, err := c.recorder.FinishReport(c.scope, c.runResult)
	if err = cmp.Or(stopError, err); err == nil && c.options.UpdatesBaseline {
		err = c.writeBaseline(result)
	}
	return result, err
}
