package service

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// declineReplayed sends a new attempt under the provider key of a declined one.
type declineReplayed struct{ *service }

// callProvider takes a request that equals a failed one for its retry, and reuses that provider key.
func (s declineReplayed) callProvider(ctx context.Context, op operation) (outcome, error) {
	failedOp, err := s.queryOperation(ctx, `SELECT `+operationColumns+` FROM operations
		WHERE caller = $1 AND fingerprint = $2 AND state = 'failed' ORDER BY id LIMIT 1`, op.Caller, op.Fingerprint)
	if err == nil {
		op = failedOp
	} else if !errors.Is(err, pgx.ErrNoRows) {
		return outcome{}, err
	}
	return s.requestOutcome(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
}
