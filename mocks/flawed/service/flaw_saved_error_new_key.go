package service

import (
	"context"
	"net/http"
)

// savedErrorNewKey sends a call again under a new key when the provider replays a saved 500.
type savedErrorNewKey struct{ *service }

// callProvider abandons a key whose saved response is an error, because no retry with that key can succeed.
func (s savedErrorNewKey) callProvider(ctx context.Context, op operation) (outcome, error) {
	r, err := s.postOperation(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
	if err != nil {
		return outcome{}, err
	}
	if r.statusCode == http.StatusInternalServerError && r.header.Get("Idempotent-Replayed") == "true" {
		return s.requestOutcome(ctx, s.selectProvider(op), s.variant.getProviderKey(op)+"-2", op)
	}
	return s.variant.classifyResponse(r)
}
