package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/money"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/scenarios"
)

// This file finds the coverage gaps that no history shows. Package verdict finds the others, and decides on all.

// maxNameLength bounds the length of a message's name in a limitation.
const maxNameLength = 100

// describeFamilyFix returns the change to t that enables family.
func describeFamilyFix(t *target.Target, family faults.Family) string {
	switch {
	case family == faults.OnProvider:
		return "Add `provider:`, and pass ${provider.url} to the service in `service.env`."
	case family == faults.OnStore:
		return "Pass a store's URL, such as ${postgres.url}, to the service in `service.env`, or add `links:`."
	case !t.Service.IsDurable:
		return "Remove `service.durable: false`, or remove process from `--faults`."
	default:
		return "Start the service with `service.run:`, or set `service.kill:`."
	}
}

// describeUnusedProviderFix returns the fix for a provider that the service never called.
func describeUnusedProviderFix(t *target.Target, id faults.LinkID) string {
	role := string(id.Role)
	if slices.ContainsFunc(t.Providers, func(p mockspec.Provider) bool { return p.Name == id.Name && p.InterceptedHosts != nil }) {
		return "Add an operation that calls it. If one does, the service bypasses the proxy of `intercept: true`: see docs/stacks/intercept.md."
	}
	if t.HasPlaceholder(role+"."+id.Name) || t.HasPlaceholder(role+".url") || t.HasPlaceholder(role+".port") {
		return "The target file passes its address, so check that the service reads that variable, and add an operation that calls it; or remove it."
	}
	return "Pass its URL to the service in `service.env`, or remove it from the target file."
}

func describeWebhookFix(t *target.Target) string {
	hasPendingOutcome := slices.ContainsFunc(t.Providers, func(p mockspec.Provider) bool {
		return p.Webhook != nil && (p.Preset != "" || slices.ContainsFunc(p.Effects, func(e mockspec.Effect) bool { return e.Pending != nil }))
	})
	if hasPendingOutcome {
		return "Add an operation whose provider call can be pending, or remove `webhook:`."
	}
	return "Add `pending: {}` to an effect of the provider."
}

func newGap(kind target.GapKind, name, text, fix string) verdict.Gap {
	return verdict.Gap{GapID: verdict.GapID{Kind: kind, Name: name}, Text: text, Fix: fix}
}

// addGap records gap. Unless it may yet be covered or is accepted, it is printed, so that the user needn't wait for the report.
func (c *checkRun) addGap(gap verdict.Gap) {
	redactor := c.target.GetRedactor()
	gap.Name, gap.Text = redactor.RedactTextWithoutTags(gap.Name), redactor.RedactTextWithoutTags(gap.Text)
	if slices.Contains(c.scope.Gaps, gap) {
		return
	}
	c.scope.Gaps = append(c.scope.Gaps, gap)
	if !gap.IsProvisional && gap.FindAcceptReason(c.target.AcceptedGaps) == "" {
		c.options.Progress.PrintLine("The check can't pass: " + gap.Text)
	}
}

func (c *checkRun) addLimitation(format string, arguments ...any) {
	if text := fmt.Sprintf(format, arguments...); !slices.Contains(c.scope.Limitations, text) {
		c.scope.Limitations = append(c.scope.Limitations, text)
	}
}

// formatMessageName redacts name, and then truncates it.
func (c *checkRun) formatMessageName(name string) string {
	return timeline.TruncateText(c.target.GetRedactor().RedactTextWithoutTags(name), maxNameLength)
}

// addLinkGap records gap, which is about a link that no operation uses. With --only, an excluded operation may use that link.
func (c *checkRun) addLinkGap(gap verdict.Gap) {
	if len(c.options.OperationNames) > 0 {
		c.addLimitation("With these operations, %s.", gap.Text)
	} else {
		c.addGap(gap)
	}
}

