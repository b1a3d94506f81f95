package runner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/discovery"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/scenarios"
)

// listNotes returns the inferred settings of a check of this target.
func listNotes(resources *stack.SharedResources, settings Settings, model executor.ServiceModel) []string {
	notes := slices.Clone(resources.Target.Notes)
	if _, stackWarning := resources.GetStackLimit(); stackWarning != "" && settings.StackLimit == 0 {
		notes = append(notes, stackWarning)
	}
	if model.CorrelatesByTime {
		notes = append(notes, "Provider calls contain neither an order identifier nor a unique amount, so plans ran sequentially on each stack, with no burst or backlog.")
	}
	return notes
}

// listLimitations returns what a check of this target leaves untested, each with the setting that tests it.
func listLimitations(resources *stack.SharedResources, options Options) (notes []string) {
	t, settings := resources.Target, options.Settings
	addNoteIf := func(isApplicable bool, text string) {
		if isApplicable {
			notes = append(notes, text)
		}
	}
	addNoteIf(len(t.Providers) == 0 && t.Lookup == nil && len(t.Balances) == 0,
		"Only the service's responses are checked, so a double charge with a correct response goes undetected. Add `provider:` or `lookup:`.")
	addNoteIf(len(t.Providers) == 0 && (t.Lookup != nil || len(t.Balances) > 0),
		"No ledger: the service's provider calls aren't observed. Add `provider:`.")
	addNoteIf(len(t.Providers) > 0 && t.Lookup == nil, "The service's own records aren't observed. Add `lookup:`.")
	addNoteIf(!t.Service.IsDurable, "No kills: the target sets `durable: false`.")
	addNoteIf(t.Service.IsDurable && !resources.CanKillService() && settings.Handler == nil, "No kills: paytwice doesn't start the service. Add `service.run:`.")
	addNoteIf(resources.CanKillService() && resources.RunsProcesses() && t.Service.InstanceCount < 2,
		"One instance, so no freezes and no races between instances. Add `service.instances: 2`.")
	addNoteIf(!resources.HasStoreLinks() && t.Service.IsDurable, "No store faults. Pass a store's URL, such as ${postgres.url}, to the service, or add `links:`.")
	addNoteIf(t.Service.SettleTimeout == 0, "An operation that never completes is only inconclusive. Add `service.settle:` to make it a violation.")
	addNoteIf(!t.Service.HasFakeClock && resources.RunsProcesses(), "What happens after hours, such as the expiry of an order, a hold or a key. Add `service.fake-clock: true`.")
	addNoteIf(t.Service.HasFakeClock && t.Contract.KeyRetention == 0 && !t.Key.IsDisabled, "No client retries after the clock has advanced. Add `contract.key-retention:`.")
	addNoteIf(t.Service.HasFakeClock && len(t.Links) > 0, "The clocks of the servers under `links:` aren't advanced.")
	addNoteIf(t.Service.HasFakeClock && slices.ContainsFunc(t.Providers, func(p mockspec.Provider) bool {
		return p.Preset == "" && p.KeyRetention == 0 && !p.DeduplicationKey.IsDisabled
	}),
		"The provider never expires a key. Add its `key-retention:`.")
	addNoteIf(len(settings.OperationNames) > 0, "Only these operations were checked: "+strings.Join(settings.OperationNames, ", ")+".")
	addNoteIf(settings.Handler != nil, "No kills and no log: the service is a handler in this process. Use `service.run:` without a handler.")
	for _, family := range discovery.ListFaultFamilies(resources, nil) {
		addNoteIf(settings.excludesFamily(family), fmt.Sprintf("No %s faults: `--faults` excludes them.", family))
	}
	for _, storeLink := range t.Links {
		addNoteIf(!link.Protocol(storeLink.Protocol).HasMessageNames(), fmt.Sprintf("No faults at single statements on the %s link %s.", storeLink.Protocol, storeLink.Name))
	}
	addNoteIf(len(t.Callers) < 2 && !t.Key.IsDisabled, "One caller, so keys that leak between merchants go undetected. Add `callers:`.")
	addNoteIf(!t.Contract.IsOncePerOrder, "An order that is paid twice under two keys counts as two payments. Add `contract.once-per: order`.")
	addNoteIf(len(t.SetupCalls)+len(t.OrderCalls) > 0, "No faults in the `setup` and `order` calls. To test one, make it an operation.")
	omittedGuarantees := listOmittedGuarantees(t.Contract)
	addNoteIf(len(omittedGuarantees) > 0, "The guarantees that `contract:` omits: "+strings.Join(omittedGuarantees, ", ")+".")
	addNoteIf(t.Lookup != nil && t.Lookup.Status == nil, "A record with the wrong status goes undetected. Add `lookup.status:`.")
	addNoteIf(t.Lookup != nil && t.Lookup.Amount.IsZero(), "A record with the wrong amount goes undetected. Add `lookup.amount:`.")
	addNoteIf(t.Lookup != nil && t.Lookup.RefundedAmount.IsZero() && slices.ContainsFunc(t.Operations, func(o target.Operation) bool { return o.Kind == history.OperationRefund }),
		"A record with the wrong refunded total goes undetected. Add `lookup.refunded:`.")
	for _, operation := range t.Operations {
		addNoteIf(len(operation.ListChangeableFields()) >= discovery.MaxChangeCount,
			fmt.Sprintf("Only the first %d fields of %s are changed under a used key.", discovery.MaxChangeCount, operation.Name))
	}
	addNoteIf(len(t.Providers) > 0 && !slices.ContainsFunc(t.Providers, canDecline), "No declines. Add `decline: {}` to an effect of the provider.")
	addNoteIf(len(t.Providers) > 0 && !slices.ContainsFunc(t.Providers, hasOptionalOutcome),
		"No late failures, disputes or partial approvals. Add those that the provider has to an effect's `outcomes:`.")
	originsByProvider := resources.ListEventOrigins()
	for _, provider := range t.Providers {
		origins, hasWebhook := originsByProvider[provider.Name]
		addNoteIf(hasWebhook && !slices.Contains(origins, history.ForgedEvent),
			fmt.Sprintf("No forged events from %s, so a missing signature check goes undetected. Pass its signing secret to the service.", provider.Name))
	}
	addNoteIf(options.Profile == scenarios.Quick, "The profile quick injects only the most common faults, sweeps no store, and has no burst or backlog. Use `--profile full`.")
	addNoteIf(options.Profile != scenarios.Deep, "Most pairs of faults, and most faults at a statement that leaves the same state as another. `--profile deep` has more.")
	notes = append(notes, "Requests that the target file doesn't describe, and what happens after the check has ended.")
	return notes
}

