package runner

import (
	"context"
	"sync/atomic"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/scheduler"
	"github.com/paytwice/paytwice/internal/shrinker"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

// replayRunner runs the shrinker's replays until the first setup failure. The findings so far are then reported with their original plans.
type replayRunner struct {
	scheduler *scheduler.Scheduler
	// stopContext ends all replays. The shrinker has another context, so that it can finish with the replays that it has stored.
	stopContext context.Context
	firstError  atomic.Pointer[error]
}

// replayPlan implements shrinker.ReplayFunc.
func (r *replayRunner) replayPlan(ctx context.Context, plan scenarios.Plan, options shrinker.ReplayOptions) (*history.History, []properties.Finding) {
	if ctx.Err() != nil || r.stopContext.Err() != nil || r.getError() != nil {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.stopContext, cancel)()
	result, err := r.scheduler.ReplayPlan(ctx, plan, options.Property, options.HasFullTimeouts)
	if ctx.Err() == nil {
		r.recordError(err)
	}
	return result.History, result.Evaluation.Findings
}

func (r *replayRunner) recordError(err error) {
	if err != nil && !isExhaustionError(err) {
		r.firstError.CompareAndSwap(nil, &err)
	}
}

func (r *replayRunner) getError() error {
	if err := r.firstError.Load(); err != nil {
		return *err
	}
	return nil
}
