package service

import (
	"context"
	"net/http"
)

// errorSaved saves and replays a 500 if the call definitely had no effect.
type errorSaved struct{ *service }

// rateLimited is the final state of an operation that the provider rejected with 429.
const rateLimited state = "turned-away"

// performOperation saves an error only if the first and only call returned 429. A 503 can follow the effect, and after a
// takeover another call may be in flight.
func (s errorSaved) performOperation(ctx context.Context, op operation) (operation, error) {
	r, err := s.postOperation(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
	if err != nil {
		return op, err
	}
	if op.Attempts == 1 && r.statusCode == http.StatusTooManyRequests {
		if err := s.settleOperationIf(ctx, `state = 'admitted' AND attempts = 1`, op, outcome{state: rateLimited}); err != nil {
			return op, err
		}
		return s.loadOperation(ctx, op.ID)
	}
	result, err := s.variant.classifyResponse(r)
	if err != nil {
		return op, err
	}
	op = op.applyOutcome(result)
	return op, s.variant.saveOutcome(ctx, op, result)
}

func (s errorSaved) buildResponse(_ context.Context, op operation) response {
	status, body := buildResult(op)
	if op.State == rateLimited {
		status, body.Error = http.StatusInternalServerError, "provider_unavailable"
	}
	return response{status, body}
}