// addDiscoveryGaps adds the gaps that are known before any plan runs. plannedFamilies have a fault in a named or sweep plan.
func (c *checkRun) addDiscoveryGaps(profile *scenarios.ServiceProfile, plannedFamilies []faults.Family) {
	for _, operation := range profile.Operations {
		if gap, ok := findOperationGap(c.target, c.target.FindOperation(operation.Name)); ok {
			c.addGap(gap)
		}
	}
	for _, id := range profile.Links {
		// A replica may serve only lookups, and lags in some plans regardless.
		if !id.Role.HoldsServiceState() || id.IsReplica() || !slices.Contains(profile.Families, faults.OnStore) || hasFlowMessage(profile, id) {
			continue
		}
		if gap := buildStoreGap(c.target, id); hasFlowMessage(profile, faults.LinkID{Role: history.Store}) {
			c.addLinkGap(gap)
		} else {
			c.addGap(gap)
		}
	}
	for _, flow := range profile.Flows {
		for _, message := range flow.Messages {
			if message.IsAtOccurrenceLimit() {
				c.addLimitation("No fault after occurrence %d of %s", message.Occurrence, c.formatMessageName(message.Name))
			}
		}
	}
	hasWebhook := slices.ContainsFunc(c.target.Providers, func(p mockspec.Provider) bool { return p.Webhook != nil })
	if hasWebhook && slices.Contains(profile.Families, faults.OnProvider) && !hasFlowMessage(profile, faults.LinkID{Role: history.Webhook}) {
		c.addLinkGap(newGap(target.GapWebhook, "", "the target has a `webhook`, but no fault-free run delivered an event, so no fault was injected there",
			describeWebhookFix(c.target)))
	}
	for _, family := range slices.Concat(c.options.FaultFamilies, profile.Families) {
		c.addFamilyGap(family, slices.Contains(profile.Families, family), slices.Contains(plannedFamilies, family))
	}
}

// addFamilyGap records a fault family of which no plan has a fault. It is a gap if --faults names the family.
func (c *checkRun) addFamilyGap(family faults.Family, isSupported, isPlanned bool) {
	kind := target.GapKind(family)
	text := fmt.Sprintf("`--faults` includes %s, but no plan has such a fault", family)
	switch {
	case isPlanned, slices.ContainsFunc(c.scope.Gaps, func(g verdict.Gap) bool { return g.Kind == kind }):
	case !slices.Contains(c.options.FaultFamilies, family):
		c.addLimitation("No %s faults: the profile %s has none at the messages of these operations.", family, c.options.Profile)
	case isSupported && c.options.Profile == scenarios.Quick:
		c.addGap(newGap(kind, "", text, "Use `--profile full`."))
	case isSupported:
		c.addGap(newGap(kind, "", text, fmt.Sprintf("Check an operation that sends a message on such a link, or remove %s from `--faults`.", family)))
	default:
		c.addGap(newGap(kind, "", text, describeFamilyFix(c.target, family)))
	}
}

// hasFlowMessage reports whether an operation sends a message on the link. A rare store message may be a slow poll, and doesn't count.
func hasFlowMessage(profile *scenarios.ServiceProfile, id faults.LinkID) bool {
	return slices.ContainsFunc(profile.Flows, func(flow scenarios.Flow) bool {
		return slices.ContainsFunc(flow.Messages, func(m scenarios.MessageRef) bool {
			return m.Role == id.Role && (id.Name == "" || m.GetReceiver() == id.Name) && (!m.IsRare || m.Role != history.Store)
		})
	})
}

func buildStoreGap(t *target.Target, id faults.LinkID) verdict.Gap {
	name := id.Name
	gap := newGap(target.GapStore, name, fmt.Sprintf("no operation sends a message to the %s %s, so no fault was injected there", id.Role, name),
		fmt.Sprintf("Check that the service reads the variable of `service.env` that has ${%s.url}, or remove that variable.", name))
	i := slices.IndexFunc(t.Links, func(l target.Link) bool { return l.Name == name })
	if i >= 0 {
		gap.Fix = fmt.Sprintf("Make the service connect to ${link.%s.host}:${link.%[1]s.port}, or remove `links.%[1]s`.", name)
	}
	if i >= 0 && !link.Protocol(t.Links[i].Protocol).HasMessageNames() {
		gap.Text = fmt.Sprintf("the %s link %s has no message that can be told from the traffic of an idle service, so no fault was injected there", t.Links[i].Protocol, name)
		gap.Fix += " If the service polls that store, give the poll another address, or disable it in `service.env`."
	}
	return gap
}

// findOperationGap returns the gap of an operation that appears to move money and is a plain write by default.
// A write that precedes a payment, such as the creation of an intent, has an amount and moves no money.
func findOperationGap(t *target.Target, operation *target.Operation) (gap verdict.Gap, exists bool) {
	precedesPayment := slices.ContainsFunc(t.Operations, func(child target.Operation) bool {
		return child.ParentName == operation.Name && (child.Kind == history.OperationPay || child.Kind == history.OperationAuthorize)
	})
	mayMoveMoney := money.IsMovementName(operation.Name) || money.IsMovementPath(operation.Request.Route.String()) || operation.Request.HasPlaceholder("amount")
	return newGap(target.GapOperation, operation.Name,
		fmt.Sprintf("the operation %s appears to move money, but is checked as a plain write, which needs no ledger entry and no record", operation.Name),
		fmt.Sprintf("Set `as: pay`, or another kind, in `operations.%s`; `as: write` if it moves no money.", operation.Name),
	), operation.IsWriteByDefault && !operation.ExpectsRefusal && mayMoveMoney && !precedesPayment
}

