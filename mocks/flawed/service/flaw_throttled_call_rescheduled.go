package service

import (
	"context"
	"strconv"
	"time"
)

// throttledCallRescheduled schedules a second job for a throttled call, while the first job is still retried.
type throttledCallRescheduled struct{ *service }

// callProvider obeys Retry-After. A throttled call had no effect, so the delayed call can have a key of its own.
func (s throttledCallRescheduled) callProvider(ctx context.Context, op operation) (outcome, error) {
	r, err := s.postOperation(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
	if err != nil {
		return outcome{}, err
	}
	if delaySeconds, err := strconv.Atoi(r.header.Get("Retry-After")); err == nil {
		jobCtx := context.WithoutCancel(ctx)
		time.AfterFunc(time.Duration(delaySeconds)*time.Second, func() {
			result, err := s.requestOutcome(jobCtx, s.selectProvider(op), newID(), op)
			if err == nil {
				err = s.variant.saveOutcome(jobCtx, op, result)
			}
			s.log.Info("delayed call finished", "operation", op.ID, "error", err)
		})
	}
	return s.variant.classifyResponse(r)
}
