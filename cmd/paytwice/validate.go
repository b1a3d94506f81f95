package main

import (
	"github.com/spf13/cobra"

	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/runner"
)

func newValidateCommand() *cobra.Command {
	var options runner.Options
	cmd := &cobra.Command{
		Use:   "validate [TARGET]",
		Short: "Run the fault-free flows, and show what the target file lacks",
		Long: `Run the fault-free flows on one copy of the service. Show each request and response, the id, the amount, the record,
the ledger and the side effects, and the lines that the target file lacks. It writes no report.

TARGET is a target file (default paytwice.yaml), "reference", or "flawed/NAME".
Exit status: 0 valid, 1 violation with no fault, 2 usage or setup error, 3 a check would be inconclusive.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			options.TargetName = append(args, defaultTarget)[0]
			t, err := loadTarget(options.TargetName)
			if err != nil {
				return err
			}
			heartbeat := report.StartHeartbeat(cmd.ErrOrStderr(), "validate")
			options.OnReplayStage = heartbeat.SetStage
			result, err := runner.ValidateTarget(cmd.Context(), t, options, cmd.OutOrStdout())
			heartbeat.Stop()
			if err != nil {
				return redactError(t, err)
			}
			return newExitError(result.GetExitStatus())
		},
	}
	cmd.Flags().StringSliceVar(&options.OperationNames, "only", nil, "validate only these `operations`")
	addSettingsFlags(cmd, &options.Settings)
	return cmd
}