// addProviderGaps adds the gaps that follow from the provider calls of all runs.
func (c *checkRun) addProviderGaps(runner *Runner) {
	profile, usage := runner.GetServiceProfile(), runner.resources.ProviderUsage
	for _, id := range profile.Links {
		switch {
		case id.Role.HoldsServiceState(), !slices.Contains(profile.Families, faults.OnProvider), hasFlowMessage(profile, id):
		case usage.IsProviderCalled(id.Name):
			c.addLimitation("No fault point at the %s %s: no fault-free run of an operation calls it. Add an operation that does.", id.Role, id.Name)
		default:
			gap := newGap(target.GapProvider, id.Name, fmt.Sprintf("the service never called the %s %s, so no fault was injected there", id.Role, id.Name),
				describeUnusedProviderFix(c.target, id))
			gap.IsProvisional = true
			c.addLinkGap(gap)
		}
	}
	for _, route := range usage.ListEffectRoutes() {
		if slices.Contains(profile.Families, faults.OnProvider) && !slices.ContainsFunc(c.scope.Points, func(p verdict.Point) bool { return p.Message == route }) {
			nextStep := "Add an operation that always makes this call."
			if len(c.options.OperationNames) > 0 {
				nextStep = "Include in `--only` an operation that always makes this call."
			}
			c.addLimitation("No fault point at %s, which moves money. %s", route, nextStep)
		}
	}
	for _, host := range runner.resources.ListRefusedHosts() {
		c.addLimitation("The service's calls to %s: the proxy of `intercept: true` refused them.", c.formatMessageName(host))
	}
	moneyRoutes, otherRoutes := usage.ListWriteStubs()
	for _, route := range moneyRoutes {
		c.addGap(newGap(target.GapStub, route, fmt.Sprintf("the stub %s appears to move money, but the ledger doesn't record its calls", route),
			"Move the route from `stubs:` to the `effects:` of a described provider."))
	}
	for _, route := range otherRoutes {
		c.addLimitation("A repeated %s isn't detected: the route is a stub. If it moves money, describe it under `effects:`.", route)
	}
	// One route suffices, since its path may have another ID in each call.
	for _, state := range runner.Pool.ListStacks() {
		if state.Mocks != nil && len(state.Mocks.ListUnknownRoutes()) > 0 {
			c.addGap(newGap(target.GapUnknownRoute, "", fmt.Sprintf("the service called %s, which the mock provider doesn't implement, and got a 404", state.Mocks.ListUnknownRoutes()[0]),
				"Describe the route under the provider's `effects:`, `ask:` or `stubs:`."))
			break
		}
	}
}

// addUnstableMessage records a message that only some runs have. One that changes state is named if its operation has no fault point at it.
// A call that moves money is always named, and is a gap if it belongs to a flow and no plan injects a fault into it.
func (c *checkRun) addUnstableMessage(message scenarios.UnstableMessage, isInFlow bool) {
	if description := message.Describe(); !slices.Contains(c.scope.Unstable, description) {
		c.scope.Unstable = append(c.scope.Unstable, description)
	}
	isRoleSwept := isInFlow || slices.ContainsFunc(c.scope.Points, func(p verdict.Point) bool { return p.Link == message.Role })
	operationName := getOperationName(message.FlowName)
	isSwept := slices.ContainsFunc(c.scope.Points, func(p verdict.Point) bool {
		return p.Link == message.Role && p.Message == message.Name && getOperationName(p.Flow) == operationName
	})
	switch name := message.Name; {
	case message.Effect != "" && isInFlow:
		gap := newGap(target.GapMessage, name, fmt.Sprintf("%s moves money, but occurs in only some runs, and no fault was injected into it", name),
			"Add an operation that always makes this call.")
		gap.IsProvisional = true
		c.addGap(gap)
		c.addLimitation("Some faults at %s, which moves money and occurs in only some runs.", name)
	case message.MayChangeState() && isRoleSwept && !isSwept:
		c.addLimitation("No fault point at a %s write of %s that occurs in only some runs: %s", message.Role, operationName, c.formatMessageName(name))
	}
}

// getOperationName returns the operation of a flow with a name such as "pay, charge declined".
func getOperationName(flowName string) string {
	operationName, _, _ := strings.Cut(flowName, ",")
	return operationName
}
