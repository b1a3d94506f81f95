package service

import (
	"context"
	"fmt"
)

// chargeThenSave runs the charge again when the write after it fails.
type chargeThenSave struct{ *service }

// performOperation retries the job if it did not complete. The key includes the attempt number, for the provider's logs.
func (s chargeThenSave) performOperation(ctx context.Context, op operation) (_ operation, err error) {
	for attempt := range 3 {
		var result outcome
		if result, err = s.requestOutcome(ctx, s.selectProvider(op), fmt.Sprintf("%s-%d", op.ID, attempt), op); err != nil {
			break
		}
		op = op.applyOutcome(result)
		if err = s.variant.saveOutcome(ctx, op, result); err == nil {
			break
		}
	}
	return op, err
}
