package paypal

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
)

const (
	// defaultOrderKeyRetention applies to the Orders API, and paymentKeyRetention to the Payments API.
	defaultOrderKeyRetention = 6 * time.Hour
	paymentKeyRetention      = 45 * 24 * time.Hour
	// orderLifetime is the time within which an order must be approved, and captured or authorized.
	orderLifetime                = 3 * time.Hour
	defaultAuthorizationLifetime = 29 * 24 * time.Hour
)

// GetKeyRetention returns the retention of the Orders API, which PayPal extends on request.
func (m *mock) GetKeyRetention() time.Duration {
	return cmp.Or(m.Spec.KeyRetention, defaultOrderKeyRetention)
}

// ExpireKeys keeps the keys of the Payments API until their own retention has passed.
func (m *mock) ExpireKeys() {
	now := m.Ledger.Now()
	maps.DeleteFunc(m.resultsByKey, func(_ scopedKey, result savedResult) bool { return !result.expiresAt.After(now) })
}

func (m *mock) ExpireObjects() {
	now := m.Ledger.Now()
	for id, o := range m.orders {
		if o != nil && o.status != orderCompleted && now.Sub(o.createdAt) >= orderLifetime {
			// The id stays known, so that a late payer finds a closed checkout.
			m.orders[id] = nil
			m.closeCheckout(o)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.payments)) {
		if p := m.payments[id]; p.entry != nil && m.Ledger.IsHoldExpired(p.entry, cmp.Or(m.Spec.HoldLifetime, defaultAuthorizationLifetime)) {
			p.isExpired = true
			m.recordVoid(p.order.describeCall(history.Void), p)
		}
	}
}
