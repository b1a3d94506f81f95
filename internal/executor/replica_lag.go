package executor

import (
	"context"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/client"
	"github.com/paytwice/paytwice/properties"
)

// getMaxLagDuration returns the duration after which f ends, because a service may block until its replica has a write.
// Such a service can then still respond before the client times out.
func (e *Execution) getMaxLagDuration(f faults.Fault) time.Duration {
	return min(time.Duration(max(1, f.StepCount))*e.getSettleTimeout(properties.Unfinished), client.ResponseTimeout/2)
}

// runWorkersDuringLag lets a step's background work read a lagging replica. A `wait` step can't, because its lookups end the lag.
func (e *Execution) runWorkersDuringLag(ctx context.Context) {
	if !e.recorder.IsReplicaLagging() {
		return
	}
	controller := &planController{Execution: e, planContext: ctx}
	if slices.ContainsFunc(e.copyHistory().Operations, func(o history.Operation) bool { return e.executor.Model.GetOperation(o.Name).HasTrailingWork }) {
		controller.runWorkers(ctx, 0)
	}
	controller.WaitUntilIdle(ctx)
}
