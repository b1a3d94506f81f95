package shrinker

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

func TestFinalPassNeedsNoReplayThatTheBackgroundHasRun(t *testing.T) {
	s := newShrinker()
	replayPlan, hasEnded := s.ReplayPlan, false
	s.ReplayPlan = func(ctx context.Context, plan scenarios.Plan, options ReplayOptions) (*history.History, []properties.Finding) {
		if hasEnded {
			return nil, nil
		}
		return replayPlan(ctx, plan, options)
	}
	addFailure(s, newLargePlan(0), doubleChargeFinding)
	cache := &replayCache{replayPlan: s.ReplayPlan, results: map[replayKey][]replayResult{}}
	firstPass := s
	firstPass.Failures, firstPass.ReplayPlan = s.Failures.takeSnapshot(), cache.startPass(func() bool { return true })
	firstPass.ShrinkFailures(t.Context())

	hasEnded, s.ReplayPlan = true, cache.startPass(func() bool { return true })
	addFailure(s, newLargePlan(0), doubleChargeFinding)
	results, _ := s.ShrinkFailures(t.Context())
	require.Len(t, results, 1)
	assert.Equal(t, minimalSteps, results[0].MinimalPlan.Steps)
	assert.Equal(t, []int{2, fullReplayCount}, []int{results[0].Hits, results[0].Replays.Failed})
}

func TestBackgroundReplaysANewSymptom(t *testing.T) {
	s, replaySignal := newShrinker(), make(chan struct{})
	replayPlan, signalReplay := s.ReplayPlan, sync.OnceFunc(func() { close(replaySignal) })
	s.ReplayPlan = func(ctx context.Context, plan scenarios.Plan, options ReplayOptions) (*history.History, []properties.Finding) {
		signalReplay()
		return replayPlan(ctx, plan, options)
	}
	stop := s.ShrinkInBackground(t.Context(), 0)
	addFailure(s, newLargePlan(0), doubleChargeFinding)
	<-replaySignal
	results, _ := stop().ShrinkFailures(t.Context())
	require.Len(t, results, 1)
	assert.Equal(t, minimalSteps, results[0].MinimalPlan.Steps)
}
