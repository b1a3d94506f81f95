// Package discovery runs a service without faults, to validate its target file and to build its ServiceProfile.
package discovery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/scenarios"
)

// minIdleObservation is the minimum time for which an idle service is observed for its polls and periodic writes.
const minIdleObservation = 400 * time.Millisecond

// Config holds the dependencies of discovery, and its operation and fault filters.
type Config struct {
	Resources *stack.SharedResources
	Pool      *scheduler.Pool
	// Executor's Model is ignored.
	Executor executor.Executor
	// OperationNames restricts discovery to these operations and their ancestors. If it is empty, all operations are discovered.
	OperationNames []string
	// FaultFamilies restricts the profile's fault families. If it is empty, all supported families are allowed.
	FaultFamilies []faults.Family
	// SkipsStores omits the runs that only make the list of a flow's statements more complete.
	SkipsStores bool
	// IsValidation omits the runs that only plans need: those with a changed field, and the repetitions of each flow.
	IsValidation bool
}

// Result is the output of discovery.
type Result struct {
	// Profile is the input of plan generation, and Model is the input of the executor.
	Profile scenarios.ServiceProfile
	Model   executor.ServiceModel
	// UnstableMessages are the messages that aren't in every fault-free run of their flow.
	UnstableMessages []scenarios.UnstableMessage
}

// discoverer accumulates the results of concurrent fault-free runs.
type discoverer struct {
	Config
	target *target.Target
	// profile is modified only while no run is in progress.
	profile scenarios.ServiceProfile

	mu    sync.Mutex
	model executor.ServiceModel
}

// DiscoverOperations validates the target file against fault-free runs, and returns a result without flows.
func DiscoverOperations(ctx context.Context, config Config) (Result, error) {
	resources, t := config.Resources, config.Resources.Target
	specs, err := SelectOperations(t, config.OperationNames)
	if err != nil {
		return Result{}, err
	}
	instanceCount := config.Pool.ListStacks()[0].CountInstances()
	d := &discoverer{Config: config, target: t, profile: scenarios.ServiceProfile{
		Families: ListFaultFamilies(resources, config.FaultFamilies), CallerCount: len(t.Callers), InstanceCount: instanceCount,
		CanSuspendInstance: resources.CanKillService() && resources.RunsProcesses() && instanceCount > 1, IsOncePerOrder: t.Contract.IsOncePerOrder,
		IsStateBehindLinks: resources.HasStoreLinks() && resources.GetMaxStacks() > 1, SettleTimeout: t.Service.SettleTimeout,
		HasFakeClock: t.Service.HasFakeClock, KeyRetention: t.Contract.KeyRetention,
		Links: config.Pool.ListStacks()[0].ListLinkIDs(), EventOrigins: resources.ListEventOrigins(),
		Amounts: scenarios.AmountRange{MinAmount: t.Amount.MinAmount, MaxAmount: t.Amount.MaxAmount, DecimalDigits: t.Amount.DecimalDigits},
	}}
	for _, spec := range specs {
		d.model.Operations = append(d.model.Operations, newOperationModel(t, spec))
	}
	d.updateProfile()
	defer d.observeIdleStack(ctx)()
	// An operation is discovered after its parent, because its fault-free run starts with the parent's request.
	for level := listChildren(specs, []*target.Operation{{}}); len(level) > 0; level = listChildren(specs, level) {
		if _, err := concurrency.MapSlice(level, func(spec *target.Operation) (struct{}, error) { return struct{}{}, d.discoverBaseline(ctx, spec) }); err != nil {
			return Result{}, err
		}
		d.updateProfile()
	}
	if !config.IsValidation {
		_, err = concurrency.MapSlice(specs, func(spec *target.Operation) (struct{}, error) { return struct{}{}, d.discoverChanges(ctx, spec) })
	}
	d.updateProfile()
	return Result{Profile: d.profile, Model: d.model}, err
}

// updateProfile copies the model's operations to the profile.
func (d *discoverer) updateProfile() {
	d.profile.Operations, d.profile.CorrelatesByTime = nil, d.model.CorrelatesByTime
	for _, o := range d.model.Operations {
		d.profile.Operations = append(d.profile.Operations, o.Operation)
	}
}

// getExecutor returns the executor with the current model.
func (d *discoverer) getExecutor() executor.Executor {
	d.mu.Lock()
	defer d.mu.Unlock()
	planExecutor := d.Executor
	planExecutor.Model = d.model
	return planExecutor
}

