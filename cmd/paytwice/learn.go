package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/lessons"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/mocks/flawed"
	"github.com/paytwice/paytwice/scenarios"
)

func newLearnCommand() *cobra.Command {
	var ejectDirectory string
	var settings runner.Settings
	cmd := &cobra.Command{
		Use:   "learn [NAME]",
		Short: "List the ways to pay twice, or watch one happen",
		Long: `List the ways to pay twice, or watch one happen.

A lesson describes a scenario, runs a flawed service until it violates a property, shows the faulty code and its fix,
and runs the same plan on the correct service.`,
		Example: `  paytwice learn check-then-insert
  paytwice learn check-then-insert --eject shop`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeLesson,
		RunE: func(cmd *cobra.Command, args []string) error {
			course, err := lessons.LoadCourse()
			shouldEject := cmd.Flags().Changed("eject")
			switch {
			case err != nil:
				return err
			case shouldEject && (len(args) == 0 || ejectDirectory == ""):
				return errors.New("--eject requires a lesson and a directory: paytwice learn NAME --eject DIR")
			case len(args) == 0:
				return course.PrintList(cmd.OutOrStdout())
			}
			lesson, err := course.FindLesson(args[0])
			if err != nil {
				return err
			}
			if shouldEject {
				return ejectLesson(cmd.OutOrStdout(), lesson, ejectDirectory)
			}
			return runLesson(cmd, lesson, settings)
		},
	}
	cmd.Flags().StringVar(&ejectDirectory, "eject", "", "write the flawed service to this `directory`, for you to fix")
	addPostgresFlag(cmd, &settings)
	return cmd
}

func completeLesson(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	course, err := lessons.LoadCourse()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []cobra.Completion
	for _, lesson := range course.ListLessons() {
		names = append(names, cobra.CompletionWithDesc(lesson.Name, lesson.Mistake))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func ejectLesson(w io.Writer, lesson lessons.Lesson, ejectDirectory string) error {
	if err := lesson.Flaw.EjectModule(ejectDirectory); err != nil {
		return err
	}
	if err := lesson.PrintScenario(w); err != nil {
		return err
	}
	fmt.Fprintf(w, `The service is in %[1]s. See it fail, then edit and repeat the last line until it passes:

    cd %[1]s
    go mod tidy
    go build && paytwice check --fail-fast

For the solution: paytwice learn %[2]s
`, process.QuoteWords(ejectDirectory), lesson.Name)
	return nil
}

func runLesson(cmd *cobra.Command, lesson lessons.Lesson, settings runner.Settings) error {
	w := cmd.OutOrStdout()
	if err := lesson.PrintScenario(w); err != nil {
		return err
	}
	settings.OperationNames = lesson.Operations
	for _, family := range lesson.FaultFamilies {
		settings.FaultFamilies = append(settings.FaultFamilies, faults.Family(family))
	}
	violation, plan, err := findViolation(cmd, lesson.Flaw, settings)
	if err != nil {
		return err
	}
	fmt.Fprintln(w)
	report.PrintViolation(w, violation)
	fmt.Fprintln(w)
	if err := lesson.PrintFix(w); err != nil {
		return err
	}

	fmt.Fprint(w, "\nThe same plan on the correct service\n\n")
	if err := replayOnCorrectService(cmd.Context(), w, lesson.Flaw, plan, settings); err != nil {
		return err
	}
	fmt.Fprintf(w, "\nTo fix it yourself: paytwice learn %s --eject shop\n", lesson.Name)
	return nil
}

// findViolation runs a regular check of the flawed service, and returns the violation with the most failed replays.
func findViolation(cmd *cobra.Command, flaw flawed.Variant, settings runner.Settings) (violation verdict.Violation, plan scenarios.Plan, err error) {
	targetName := "flawed/" + flaw.Name
	t, err := loadTarget(targetName)
	if err != nil {
		return violation, plan, err
	}
	outputDirectory, removeDirectory, err := process.CreateTempDir("paytwice-learn-")
	if err != nil {
		return violation, plan, err
	}
	defer removeDirectory()
	result, err := runner.RunCheck(cmd.Context(), t, runner.Options{
		Settings: settings, TargetName: targetName, OutputDirectory: outputDirectory, Seed: 1, Profile: scenarios.Full, FailFast: true,
		Progress: report.NewProgress(cmd.ErrOrStderr()),
	})
	if err != nil {
		return violation, plan, redactError(t, err)
	}
	if len(result.Violations) == 0 {
		return violation, plan, fmt.Errorf("the check of %s ended without a violation", targetName)
	}
	violation = slices.MaxFunc(result.Violations, func(a, b verdict.Violation) int { return a.Replays.Failed - b.Replays.Failed })
	violation.Replay = "" // The plan is removed with the temporary directory.
	plan, err = scenarios.LoadPlan(violation.Plan)
	return violation, plan, err
}

// replayOnCorrectService replays plan against the correct service, with the control target file of flaw.
func replayOnCorrectService(ctx context.Context, w io.Writer, flaw flawed.Variant, plan scenarios.Plan, settings runner.Settings) error {
	targetContent, err := flawed.RenderControlFile(flaw.Name)
	if err != nil {
		return err
	}
	t, err := target.ParseContent("flawed/"+flaw.Control, ".", targetContent)
	if err != nil {
		return err
	}
	result, err := runner.ReplayPlan(ctx, t, plan, settings)
	if err == nil && retargetStoreFaults(plan, result.History) {
		fmt.Fprint(w, "It never sends the statement that the fault selects, so the fault is injected at the most similar one.\n\n")
		result, err = runner.ReplayPlan(ctx, t, plan, settings)
	}
	if err != nil {
		return redactError(t, err)
	}
	return newExitError(report.PrintReplay(w, result.History, result.Evaluation))
}

// retargetStoreFaults reassigns each store fault whose statement didn't occur in its step to the statement with the longest
// common prefix, or else to the step's last statement. It reports whether it changed plan.
func retargetStoreFaults(plan scenarios.Plan, h *history.History) (hasChanged bool) {
	for i, step := range plan.Steps {
		var statements []string
		for _, m := range slices.Backward(h.Messages) {
			if m.Role == history.Store && m.Step == i+1 && !m.IsEmpty {
				statements = append(statements, m.Name)
			}
		}
		for j, fault := range step.Faults {
			isUnfired := slices.ContainsFunc(h.Faults, func(injectedFault history.InjectedFault) bool {
				return injectedFault.Step == i+1 && injectedFault.Name == fault.Message && len(injectedFault.Activations) == 0
			})
			if fault.Link != history.Store || !isUnfired || len(statements) == 0 {
				continue
			}
			closestStatement := slices.MaxFunc(statements, func(a, b string) int {
				return getCommonPrefixLength(a, fault.Message) - getCommonPrefixLength(b, fault.Message)
			})
			step.Faults[j].Message, step.Faults[j].Occurrence, hasChanged = closestStatement, 0, true
		}
	}
	return hasChanged
}

func getCommonPrefixLength(a, b string) int {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
