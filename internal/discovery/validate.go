package discovery

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
)

const sdkHelp = `
    stripe-node     new Stripe(key, {protocol: "http", host: ${provider.host}, port: ${provider.port}})
    stripe-go       stripe.NewBackendsWithConfig(&stripe.BackendConfig{URL: …})
    stripe-python   stripe.api_base = …
    stripe-java     Stripe.overrideApiBase(…)
    others          the setting for its base URL or endpoint`

// validateBaselineRun returns an error if run shows that the service doesn't behave as its target file specifies.
// It validates only the first request; the properties check the repeated request.
func (d *discoverer) validateBaselineRun(spec *target.Operation, run baselineRun) error {
	if lookup := d.target.Lookup; run.trace == nil && lookup != nil {
		if i := slices.IndexFunc(lookup.SavedValues, func(v target.SavedValue) bool { return spec.Request.HasPlaceholder(v.Name) }); i >= 0 {
			return fmt.Errorf("operations.%s: the request was never sent, because no record of the lookup has %s for ${%s}", spec.Name, lookup.SavedValues[i].Path, lookup.SavedValues[i].Name)
		}
	}
	if run.trace == nil {
		return fmt.Errorf("operations.%s: the request was never sent, because %s returned no id for ${id}; "+
			"set `id:` on that operation, or `keeps-id: true` if the id of its own parent still applies", spec.Name, spec.ParentName)
	}
	if err := run.stack.CheckProviderRoutes(); err != nil {
		return err
	}
	if err := cmp.Or(validateResponse(d.target, spec, run), validateEffects(d.target, d.getOperation(spec.Name), run, d.hasCalledProvider())); err != nil {
		return fmt.Errorf("operations.%s: %w", spec.Name, err)
	}
	return cmp.Or(validateRecords(d.target, spec, run.History), validateSideEffects(d.target, spec, run.History))
}

// validateSideEffects returns an error if a side effect can't be read, or if the operation that triggers it has none.
func validateSideEffects(t *target.Target, spec *target.Operation, h *history.History) error {
	for _, result := range h.SideEffects {
		if result.Error != "" {
			return fmt.Errorf("side-effects.%s: %s", result.Name, result.Error)
		} else if len(result.Items) > 0 || !slices.Contains(result.TriggerNames, spec.Name) {
			continue
		}
		advice := "check its query"
		if result.IsCall {
			advice = "check its route, and that the call contains the order's reference or the payment's id"
		}
		return fmt.Errorf("side-effects.%s: none exists %s after a fault-free %s; %s, or name other operations in `triggered-by`",
			result.Name, executor.GetSettleTimeout(t.Service.SettleTimeout, properties.Unfinished), spec.Name, advice)
	}
	return nil
}

func validateResponse(t *target.Target, spec *target.Operation, run baselineRun) error {
	attempt, _ := run.findAttempt()
	response := run.trace.FirstResponse
	responseSummary := fmt.Sprintf("%s returned %d %s", spec.Request.Route, attempt.Status, attempt.Response)
	_, hasID := spec.ID.SelectString(response.Doc)
	switch {
	case attempt.Class == history.NoResponse:
		return fmt.Errorf("%s got no response: %s", spec.Request.Route, attempt.Response)
	case spec.ExpectsRefusal && (attempt.Class == history.Succeeded || attempt.Class == history.ServerError):
		return fmt.Errorf("the operation is marked `refused`, but %s", responseSummary)
	case spec.ExpectsRefusal:
		return nil
	case attempt.Status/100 == 3 && response.GetRedirectLocation() == "":
		return fmt.Errorf("%s; paytwice follows no redirect, so use the final URL", responseSummary)
	case attempt.Status == http.StatusUnauthorized || attempt.Status == http.StatusForbidden:
		return fmt.Errorf("%s; see `headers:` and `auth:`", responseSummary)
	case attempt.Class == history.UnspecifiedError && spec.Success != nil:
		return fmt.Errorf("with no fault, %s, which `success` doesn't match%s", responseSummary, formatProviderCalls(run.History))
	case !executor.IsAcknowledgement(attempt.Class):
		return fmt.Errorf("with no fault, %s%s", responseSummary, formatProviderCalls(run.History))
	case t.Lookup == nil && len(t.Balances) == 0 && len(t.Providers) == 0 &&
		response.Doc.IsZero() && response.GetRedirectLocation() == "" && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return fmt.Errorf("an HTML response doesn't identify the payment; check the URL, or add `lookup:` or `provider:`. %s", responseSummary)
	case spec.HasExplicitID && !hasID:
		return fmt.Errorf("the response has no %s: %s", spec.ID, responseSummary)
	}
	return nil
}

