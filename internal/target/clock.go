package target

import "time"

// maxRealSettleTimeout is the longest `settle` that passes in real time if the service has a fake clock.
const maxRealSettleTimeout = 3 * time.Second

func (l *loader) loadFakeClock(field boolField) {
	service := &l.target.Service
	if service.HasFakeClock = l.loadBool(field, false); service.HasFakeClock && service.SettleTimeout > maxRealSettleTimeout {
		service.FakeSettleTimeout, service.SettleTimeout = service.SettleTimeout, maxRealSettleTimeout
	}
}

func (l *loader) loadBillingPeriod(field durationField) time.Duration {
	period := l.loadDuration(field, 0)
	if period > 0 && (!l.target.Service.HasFakeClock || period%time.Hour != 0) {
		l.recordFieldError(field, "expected whole hours, and `service.fake-clock: true`")
	}
	return period
}

// NeedsExclusivePlans reports whether each plan reads or changes state that all orders share.
func (t *Target) NeedsExclusivePlans() bool {
	return len(t.Balances) > 0 || len(t.Invariants) > 0 || t.Service.FakeSettleTimeout > 0
}
