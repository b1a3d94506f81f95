package service

import (
	"context"
	"net/http"
)

// queryErrorAsFailure records an operation as failed when its status query fails.
type queryErrorAsFailure struct{ *service }

// callProvider confirms each success with a status query, and fails an operation that it can't confirm.
func (s queryErrorAsFailure) callProvider(ctx context.Context, op operation) (outcome, error) {
	result, err := s.requestOutcome(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
	if err != nil || result.state != succeeded {
		return result, err
	}
	r, err := s.queryStatus(ctx, op)
	if err == nil && r.statusCode >= http.StatusInternalServerError {
		return outcome{state: failed}, nil
	}
	return result, err
}
