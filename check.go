package paytwice

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paytwice/paytwice/internal/outputdir"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/scenarios"
)

// replayVariable names the environment variable that holds the path of a saved plan, which Check runs instead of a search.
const replayVariable = "PAYTWICE_REPLAY"

// Check runs handler as the service that the target file at path describes, with a subtest for each property.
// It fails unless the verdict is a pass. It accepts at most one Options. [Options.Handler] describes how handler is called.
//
// With -short the profile is quick. The search is limited to half of the time until the test's deadline.
// A failure prints the go test command that replays its plan.
func Check(t *testing.T, path string, handler func(Env) http.Handler, options ...Options) {
	t.Helper()
	if len(options) > 1 {
		t.Fatalf("paytwice.Check: expected at most one Options, got %d", len(options))
	}
	checkOptions := append(options, Options{})[0]
	checkOptions.Handler = handler
	if testing.Short() {
		checkOptions.Profile, checkOptions.Plans = scenarios.Quick, nil
	}
	ctx := t.Context()
	if deadline, ok := t.Deadline(); ok {
		// Reserve half of the remaining time for shrinking, and the last 10% for shutdown before go test panics.
		remainingTime := max(time.Until(deadline), time.Millisecond)
		checkOptions.Budget = min(cmp.Or(checkOptions.Budget, remainingTime), remainingTime/2)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, remainingTime*9/10)
		defer cancel()
	}
	planPath := os.Getenv(replayVariable)
	if planPath == "" {
		if err := outputdir.InvalidateReport(checkOptions.Out); err != nil {
			t.Fatal(err)
		}
	}
	service, err := checkOptions.loadTarget(path)
	if err != nil {
		t.Fatal(err)
	}
	if planPath != "" {
		replayPlan(ctx, t, service, planPath, checkOptions.buildRunnerOptions(path).Settings)
		return
	}
	isOutputTemporary := checkOptions.Out == ""
	if isOutputTemporary {
		checkOptions.Out = createOutputDirectory(t)
	}
	runnerOptions := checkOptions.buildRunnerOptions(path)
	runnerOptions.BuildReplayCommand = func(planPath string) string { return buildReplayCommand(t, planPath) }
	result, err := runner.RunCheck(ctx, service, runnerOptions)
	if result != nil {
		reportSubtests(t, result, isOutputTemporary)
	}
	if err != nil {
		t.Fatal(redactError(ctx, service, err))
	}
}

// createOutputDirectory returns a temporary directory that is kept if the test fails, so that its plans can be replayed.
func createOutputDirectory(t *testing.T) string {
	t.Helper()
	directory, err := os.MkdirTemp("", "paytwice-out-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			os.RemoveAll(directory)
		}
	})
	return directory
}

func reportSubtests(t *testing.T, r *Report, isOutputTemporary bool) {
	t.Helper()
	if isOutputTemporary && r.Verdict == VerdictPass {
		removePaths(r)
	}
	var selectedNames []string
	for _, name := range r.ListPropertyNames() {
		t.Run(name, func(t *testing.T) {
			selectedNames = append(selectedNames, name)
			reportProperty(t, r, name, selectedNames)
		})
	}
	if len(selectedNames) > 0 && len(selectedNames) < len(r.ListPropertyNames()) {
		reportIncompleteCheck(t, r)
		return
	}
	// Print the violation here if -run excluded every subtest.
	if !t.Failed() && r.Verdict == VerdictViolation {
		report.Print(t.Output(), r)
	} else {
		report.PrintSummary(t.Output(), r)
	}
	if r.Verdict != VerdictPass {
		t.Fail()
	}
}

// removePaths removes from r the paths in its output directory, which a passing test deletes.
func removePaths(r *Report) {
	r.Dir = ""
	for i := range r.Violations {
		r.Violations[i].Replay = ""
	}
}

// reportIncompleteCheck fails the test if the check left plans or faults untested, which affects whichever property -run selects.
func reportIncompleteCheck(t *testing.T, r *Report) {
	t.Helper()
	for _, reason := range r.InconclusiveReasons {
		if reason.Property == "" {
			t.Error("inconclusive:", reason.Text)
		}
	}
	if !t.Failed() && r.SkippedPlans > 0 {
		t.Error("inconclusive: the check didn't run all of its plans, because Options.FailFast stopped it at the violation of another property")
	}
}

// reportProperty is the subtest of the property called name. selectedNames holds the subtests that have run so far.
func reportProperty(t *testing.T, r *Report, name string, selectedNames []string) {
	switch r.Properties[name] {
	case verdict.StatusUnchecked:
		t.Skip("unchecked: ", r.EnableHints[name])
	case verdict.StatusWithdrawn:
		t.Skip("withdrawn: its findings were attributed to the violation of another property")
	case verdict.StatusInconclusive:
		for _, reason := range r.InconclusiveReasons {
			if reason.Property == name {
				t.Error("inconclusive: ", reason.Text)
			}
		}
	case verdict.StatusViolated:
		for _, violation := range r.ListViolations(name) {
			if violation.Property == name || !slices.Contains(selectedNames, violation.Property) {
				report.PrintViolation(t.Output(), violation)
			} else {
				fmt.Fprintf(t.Output(), "The violation of %s also violates this property.\n", violation.Property)
			}
		}
		if !r.HasOnlyAcceptedViolations(name) {
			t.Fail()
		}
	}
}

func buildReplayCommand(t *testing.T, planPath string) string {
	namePatterns := strings.Split(t.Name(), "/")
	for i, name := range namePatterns {
		namePatterns[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	// Getwd and Abs fail only if the working directory was removed after the target file was read.
	workingDirectory, _ := os.Getwd()
	planPath, _ = filepath.Abs(planPath)
	return replayVariable + "=" + process.QuoteWords(planPath, "go", "test", "-run", strings.Join(namePatterns, "/"), workingDirectory)
}

func replayPlan(ctx context.Context, t *testing.T, service *target.Target, path string, settings runner.Settings) {
	t.Helper()
	plan, err := scenarios.LoadPlan(path)
	if err != nil {
		t.Fatalf("%s: %v", replayVariable, err)
	}
	result, err := runner.ReplayPlan(ctx, service, plan, settings)
	if err != nil {
		t.Fatalf("%s: %v", path, redactError(ctx, service, err))
	}
	if report.PrintReplay(t.Output(), result.History, result.Evaluation) != 0 {
		t.Fail()
	}
}
