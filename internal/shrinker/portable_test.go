package shrinker

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

func newPauseFault() scenarios.Fault {
	return scenarios.Fault{Fault: faults.Fault{Kind: faults.Pause, Link: history.Provider}, ConcurrentRequest: new(orderZPayment)}
}

func TestSavedPauseHasTheLongestIdleTimeoutThatFails(t *testing.T) {
	for name, testCase := range map[string]struct {
		isFailing       func(timeout time.Duration) bool
		expectedTimeout time.Duration
	}{
		"any pause":                           {func(time.Duration) bool { return true }, time.Second},
		"only the pause of a busy machine":    {func(timeout time.Duration) bool { return timeout > 200*time.Millisecond }, time.Second},
		"a pause within the sender's timeout": {func(timeout time.Duration) bool { return timeout < 200*time.Millisecond }, 100 * time.Millisecond},
	} {
		result := shrinkOnePlan(t, newShrinker(), newPlan(newStep(orderZPayment, newPauseFault())), func(plan scenarios.Plan) bool {
			return len(plan.ListFaults()) == 1 && testCase.isFailing(plan.ListFaults()[0].IdleTimeout)
		})
		assert.Equal(t, testCase.expectedTimeout, result.MinimalPlan.ListFaults()[0].IdleTimeout, name)
		assert.Equal(t, fullReplayCount, result.Replays.Failed, name)
	}
}

func TestShrinkerReplacesAFaultThatOnlyCausesASecondRequest(t *testing.T) {
	otherPayment := scenarios.Request{Send: "pay", Order: "Y", Key: "y"}
	lostClientResponse := scenarios.Fault{Fault: faults.Fault{Kind: faults.LoseReply, Link: history.Client}}
	// The failure needs the decline of Y, and then two requests for Z.
	declineStep := newStep(otherPayment, scenarios.Fault{Fault: faults.Fault{Kind: faults.Decline, Link: history.Provider}})
	for _, step := range []scenarios.Step{
		newStep(orderZPayment, lostClientResponse), newStep(orderZPayment, newPauseFault()), {Race: []scenarios.Request{orderZPayment, orderZPayment}},
	} {
		result := shrinkOnePlan(t, newShrinker(), newPlan(declineStep, step), func(plan scenarios.Plan) bool {
			requestCount := 0
			for _, s := range plan.Steps[1:] {
				requestCount += len(s.ListOwnRequests()) + len(s.Faults)
			}
			return plan.Steps[0].Order == "Y" && len(plan.Steps[0].Faults) == 1 && requestCount >= 2
		})
		assert.Equal(t, []scenarios.Step{declineStep, newStep(orderZPayment), newStep(orderZPayment)}, result.MinimalPlan.Steps)
	}
}

func TestShrinkerRejectsAPlanWhoseFindingIsResolvedWithinTheSettleTimeout(t *testing.T) {
	s, standingFinding := newShrinker(), properties.Finding{Property: properties.BooksAgree, Firmness: properties.Standing}
	s.ReplayPlan = func(_ context.Context, plan scenarios.Plan, options ReplayOptions) (*history.History, []properties.Finding) {
		if options.HasFullTimeouts && len(plan.ListFaults()) == 0 {
			return &history.History{}, nil
		}
		return &history.History{}, []properties.Finding{standingFinding}
	}
	addFailure(s, newPlan(minimalSteps...), standingFinding)
	results, _ := s.ShrinkFailures(t.Context())
	require.Len(t, results, 1)
	assert.Equal(t, minimalSteps, results[0].MinimalPlan.Steps)
}

func TestAbbreviateStatementsCountsTheStatementsWithOneVerbAndTable(t *testing.T) {
	const pollStatement, selectedStatement = "UPDATE jobs SET owner = ?", "UPDATE jobs SET state = ? WHERE id = ?"
	h := &history.History{Faults: []history.InjectedFault{
		{Fault: string(faults.Drop), Role: history.Store, Name: selectedStatement, Step: 1, Activations: []history.FaultActivation{{Index: 3}}},
	}}
	for i, name := range []string{pollStatement, "UPDATE jobs SET attempts = ?", "UPDATE payments SET state = ?", selectedStatement, selectedStatement} {
		h.Messages = append(h.Messages, history.Message{Role: history.Store, Name: name, Step: 1, Start: history.Time(i)})
	}
	s := Shrinker{IsPoll: func(name string) bool { return name == pollStatement }}
	plan := newPlan(newStep(orderZPayment, scenarios.Fault{Fault: faults.Fault{Kind: faults.Drop, Link: history.Store, Message: selectedStatement}}))
	assert.Equal(t, faults.Fault{Kind: faults.Drop, Link: history.Store, Message: "UPDATE jobs", Occurrence: 2}, s.abbreviateStatements(plan, h).ListFaults()[0].Fault)
}
