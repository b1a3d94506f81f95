package service

import (
	"context"
	"fmt"
	"net/http"
)

// notFoundAsProof assumes that a call which a query doesn't find had no effect.
type notFoundAsProof struct{ *service }

// callProvider queries before each retry, and sends a new call only if the provider has no record of the earlier ones.
func (s notFoundAsProof) callProvider(ctx context.Context, op operation) (outcome, error) {
	if op.Attempts > 1 {
		r, err := s.queryStatus(ctx, op)
		if err != nil {
			return outcome{}, err
		}
		if r.statusCode != http.StatusNotFound {
			return s.variant.classifyResponse(r)
		}
	}
	return s.requestOutcome(ctx, s.selectProvider(op), fmt.Sprint(s.variant.getProviderKey(op), "-", op.Attempts), op)
}
