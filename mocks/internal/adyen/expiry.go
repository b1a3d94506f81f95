package adyen

import (
	"cmp"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

const (
	// defaultKeyRetention is the shortest time for which Adyen keeps a key.
	defaultKeyRetention = 7 * 24 * time.Hour
	// defaultHoldLifetime is the time after which Adyen expires an uncaptured card payment.
	defaultHoldLifetime = 28 * 24 * time.Hour
)

func (m *mock) GetKeyRetention() time.Duration {
	return cmp.Or(m.Spec.KeyRetention, defaultKeyRetention)
}

func (m *mock) ExpireKeys() { clear(m.responsesByKey) }

func (m *mock) ExpireObjects() {
	for _, c := range slices.Clone(m.openCheckouts) {
		if !m.Ledger.Now().Before(c.expiresAt) {
			m.expireCheckout(c)
		}
	}
	for _, p := range m.payments {
		if p.entry != nil && m.Ledger.IsHoldExpired(p.entry, cmp.Or(m.Spec.HoldLifetime, defaultHoldLifetime)) {
			call := ledger.ParsedCall{Call: p.call}
			call.Kind, call.Key, call.Amount, p.hasExpired = history.Void, "", p.entry.Amount, true
			result := p.newNotification("EXPIRE", p.pspReference, p.getAmount())
			result.OriginalReference = ""
			m.reportResult(p, m.Ledger.AddEntry(m.Spec.Name, call, p.entry, ledger.Succeeded), result)
		}
	}
}
