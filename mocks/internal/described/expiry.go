package described

import (
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
)

func (m *mock) GetKeyRetention() time.Duration { return m.Spec.KeyRetention }

func (m *mock) ExpireKeys() {
	clear(m.account.entriesByKey)
	clear(m.account.rejectionsByKey)
}

// ExpireObjects voids each open hold that is older than the provider's `hold-lifetime`. It sends no event.
func (m *mock) ExpireObjects() {
	for _, entry := range m.account.entries {
		if m.Spec.HoldLifetime > 0 && m.account.getOwner(entry) == m && m.Ledger.IsHoldExpired(entry, m.Spec.HoldLifetime) {
			call := ledger.ParsedCall{Call: history.Call{Kind: history.Void}}
			applyParentDefaults(&call, entry)
			m.recordCall(call, entry, ledger.Succeeded)
		}
	}
}
