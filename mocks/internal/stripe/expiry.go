package stripe

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

const (
	// defaultKeyRetention is the age from which Stripe may remove a key.
	defaultKeyRetention = 24 * time.Hour
	// holdLifetime is the time after which Stripe cancels an uncaptured online card payment.
	holdLifetime = 7 * 24 * time.Hour
)

func (m *mock) GetKeyRetention() time.Duration {
	return cmp.Or(m.Spec.KeyRetention, defaultKeyRetention)
}

func (m *mock) ExpireKeys() { clear(m.responsesByKey) }

func (m *mock) ExpireObjects() {
	now := m.Ledger.Now().Unix()
	for _, id := range slices.Sorted(maps.Keys(m.objectsByID)) {
		switch object := m.objectsByID[id].(type) {
		case *session:
			if _, isOpen := m.openCheckouts[id]; isOpen && object.ExpiresAt <= now {
				m.markSessionExpired(object, nil)
			}
		case *intent:
			if object.Status == requiresCapture && m.Ledger.IsHoldExpired(object.attempt, cmp.Or(m.Spec.HoldLifetime, holdLifetime)) {
				// An intent that awaits its capture can always be canceled.
				_, _ = m.cancelIntent(m.newOwnCall(history.Void, url.Values{"payment_intent": {id}, "cancellation_reason": {"automatic"}}), object)
			}
		case *subscription:
			for apiErr := (*apiError)(nil); apiErr == nil && object.period.End <= now; {
				_, apiErr = m.renewSubscription(m.newOwnCall("", url.Values{"subscription": {id}}), object)
			}
		}
	}
}

// newOwnCall returns the call for an action that Stripe takes by itself.
func (m *mock) newOwnCall(kind history.EffectKind, params url.Values) *apiCall {
	call := newAPICall(&provider.Request{Request: &http.Request{Method: http.MethodPost, URL: &url.URL{RawQuery: params.Encode()}}}, "")
	m.resolveCall(call, newKindSetter(kind))
	return call
}
