package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/baseline"
	"github.com/paytwice/paytwice/internal/curl"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/scenarios"
)

type checkFlags struct {
	options                           runner.Options
	curlCommand, profile, shard, seed string
	faultFamilies                     []string
	planCount                         int
	isDryRun                          bool
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check [TARGET]",
		Short: "Run a service under faults, and verify that money moves exactly once",
		Long: `Run a service under faults, and verify that money moves exactly once.

TARGET is a target file (default paytwice.yaml), "reference", or "flawed/NAME".
Exit status: 0 pass, 1 violation, 2 usage or setup error, 3 inconclusive.`,
		Example: `  paytwice check reference
  paytwice check --curl 'curl localhost:3000/payments --json "{\"amount\": 2000}"'`,
		Args:              cobra.ArbitraryArgs, // The argument count is validated after the previous report is removed.
		ValidArgsFunction: completeTarget,
		RunE:              f.runCheck,
	}
	options, flags := &f.options, cmd.Flags()
	flags.StringVar(&f.curlCommand, "curl", "", "check the service behind one pasted curl `line`, with no target file")
	flags.StringVar(&options.OutputDirectory, "out", defaultOutputDirectory, "`directory` for the report and the failing plans")
	flags.StringVar(&f.seed, "seed", strconv.Itoa(runner.DefaultSeed), "`seed` of the random plans: a number, or \"random\" for a new one")
	flags.BoolVar(&options.UpdatesBaseline, "update-baseline", false, "record each violation as a known defect in "+baseline.FileName+", and remove the fixed ones")
	flags.IntVar(&f.planCount, "plans", 0, "number of random plans (default: the target's plans, or 200; none with --profile quick)")
	flags.StringSliceVar(&f.faultFamilies, "faults", nil, "`families` among client, provider, store and process (default: all that the target allows)")
	flags.StringVar(&f.profile, "profile", string(scenarios.Full), "quick, full or deep")
	flags.BoolVar(&options.FailFast, "fail-fast", false, "stop at the first violation")
	flags.DurationVar(&options.Budget, "budget", 0, "end the check after this duration, such as 10m; a check that stops early is inconclusive")
	flags.BoolVar(&options.Resumes, "resume", false, "continue the check in --out that a budget or a signal has stopped")
	flags.StringVar(&f.shard, "shard", "", "run part `I/N` of the check; `paytwice report` merges the parts")
	flags.BoolVar(&f.isDryRun, "dry-run", false, "validate the target and print what would run, without starting or sending anything")
	flags.StringSliceVar(&options.OperationNames, "only", nil, "check only these `operations`")
	flags.IntVar(&options.StackLimit, "stacks", 0, "maximum number of parallel copies of the service (default: depends on the target)")
	addSettingsFlags(cmd, &options.Settings)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if args := scanArguments(os.Args[1:]); !args.keepsReport {
			return errors.Join(err, outputdir.InvalidateReport(cmp.Or(args.outputDirectory, defaultOutputDirectory)))
		}
		return err
	})
	registerCompletions(cmd, "profile", string(scenarios.Quick), string(scenarios.Full), string(scenarios.Deep))
	registerCompletions(cmd, "faults", "client", "provider", "store", "process")
	return cmd
}

// addSettingsFlags adds the flags shared by every command that runs plans.
func addSettingsFlags(cmd *cobra.Command, settings *runner.Settings) {
	flags := cmd.Flags()
	flags.IntVar(&settings.MaxRequests, "max-requests", 0, "send at most this many requests to the service")
	flags.StringSliceVar(&settings.AllowHosts, "allow-host", nil, "allow a non-loopback `host`; it will receive real payment requests")
	addPostgresFlag(cmd, settings)
}

func addPostgresFlag(cmd *cobra.Command, settings *runner.Settings) {
	cmd.Flags().StringVar(&settings.PostgresURL, "postgres-url", "", "create databases on this server instead of a temporary one (default $PAYTWICE_POSTGRES_URL)")
}

func registerCompletions(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func (f *checkFlags) runCheck(cmd *cobra.Command, args []string) error {
	if !f.isDryRun && !f.options.Resumes {
		if err := outputdir.InvalidateReport(f.options.OutputDirectory); err != nil {
			return err
		}
	}
	if err := f.parseOptions(cmd); err != nil {
		return err
	}
	t, err := f.resolveTarget(args)
	if err != nil {
		return err
	}
	if f.isDryRun {
		text, err := runner.DescribeCheck(t, f.options)
		fmt.Fprint(cmd.OutOrStdout(), t.GetRedactor().RedactText(text))
		return err
	}
	f.options.Progress = report.NewProgress(cmd.ErrOrStderr())
	result, err := runner.RunCheck(cmd.Context(), t, f.options)
	if result != nil {
		report.Print(cmd.OutOrStdout(), result)
	}
	if err != nil {
		return redactError(t, err)
	}
	return newExitError(result.ExitStatus())
}

func redactError(t *target.Target, err error) error {
	return errors.New(t.GetRedactor().RedactText(err.Error()))
}

func (f *checkFlags) parseOptions(cmd *cobra.Command) error {
	options := &f.options
	options.Version, options.Profile = getProgramVersion(), scenarios.Profile(f.profile)
	for _, name := range f.faultFamilies {
		options.FaultFamilies = append(options.FaultFamilies, faults.Family(strings.TrimSpace(name)))
	}
	if cmd.Flags().Changed("plans") {
		options.RandomPlanCount = &f.planCount
	}
	if f.shard != "" {
		_, err := fmt.Sscanf(f.shard, "%d/%d\n", &options.Shard, &options.ShardCount)
		if err != nil || options.Shard < 1 || options.Shard > options.ShardCount {
			return fmt.Errorf("--shard: expected I/N with I from 1 to N, such as 2/3, got %q", f.shard)
		}
	}
	if err := cmp.Or(f.parseSeed(), options.ValidateValues()); err != nil {
		return err
	}
	options.BuildCheckCommand = func(targetName, omittedFlag string) string {
		return buildCheckCommand(cmd.Flags(), targetName, options.Seed, omittedFlag)
	}
	options.BuildReplayCommand = func(planPath string) string {
		command := []string{"paytwice", "replay", planPath}
		for _, host := range options.AllowHosts {
			command = append(command, "--allow-host", host)
		}
		return process.QuoteWords(command...)
	}
	return nil
}

func (f *checkFlags) parseSeed() (err error) {
	switch {
	case f.seed == "random" && f.shard != "":
		return errors.New("--seed random: all shards of a check need the same seed; pass a number, such as the pipeline's id")
	case f.seed == "random":
		f.options.Seed = 1 + rand.Uint64N(1_000_000)
	default:
		if f.options.Seed, err = strconv.ParseUint(f.seed, 0, 64); err != nil {
			return fmt.Errorf("--seed: expected a non-negative integer or \"random\", got %q", f.seed)
		}
	}
	return nil
}

func (f *checkFlags) resolveTarget(args []string) (*target.Target, error) {
	options := &f.options
	if len(args) > 1 {
		return nil, fmt.Errorf("expected at most one TARGET, got %d arguments", len(args))
	}
	if f.curlCommand == "" {
		options.TargetName = append(args, defaultTarget)[0]
		plans, err := loadBuiltInPlans(options.TargetName)
		if options.SavedPlans = plans; err != nil {
			return nil, err
		}
		return loadTarget(options.TargetName)
	}
	if len(args) > 0 {
		return nil, errors.New("specify TARGET or --curl, not both; quote the curl command")
	}
	options.TargetName = "the curl line"
	return curl.LoadTarget(f.curlCommand)
}
