package executor

import (
	"context"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/properties"
)

// pollCheckInterval is the period at which waitForPolls reads the dispatcher, since an empty poll signals no activity.
const pollCheckInterval = 5 * time.Millisecond

// runWorkers returns once the background work of instance has had a chance to run. Workers that send no visible poll
// may use a timer or a blocking read, so they get the whole short settle timeout.
func (c *planController) runWorkers(ctx context.Context, instance int) {
	c.waitForRedelivery(ctx)
	timeout, hasPolls := c.getSettleTimeout(properties.Standing), len(c.stack.BackgroundTraffic.ListPolls()) > 0
	// With one instance and no request in flight, the paused message may block the only worker.
	if !hasPolls || c.stack.CountInstances() == 1 && c.inFlightCount.Load() == 0 {
		timeout = c.getSettleTimeout(properties.Tolerated)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	nudgeSignal := make(chan struct{})
	// The command may block until the pause has ended.
	c.backgroundTasks.Go(func() {
		defer close(nudgeSignal)
		c.abortUnlessCanceled(c.planContext, c.stack.RunNudgeCommand(c.planContext))
	})
	if !hasPolls {
		<-ctx.Done()
	}
	// A poll that directly follows the pause may precede a job's due time.
	c.WaitUntilIdle(ctx)
	c.waitForPolls(ctx, instance, true)
	select {
	case <-nudgeSignal:
	case <-ctx.Done():
	}
}

// waitForPolls waits until instance has sent each of the service's polls once more, for at most the settle timeout.
// Unless isPaused, a poll that has been absent for that long is no longer awaited by any plan.
func (e *Execution) waitForPolls(ctx context.Context, instance int, isPaused bool) {
	startTime, timeout := history.Now(), e.getSettleTimeout(properties.Standing)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for instance %= e.stack.CountInstances(); ctx.Err() == nil && !e.stack.Dispatcher.HasPolledSince(startTime, instance); {
		concurrency.SleepContext(ctx, pollCheckInterval)
		if !isPaused {
			e.stack.Dispatcher.MarkInfrequentPolls(instance, timeout)
		}
	}
}