func (d *discoverer) hasCalledProvider() bool {
	return slices.ContainsFunc(d.target.Providers, func(p mockspec.Provider) bool { return d.Resources.ProviderUsage.IsProviderCalled(p.Name) })
}

// validateEffects returns an error if run lacks the operation's effect. hasCalledProvider covers all runs, and the service's start.
func validateEffects(t *target.Target, model *executor.OperationModel, run baselineRun, hasCalledProvider bool) error {
	if len(model.Baseline.Effects) == 0 || len(run.listEffects()) > 0 || model.Kind == history.OperationVoid {
		return nil
	}
	attempt, _ := run.findAttempt()
	missingEffect := model.Baseline.Effects[0]
	switch {
	case slices.ContainsFunc(run.History.Messages, func(m history.Message) bool { return m.Call != nil && m.Start > attempt.Start }):
		return fmt.Errorf("the operation returned %d, but the mock provider made no %s. Check the responses to its calls, and that one of them is the provider's route for that effect:%s", attempt.Status, missingEffect, formatProviderCalls(run.History))
	case hasCalledProvider:
		return fmt.Errorf("the operation returned %d, but no call for its %s followed, although the service does reach the mock provider. "+
			"If the call comes later, raise `service.settle`; if the operation makes none, set its kind with `as:`",
			attempt.Status, missingEffect)
	case len(t.ListInterceptedHosts()) > 0:
		return fmt.Errorf("the operation returned %d, but the service never called the mock provider", attempt.Status)
	}
	nextStep := "Pass ${provider.url} to the service in service.env, and configure its SDK with that URL:"
	if t.HasPlaceholder("provider") {
		nextStep = "The target file passes the mock's address. Configure the service's SDK with it:"
	}
	return fmt.Errorf("the operation returned %d, but the service never called the mock provider. It may be calling a real provider.\n%s%s", attempt.Status, nextStep, sdkHelp)
}

func validateRecords(t *target.Target, spec *target.Operation, h *history.History) error {
	if spec.ExpectsRefusal || t.Lookup == nil {
		return nil
	}
	var lastLookup history.LookupResult
	if len(h.Lookups) > 0 {
		lastLookup = h.Lookups[len(h.Lookups)-1]
	}
	if lastLookup.Error != "" {
		return fmt.Errorf("lookup: %s", lastLookup.Error)
	}
	if lastLookup.IsIncomplete || spec.Kind == history.OperationWrite || spec.Kind.SendsMoney() && len(lastLookup.Records) <= h.Orders[0].InitialRecordCount {
		return nil
	}
	var statuses []string
	for _, record := range lastLookup.Records {
		if record.State != history.RecordPending {
			return nil
		}
		statuses = append(statuses, strconv.Quote(record.Status))
	}
	timeout := executor.GetSettleTimeout(t.Service.SettleTimeout, properties.Unfinished)
	switch {
	case len(statuses) > 0:
		return fmt.Errorf("lookup: %s after a fault-free %s the record's status is still %s; "+
			"either the service never completes it, or that status is final and belongs under `status:`",
			timeout, spec.Name, strings.Join(statuses, ", "))
	case spec.ParentName == "":
		return fmt.Errorf("lookup: %s after a fault-free %s, %s finds no record in the response to %s; see `items:`",
			timeout, spec.Name, t.Lookup.Items, t.Lookup.Describe())
	}
	return nil
}

func formatProviderCalls(h *history.History) string {
	const maxLength = 2000
	var lines strings.Builder
	for _, m := range h.Messages {
		if m.Call != nil && lines.Len() < maxLength {
			fmt.Fprintf(&lines, "\n    %s: %s %s → %s", m.Link, m.Name, m.Request, m.Response)
		}
	}
	return lines.String()
}
