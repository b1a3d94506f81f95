package paytwice

import (
	"context"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/report"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// Service is a running service under test, for a caller that chooses the plans itself, as rapid.Check does.
type Service struct {
	target *target.Target
	runner *runner.Runner
}

// PlanResult is the outcome of one run of a plan.
type PlanResult struct {
	History *history.History
	// Findings holds the findings that violate a property or leave it inconclusive. The target's `accept` is not applied.
	Findings []properties.Finding
}

// StartService starts the service that the target file at path describes, and discovers its messages with fault-free runs.
// The service stops when the test ends. The options that control a search or its report are ignored.
func StartService(t testing.TB, path string, options Options) *Service {
	t.Helper()
	serviceTarget, err := options.loadTarget(path)
	if err != nil {
		t.Fatal(err)
	}
	ctx := t.Context()
	planRunner, err := runner.StartRunner(ctx, serviceTarget, options.buildRunnerOptions(path).Settings)
	if err == nil {
		t.Cleanup(func() { planRunner.Close() })
		if err = planRunner.DiscoverOperations(ctx); err == nil {
			err = planRunner.DiscoverFlows(ctx, scenarios.Full)
		}
	}
	if err != nil {
		t.Fatal(redactError(ctx, serviceTarget, err))
	}
	return &Service{target: serviceTarget, runner: planRunner}
}

// NewPlanGenerator returns a generator of random plans with several orders, clients and faults.
func (s *Service) NewPlanGenerator() *rapid.Generator[scenarios.Plan] {
	return s.runner.GetServiceProfile().NewPlanGenerator()
}

// RunPlan runs a plan with new orders and keys, and checks the built-in properties and [Options.Properties].
// It returns an error only if the plan could not be run.
func (s *Service) RunPlan(ctx context.Context, plan scenarios.Plan) (PlanResult, error) {
	result, err := s.runner.RunUserPlan(ctx, plan, executor.RunOptions{IsExclusive: true})
	if err != nil {
		return PlanResult{}, redactError(ctx, s.target, err)
	}
	findings := slices.DeleteFunc(result.Evaluation.Findings, func(finding properties.Finding) bool {
		return !finding.IsViolation(result.History.Settings) && !finding.IsInconclusive(result.History.Settings)
	})
	return PlanResult{History: result.History, Findings: findings}, nil
}

// String returns the timeline and the result, as `paytwice replay` prints them.
func (r PlanResult) String() string {
	var text strings.Builder
	report.PrintReplay(&text, r.History, properties.Evaluation{Findings: r.Findings})
	return text.String()
}
