package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/scenarios"
)

func newReplayCommand() *cobra.Command {
	var targetName string
	var settings runner.Settings
	cmd := &cobra.Command{
		Use:   "replay PLAN",
		Short: "Run a saved plan again",
		Long: `Run a saved plan again, with fresh keys and references.

Exit status: 0 pass, 1 violation, 2 usage or setup error, 3 inconclusive, as when a fault didn't fire.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := scenarios.LoadPlan(args[0])
			if err != nil {
				return err
			}
			t, err := loadTarget(cmp.Or(targetName, plan.Target, defaultTarget))
			if err != nil {
				return err
			}
			heartbeat := report.StartHeartbeat(cmd.ErrOrStderr(), "replay")
			settings.OnReplayStage = heartbeat.SetStage
			result, err := runner.ReplayPlan(cmd.Context(), t, plan, settings)
			heartbeat.Stop()
			if err != nil {
				return redactError(t, fmt.Errorf("%s: %w", args[0], err))
			}
			return newExitError(report.PrintReplay(cmd.OutOrStdout(), result.History, result.Evaluation))
		},
	}
	cmd.Flags().StringVar(&targetName, "target", "", "the `target` to run the plan against (default: the plan's target)")
	addSettingsFlags(cmd, &settings)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("target", completeTarget))
	return cmd
}
