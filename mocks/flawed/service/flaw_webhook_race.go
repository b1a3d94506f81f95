package service

import "context"

// webhookRace checks the operation's state in one statement, and applies the event in another.
type webhookRace struct{ *service }

// applyEvent skips an operation that is already final, since providers redeliver events.
func (s webhookRace) applyEvent(ctx context.Context, op operation, result outcome) error {
	if op.isFinal() || result.state == pending {
		return nil
	}
	return s.settleOperationIf(ctx, `true`, op, result)
}
