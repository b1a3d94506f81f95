package runner

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/baseline"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/validation"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// ValidateTarget runs the fault-free flows of t on one stack. It writes to w what they did, what the target file lacks, and the verdict.
// If a flow fails, it writes all that preceded the failure, and returns the error that a check would return.
func ValidateTarget(ctx context.Context, t *target.Target, options Options, w io.Writer) (verdict.Verdict, error) {
	options.StackLimit, options.isValidation, options.Profile, options.Progress = 1, true, scenarios.Full, report.NewProgress(io.Discard)
	check := &checkRun{target: t, options: options}
	if err := check.loadBaseline(); err != nil {
		return "", err
	}
	recorder := validation.NewRecorder(t)
	observedContext := client.WithCallObserver(ctx, recorder.AddCall)
	options.beginReplayStage("starting the service")
	runner, err := StartRunner(observedContext, t, options.Settings)
	var database validation.Database
	var decision verdict.Decision
	if err == nil {
		defer runner.Close()
		options.beginReplayStage("running the operations with no fault")
		if t.HasSQLStore() {
			database = runner.Pool.ListStacks()[0]
		}
		runner.Executor.OnDiscoveryRun = recorder.AddRun
		if err = runner.DiscoverOperations(observedContext); err == nil {
			err = runner.DiscoverFlows(observedContext, scenarios.Quick)
		}
		if err == nil {
			decision, err = check.decideFaultFreePlans(ctx, runner)
		}
	}
	suggestions := recorder.ListSuggestions(ctx, database)
	recorder.PrintTranscript(w)
	if err != nil {
		recorder.PrintSuggestions(w, suggestions)
		fmt.Fprintln(w)
		return "", err
	}
	summary := report.ValidationSummary{Decision: decision, Limitations: check.listOtherLimitations(runner, suggestions), CheckCommand: options.formatCommand("check")}
	summary.AddGaps(check.scope.Gaps, t.AcceptedGaps)
	summary.PrintLimitations(w)
	recorder.PrintSuggestions(w, suggestions)
	summary.PrintVerdict(w)
	return summary.Verdict, nil
}

// decideFaultFreePlans sends each operation twice in a row, and evaluates that as a check does. A discovery run doesn't wait for its findings to settle.
func (c *checkRun) decideFaultFreePlans(ctx context.Context, runner *Runner) (decision verdict.Decision, err error) {
	profile := runner.GetServiceProfile()
	c.addDiscoveryGaps(profile, profile.Families)
	c.addProviderGaps(runner)
	decision.Verdict = verdict.Pass
	for _, flow := range profile.Flows {
		if flow.Name != flow.Operation || decision.Verdict != verdict.Pass {
			continue
		}
		plan := flow.BuildPlan(flow.Name+", sent twice", nil, scenarios.Step{Request: flow.Step.Request})
		result, err := runner.RunPlan(ctx, plan, executor.RunOptions{IsExclusive: true})
		if err != nil {
			return decision, err
		}
		decision = verdict.DecideReplay(result.History, slices.DeleteFunc(result.Evaluation.Findings, c.isKnownFinding))
	}
	return decision, nil
}

// isKnownFinding reports whether `accept:` or the baseline lists f.
func (c *checkRun) isKnownFinding(f properties.Finding) bool {
	return verdict.GetAcceptReason(c.target.AcceptedViolations, f) != "" ||
		slices.ContainsFunc(c.baseline.Entries, func(entry baseline.Entry) bool { return entry.GetDefect().HasSymptom(defect.GetSymptom(f)) })
}

// listOtherLimitations returns the limitations of a check that a change to the target file removes, except those for which there is a suggestion.
func (c *checkRun) listOtherLimitations(runner *Runner, suggestions []validation.Suggestion) []string {
	model := runner.Executor.Model
	limitations := slices.DeleteFunc(listLimitations(runner.resources, c.options), func(text string) bool {
		return !strings.Contains(text, "Add ") && !strings.Contains(text, "Pass ") ||
			slices.ContainsFunc(suggestions, func(s validation.Suggestion) bool { return strings.HasSuffix(text, "Add `"+s.Key+":`.") })
	})
	return slices.Concat(listNotes(runner.resources, c.options.Settings, model), listUncheckedAmounts(c.target, model), limitations)
}

// formatCommand returns the command line that runs another subcommand on the same target.
func (o Options) formatCommand(subcommand string) string {
	words := []string{"paytwice", subcommand, o.TargetName}
	for _, host := range o.AllowHosts {
		words = append(words, "--allow-host", host)
	}
	return process.QuoteWords(words...)
}

// suggestValidation adds the command that explains the failure of a fault-free run, unless the check uses the Go API.
func (o Options) suggestValidation(err error) error {
	if o.BuildCheckCommand == nil {
		return err
	}
	return fmt.Errorf("%w\n\nTo see each request and response, and the lines that the target file lacks, run: %s", err, o.formatCommand("validate"))
}
