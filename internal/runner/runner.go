// Package runner connects the stages of a check: discovery, scheduler, executor, shrinker and report.
package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/discovery"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// Settings are the options that checks and replays share.
type Settings struct {
	stack.Options
	// FaultFamilies restricts the faults. If it is empty, all supported families are used.
	FaultFamilies []faults.Family
	// OperationNames restricts the check to these operations and their ancestors.
	OperationNames []string
	// StackLimit, unless it is 0, overrides the maximum number of stacks.
	StackLimit  int
	MaxRequests int
	// CustomProperties are checked in addition to the built-in properties.
	CustomProperties []properties.Property

	// OnReplayStage, if set, receives a description of each stage that ReplayPlan begins.
	OnReplayStage func(description string)

	// requestLimits, if set, is shared with an earlier runner, whose requests then count toward MaxRequests.
	requestLimits *client.Limits
	// isValidation is discovery.Config.IsValidation.
	isValidation bool
}

// Runner holds the running stacks of a target, and the results of discovery.
type Runner struct {
	Pool     *scheduler.Pool
	Executor executor.Executor

	settings        Settings
	resources       *stack.SharedResources
	discoveryResult discovery.Result
}

// StartRunner starts the target's first stack. The caller must Close the runner.
func StartRunner(ctx context.Context, t *target.Target, settings Settings) (*Runner, error) {
	resources, err := stack.NewSharedResources(t, settings.Options)
	if err != nil {
		return nil, err
	}
	limits := cmp.Or(settings.requestLimits, client.NewLimits(t.Service, settings.MaxRequests))
	limiter := &scheduler.ConcurrencyLimiter{MaxPlans: stack.GetPlanLimit()}
	stackLimit, _ := resources.GetStackLimit()
	pool, err := scheduler.NewPool(ctx, cmp.Or(settings.StackLimit, stackLimit), limiter, func(ctx context.Context) (*executor.StackState, error) {
		return executor.StartStack(ctx, resources, limits)
	})
	if err != nil {
		resources.Close()
		return nil, stack.ExplainDescriptorError(err)
	}
	return &Runner{Pool: pool, settings: settings, resources: resources, Executor: executor.Executor{
		CustomProperties: settings.CustomProperties, ReferencePrefix: "pt" + strings.ToLower(rand.Text()[:4]), Latency: limiter,
		IsConfirmed: func(properties.Finding) bool { return false },
	}}, nil
}

// Close stops all processes and removes their files.
func (r *Runner) Close() error {
	r.Pool.Close()
	return r.resources.Close()
}

func (r *Runner) buildDiscoveryConfig() discovery.Config {
	return discovery.Config{
		Resources: r.resources, Pool: r.Pool, Executor: r.Executor,
		OperationNames: r.settings.OperationNames, FaultFamilies: r.settings.FaultFamilies, IsValidation: r.settings.isValidation,
	}
}

// DiscoverOperations validates the target file with fault-free runs, and finds the baseline of each operation.
func (r *Runner) DiscoverOperations(ctx context.Context) (err error) {
	r.discoveryResult, err = discovery.DiscoverOperations(ctx, r.buildDiscoveryConfig())
	r.Executor.Model = r.discoveryResult.Model
	return err
}

// DiscoverFlows finds the messages of each flow, as far as profile sweeps them. The operations must have been discovered.
func (r *Runner) DiscoverFlows(ctx context.Context, profile scenarios.Profile) (err error) {
	config := r.buildDiscoveryConfig()
	config.SkipsStores = profile == scenarios.Quick
	r.discoveryResult, err = discovery.DiscoverFlows(ctx, config, r.discoveryResult)
	r.Executor.Model = r.discoveryResult.Model
	return err
}

// GetServiceProfile returns the service profile that discovery has built so far.
func (r *Runner) GetServiceProfile() *scenarios.ServiceProfile { return &r.discoveryResult.Profile }

// RunPlan runs one plan. The operations must have been discovered.
func (r *Runner) RunPlan(ctx context.Context, plan scenarios.Plan, options executor.RunOptions) (executor.Result, error) {
	return r.Pool.RunPlan(ctx, r.Executor, plan, options)
}

// ReplayPlan runs one plan against a target, after discovering the operations that it sends.
func ReplayPlan(ctx context.Context, t *target.Target, plan scenarios.Plan, settings Settings) (executor.Result, error) {
	settings.StackLimit = cmp.Or(settings.StackLimit, 1)
	for i, step := range plan.Steps {
		for _, request := range step.ListAllRequests() {
			if err := t.RequireOperation(request.Send); err != nil {
				return executor.Result{}, fmt.Errorf("step %d: %w", i+1, err)
			}
			settings.OperationNames = append(settings.OperationNames, request.Send)
		}
	}
	settings.beginReplayStage("starting the service")
	r, err := StartRunner(ctx, t, settings)
	if err != nil {
		return executor.Result{}, err
	}
	defer r.Close()
	settings.beginReplayStage("running the operations with no fault")
	if err := r.DiscoverOperations(ctx); err != nil {
		return executor.Result{}, err
	}
	settings.beginReplayStage("running the plan")
	options := executor.RunOptions{IsExclusive: true, ExpectsFaults: true}
	result, err := r.RunUserPlan(ctx, plan, options)
	if err != nil || result.HasSignificantFinding() {
		return result, err
	}
	// RunUserPlan has validated the links.
	plan, _ = r.GetServiceProfile().ResolvePlan(plan)
	if plan, isChanged := plan.RetargetStatements(result.History); isChanged {
		return r.RunPlan(ctx, plan, options)
	}
	return result, nil
}

func (s Settings) beginReplayStage(description string) {
	if s.OnReplayStage != nil {
		s.OnReplayStage(description)
	}
}

// RunUserPlan validates the operations, links and faults of plan against the target, and then calls RunPlan.
func (r *Runner) RunUserPlan(ctx context.Context, plan scenarios.Plan, options executor.RunOptions) (executor.Result, error) {
	plan, err := r.GetServiceProfile().ResolvePlan(plan)
	if err != nil {
		return executor.Result{}, err
	}
	for _, f := range plan.ListFaults() {
		if !r.GetServiceProfile().AllowsPlan(scenarios.Plan{Steps: []scenarios.Step{{Faults: []scenarios.Fault{f}}}}) {
			return executor.Result{}, fmt.Errorf("the target doesn't allow %s on the %s link; `paytwice check --dry-run` lists what the target lacks", f, f.Link)
		}
	}
	return r.RunPlan(ctx, plan, options)
}