func listOmittedGuarantees(contract target.Contract) (keys []string) {
	for key, isDeclared := range map[string]bool{
		"in-flight": len(contract.InFlight) > 0, "mismatch": len(contract.Mismatch) > 0, "replay": contract.HasIdenticalReplay,
		"errors-saved": contract.SavesErrors != nil, "max-calls": contract.MaxCallCount > 0,
	} {
		if !isDeclared {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func hasOptionalOutcome(provider mockspec.Provider) bool {
	return provider.Preset != "" || slices.ContainsFunc(provider.Effects, func(e mockspec.Effect) bool { return e.OptionalOutcomes != 0 })
}

func canDecline(provider mockspec.Provider) bool {
	return provider.Preset != "" || slices.ContainsFunc(provider.Effects, func(e mockspec.Effect) bool { return e.Decline != nil })
}

// DescribeCheck returns a summary of a check's operations, faults and plans, without starting a process or sending a request.
func DescribeCheck(t *target.Target, options Options) (string, error) {
	resources, err := stack.NewSharedResources(t, options.Options)
	if err != nil {
		return "", err
	}
	savedPlans, err := loadSavedPlans(t, options)
	if err != nil {
		return "", err
	}
	specs, err := discovery.SelectOperations(t, options.OperationNames)
	if err != nil {
		return "", err
	}
	stackLimit, _ := resources.GetStackLimit()
	var text strings.Builder
	fmt.Fprintf(&text, "%s is valid. Nothing was started or sent; `paytwice validate` runs the fault-free flows.\n\n", options.TargetName)
	for _, spec := range specs {
		fmt.Fprintf(&text, "  %-12s %s\n", spec.Name, t.GetRedactor().RedactText(spec.Request.Route.String()))
	}
	fmt.Fprintf(&text, "\nA check would use the faults %s on up to %d stacks: %d saved plans, the named plans, the sweep, and %d random plans.\nIts report would state:\n",
		discovery.ListFaultFamilies(resources, options.FaultFamilies), cmp.Or(options.StackLimit, stackLimit), len(savedPlans), options.getRandomPlanCount(t))
	for _, note := range slices.Concat(listNotes(resources, options.Settings, executor.ServiceModel{}), listLimitations(resources, options)) {
		fmt.Fprintf(&text, "  %s\n", note)
	}
	for _, spec := range specs {
		if gap, exists := findOperationGap(t, spec); exists && gap.FindAcceptReason(t.AcceptedGaps) == "" {
			fmt.Fprintf(&text, "  A check can't pass: %s. %s\n", gap.Text, gap.Fix)
		}
	}
	return text.String(), nil
}
