package mocks

import (
	"time"

	"github.com/paytwice/paytwice/history"
)

// maxRealKeyRetention is the longest key retention that a plan waits for without a fake clock.
const maxRealKeyRetention = 10 * time.Second

// AdvanceClock advances the time in the providers' objects and signatures.
func (s *Set) AdvanceClock(duration time.Duration) { s.ledger.AdvanceClock(duration) }

// ExpireObjects expires the checkouts and holds that are too old, and renews the subscriptions that are due. A provider also expires all
// its keys if idleDuration, the time for which it has had no call, reaches its retention.
func (s *Set) ExpireObjects(idleDuration time.Duration) {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	for name, providerServer := range s.servers {
		if keyRetention := s.GetKeyRetention(name); keyRetention > 0 && idleDuration >= keyRetention {
			providerServer.provider.ExpireKeys()
		}
		providerServer.provider.ExpireObjects()
	}
}

// GetKeyRetention returns the time for which the provider keeps a key, or 0 if that is unlimited.
func (s *Set) GetKeyRetention(providerName string) time.Duration {
	return s.servers[providerName].provider.GetKeyRetention()
}

// getExpiryFeature returns ExpiresKey if a plan can outlast the key of call.
func (s *Set) getExpiryFeature(providerName string, call history.Call) history.CallFeature {
	if keyRetention := s.GetKeyRetention(providerName); call.Key != "" && call.Kind != "" && keyRetention > 0 && (s.hasFakeClock || keyRetention <= maxRealKeyRetention) {
		return history.ExpiresKey
	}
	return 0
}
