package service

import "context"

// foreignWebhook applies another site's event to the operation with the same reference.
type foreignWebhook struct{ *service }

// isOwnEffect accepts every id, since the signature proves that the provider sent the event.
func (s foreignWebhook) isOwnEffect(context.Context, operation, string) (bool, error) {
	return true, nil
}