func (d *discoverer) getOperation(name string) *executor.OperationModel {
	return d.getExecutor().Model.GetOperation(name)
}

func (d *discoverer) hasTrailingWork(operationName string) bool {
	return d.getOperation(operationName).HasTrailingWork
}

// updateModel modifies a copy of the model, because running executions still read the previous version.
func (d *discoverer) updateModel(update func(*executor.ServiceModel)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.model.Operations = slices.Clone(d.model.Operations)
	update(&d.model)
}

// SelectOperations returns the named operations with their ancestors, or all operations if names is empty.
// The result always has an operation that can create an order, for the executor's probes.
func SelectOperations(t *target.Target, names []string) ([]*target.Operation, error) {
	isSelected := map[string]bool{}
	for _, name := range names {
		if err := t.RequireOperation(name); err != nil {
			return nil, err
		}
		for ; name != ""; name = t.FindOperation(name).ParentName {
			isSelected[name] = true
		}
	}
	var allSpecs, selectedSpecs []*target.Operation
	for i, o := range t.Operations {
		if allSpecs = append(allSpecs, &t.Operations[i]); len(names) == 0 || isSelected[o.Name] {
			selectedSpecs = append(selectedSpecs, &t.Operations[i])
		}
	}
	createsOrder := func(o *target.Operation) bool { return o.ParentName == "" && !o.ExpectsRefusal }
	if slices.ContainsFunc(selectedSpecs, createsOrder) {
		return selectedSpecs, nil
	}
	if i := slices.IndexFunc(allSpecs, createsOrder); i >= 0 {
		return append(selectedSpecs, allSpecs[i]), nil
	}
	return nil, errors.New("the target needs an operation that creates an order and isn't marked `refused`")
}

// listChildren returns the specs whose `after` names one of parents. A parent without a name selects the roots.
func listChildren(specs, parents []*target.Operation) []*target.Operation {
	return slices.DeleteFunc(slices.Clone(specs), func(o *target.Operation) bool {
		return !slices.ContainsFunc(parents, func(parent *target.Operation) bool { return parent.Name == o.ParentName })
	})
}

// ListFaultFamilies returns the families that the target supports and, unless allowedFamilies is empty, that it contains.
func ListFaultFamilies(resources *stack.SharedResources, allowedFamilies []faults.Family) []faults.Family {
	isSupported := map[faults.Family]bool{
		faults.OnClient: true, faults.OnProvider: len(resources.Target.Providers) > 0 || resources.Target.HasSideEffectMock(),
		faults.OnStore: resources.HasStoreLinks(), faults.OnProcess: resources.CanKillService(),
	}
	return slices.DeleteFunc(faults.ListFamilies(), func(f faults.Family) bool {
		return !isSupported[f] || len(allowedFamilies) > 0 && !slices.Contains(allowedFamilies, f)
	})
}

// hasOutboundLinks reports whether any message that the service sends is recorded.
func (d *discoverer) hasOutboundLinks() bool {
	return d.Resources.HasStoreLinks() || len(d.target.Providers) > 0 || d.target.HasSideEffectMock()
}

// observeIdleStack records the background traffic of a stack that receives no requests. If the stack limit exceeds 1,
// it continues until stopObserving is called, and so records every message that is frequent enough to be in a fault-free run.
func (d *discoverer) observeIdleStack(ctx context.Context) (stopObserving func()) {
	if !d.hasOutboundLinks() {
		return func() {}
	}
	observationDuration := minIdleObservation
	if d.Pool.GetStackLimit() == 1 && d.Resources.HasStoreLinks() {
		observationDuration *= 3
	}
	stopContext, cancel := context.WithCancel(ctx)
	var observerGroup sync.WaitGroup
	d.Pool.SubmitJob(ctx, scheduler.JobOptions{IsExclusive: true, IsMostlyIdle: true}, &observerGroup, func(state *executor.StackState) {
		state.Dispatcher.ObserveIdleTraffic(func() {
			concurrency.SleepContext(ctx, observationDuration)
			// The limit falls to 1 if no second stack starts, and then the fault-free runs need this stack.
			for d.Pool.GetStackLimit() > 1 && stopContext.Err() == nil {
				concurrency.SleepContext(stopContext, observationDuration)
			}
		})
	})
	return func() {
		cancel()
		observerGroup.Wait()
	}
}
