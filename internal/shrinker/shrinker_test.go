package shrinker

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/defect"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

var (
	doubleChargeFinding   = properties.Finding{Property: properties.NoDoubleCapture, Operation: "pay"}
	unstableReplayFinding = properties.Finding{Property: properties.StableReplay, Operation: "pay"}
)

// newShrinker returns a shrinker for a simulated service that has both findings whenever chargesTwice is true.
func newShrinker(acceptedViolations ...target.AcceptedViolation) Shrinker {
	return Shrinker{
		Failures:       &Collector{AcceptedViolations: acceptedViolations, StartTime: time.Now(), OnNewFinding: func(properties.Finding, *history.History) {}},
		GetParallelism: func() int { return 2 },
		PinAmounts:     func(plan scenarios.Plan, _ *history.History) scenarios.Plan { return plan },
		ReplayPlan: func(ctx context.Context, plan scenarios.Plan, _ ReplayOptions) (*history.History, []properties.Finding) {
			if chargesTwice(ctx, plan) {
				return &history.History{}, []properties.Finding{unstableReplayFinding, doubleChargeFinding}
			}
			return &history.History{}, nil
		},
	}
}

func addFailure(s Shrinker, plan scenarios.Plan, findings ...properties.Finding) {
	s.Failures.AddRun(plan, verdict.PlanRecord{ID: s.Failures.CountFailures(), History: &history.History{}}, findings)
}

func TestShrinkFailuresReportsOneViolationForOneDefect(t *testing.T) {
	for name, findingsByRun := range map[string][][]properties.Finding{
		"findings in one history":     {{unstableReplayFinding, doubleChargeFinding}, {doubleChargeFinding}},
		"equal plans after shrinking": {{unstableReplayFinding}, {doubleChargeFinding}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShrinker()
			for _, findings := range findingsByRun {
				addFailure(s, newLargePlan(0), findings...)
			}
			results, withdrawnFindings := s.ShrinkFailures(t.Context())
			assert.Empty(t, withdrawnFindings)
			require.Len(t, results, 1)
			result := results[0]
			assert.Equal(t, minimalSteps, result.MinimalPlan.Steps)
			assert.Equal(t, doubleChargeFinding, result.Finding)
			assert.Equal(t, []string{properties.StableReplay}, result.Also)
			assert.Equal(t, 2, result.Hits)
			assert.Equal(t, verdict.ReplayCounts{Failed: fullReplayCount, Of: fullReplayCount}, result.Replays)
			assert.Equal(t, verdict.ReplayCounts{Of: fullReplayCount}, result.Control)
		})
	}
}

func TestShrinkFailuresPrefersTheReliableSymptomOfADefect(t *testing.T) {
	s := newShrinker()
	// The more severe symptom was in the first run, and is in no replay.
	s.ReplayPlan = func(ctx context.Context, plan scenarios.Plan, _ ReplayOptions) (*history.History, []properties.Finding) {
		if chargesTwice(ctx, plan) {
			return &history.History{}, []properties.Finding{unstableReplayFinding}
		}
		return &history.History{}, nil
	}
	addFailure(s, newLargePlan(0), doubleChargeFinding, unstableReplayFinding)
	results, _ := s.ShrinkFailures(t.Context())
	require.NotEmpty(t, results)
	assert.Equal(t, unstableReplayFinding, results[0].Finding)
	assert.Equal(t, verdict.ReplayCounts{Failed: fullReplayCount, Of: fullReplayCount}, results[0].Replays)
}

func TestShrinkFailuresRetainsAViolationThatCannotBeReplayed(t *testing.T) {
	s := newShrinker()
	s.ReplayPlan = func(context.Context, scenarios.Plan, ReplayOptions) (*history.History, []properties.Finding) {
		return nil, nil
	}
	addFailure(s, newLargePlan(0), doubleChargeFinding)
	results, _ := s.ShrinkFailures(t.Context())
	require.Len(t, results, 1)
	assert.Equal(t, newLargePlan(0), results[0].MinimalPlan)
	assert.NotNil(t, results[0].History)
	assert.Zero(t, results[0].Replays)
}

func TestHasReliableFailureIgnoresFlakyAndAcceptedFailures(t *testing.T) {
	hasReliableFailure := func(s Shrinker, plan scenarios.Plan) bool {
		addFailure(s, plan, doubleChargeFinding)
		return s.HasReliableFailure(t.Context())
	}
	s := newShrinker()
	assert.False(t, hasReliableFailure(s, newPlan(newStep(orderZPayment))))
	assert.True(t, hasReliableFailure(s, newPlan(minimalSteps...)))
	assert.Equal(t, 2, s.Failures.CountFailures())

	acceptingShrinker := newShrinker(target.AcceptedViolation{Property: properties.NoDoubleCapture, Reason: "known defect"})
	assert.False(t, hasReliableFailure(acceptingShrinker, newPlan(minimalSteps...)))
	assert.Zero(t, acceptingShrinker.Failures.CountFailures())
}

func TestKnownTimeoutExplainsOnlyAFlakyBurst(t *testing.T) {
	const burstText, timeoutText = "copies + race at pay", "no-response at provider POST /charges"
	symptom := defect.GetSymptom(doubleChargeFinding)
	for _, testCase := range []struct {
		conditions, knownTrigger    string
		isReliable, isKnownExpected bool
	}{
		{burstText, timeoutText, false, true},
		{burstText, timeoutText, true, false},
		{"race at pay", timeoutText, false, false},
		{burstText, "server-error at provider POST /charges", false, false},
	} {
		knownDefect := defect.Defect{Symptoms: []defect.Symptom{symptom}, Triggers: []defect.Trigger{defect.ParseTrigger(testCase.knownTrigger)}}
		collector := Collector{KnownDefects: []KnownDefect{{knownDefect, "known defect"}}}
		result := Result{isReliable: testCase.isReliable, run: failingRun{occurrence: defect.Occurrence{Symptom: symptom, Conditions: defect.ParseTrigger(testCase.conditions)}}}
		collector.acceptIfKnown(&result)
		assert.Equal(t, testCase.isKnownExpected, result.run.acceptance.knownDefect != nil, "%+v", testCase)
	}
}

func TestCollectorIgnoresAFindingThatWasNotReproduced(t *testing.T) {
	collector := newShrinker().Failures
	unfinishedFinding := properties.Finding{Property: properties.NoLostOperation, Firmness: properties.Unfinished}
	record := verdict.PlanRecord{History: &history.History{Settings: history.TargetSettings{SettleTimeout: time.Second}}, IsUnconfirmed: true}
	collector.AddRun(newPlan(), record, []properties.Finding{unfinishedFinding, doubleChargeFinding})
	assert.False(t, collector.IsConfirmed(unfinishedFinding))
	assert.True(t, collector.IsConfirmed(doubleChargeFinding))
}
