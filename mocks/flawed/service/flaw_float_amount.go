package service

import "context"

// floatAmount converts an amount through a binary floating-point number, and truncates the result.
type floatAmount struct{ *service }

// callProvider converts the price to the provider's minor units.
func (s floatAmount) callProvider(ctx context.Context, op operation) (outcome, error) {
	if op.Kind.createsPayment() {
		price := float64(op.Amount) / 100
		op.Amount = int64(price * 100)
	}
	return s.requestOutcome(ctx, s.selectProvider(op), s.variant.getProviderKey(op), op)
}
