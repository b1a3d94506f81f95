// Package paytwice tries to make a payment service pay twice, or not at all.
//
// [Check] tests an http.Handler inside go test. [Run] is the library equivalent of `paytwice check`.
package paytwice

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// Env holds the target's service.env with its placeholders expanded, such as the URL of the mock provider.
type Env map[string]string

// Options corresponds to the flags of `paytwice check`. The zero value selects a full check that writes no file.
type Options struct {
	// Handler, if set, creates the service and overrides the target's url and run. It is called once for each instance of
	// each stack, from any goroutine. A handler that is also an io.Closer is closed with its stack.
	Handler func(Env) http.Handler
	// Properties are evaluated in addition to the built-in ones.
	Properties []properties.Property

	// Profile is "quick", "full" (the default) or "deep".
	Profile scenarios.Profile
	// Faults is a subset of "client", "provider", "store" and "process". It defaults to every family that the target allows.
	Faults []faults.Family
	// Only limits the check to these operations.
	Only []string
	// Plans is the number of random plans, such as new(50). If it is nil, the target and the profile determine it.
	Plans *int
	Seed  uint64

	FailFast bool
	// UpdateBaseline records each violation as a known defect beside the target file, and removes the fixed ones.
	UpdateBaseline bool
	// Budget and MaxRequests stop the search early. A check that stops without a violation is inconclusive.
	Budget      time.Duration
	MaxRequests int
	// Stacks is the maximum number of parallel copies of the service. The default depends on the target.
	Stacks int

	// AllowHosts lists the non-loopback hosts that may receive real payment requests.
	AllowHosts []string
	// PostgresURL is the URL of the server on which to create the databases. The default is a temporary server.
	PostgresURL string

	// Out is the directory for the report's files and the failing plans. A check locks it exclusively.
	Out string
	// Progress receives the progress output.
	Progress io.Writer
}

type (
	// Report is the content of report.json.
	Report = report.Report
	// Violation is one defect, with the smallest plan that reproduces it.
	Violation = verdict.Violation
)

// The values of Report.Verdict.
const (
	VerdictPass         = verdict.Pass
	VerdictViolation    = verdict.Fail
	VerdictInconclusive = verdict.Inconclusive
)

// Run checks the service that the target file at path describes. It returns an error only for invalid usage or a failed
// setup; the verdict is in the report. If a finding preceded the error or the cancellation of ctx, it returns the report too.
func Run(ctx context.Context, path string, options Options) (*Report, error) {
	if err := outputdir.InvalidateReport(options.Out); err != nil {
		return nil, err
	}
	t, err := options.loadTarget(path)
	if err != nil {
		return nil, err
	}
	result, err := runner.RunCheck(ctx, t, options.buildRunnerOptions(path))
	return result, redactError(ctx, t, err)
}

// Print writes r to w in the format of `paytwice check`.
func Print(w io.Writer, r *Report) { report.Print(w, r) }

func (o Options) loadTarget(path string) (*target.Target, error) {
	if o.Handler != nil {
		return target.LoadFileForHandler(path)
	}
	return target.LoadFile(path)
}

func (o Options) buildRunnerOptions(targetName string) runner.Options {
	options := runner.Options{
		TargetName: targetName, OutputDirectory: o.Out, Seed: o.Seed, Profile: o.Profile, RandomPlanCount: o.Plans, FailFast: o.FailFast, Budget: o.Budget,
		UpdatesBaseline: o.UpdateBaseline,
		Settings: runner.Settings{
			FaultFamilies: o.Faults, OperationNames: o.Only, StackLimit: o.Stacks, MaxRequests: o.MaxRequests, CustomProperties: o.Properties,
			// os.Executable is the caller's program, and a test binary would run its tests again.
			Options: stack.Options{AllowHosts: o.AllowHosts, PostgresURL: o.PostgresURL, Executable: "paytwice"},
		},
	}
	if o.Handler != nil {
		options.Handler = func(env map[string]string) http.Handler { return o.Handler(env) }
	}
	if o.Progress != nil {
		options.Progress = report.NewProgress(o.Progress)
	}
	return options
}

// redactError removes credentials from err, which may quote the service's output.
func redactError(ctx context.Context, t *target.Target, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return errors.New(t.GetRedactor().RedactText(err.Error()))
	}
}
