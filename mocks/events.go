package mocks

import (
	"time"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// Delivery is a webhook request that the caller sends, at a time and to an instance of its choice.
type Delivery = webhook.Delivery

// WithholdWebhooks starts no delivery until release is called. Until then no effect has a PendingWebhookCount.
func (s *Set) WithholdWebhooks() (release func()) {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	return s.webhooks.WithholdEvents()
}

// IsWithholdingWebhooks reports whether a call of WithholdWebhooks hasn't been released.
func (s *Set) IsWithholdingWebhooks() bool {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	return s.webhooks.IsWithholdingEvents()
}

// ListDeliveries returns a delivery of each event of an effect, oldest first.
func (s *Set) ListDeliveries(effectID string) []Delivery {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	return s.webhooks.ListDeliveries(s.ledger.FindEntry(effectID))
}

// BuildExtraDeliveries returns new events that report the opposite of an effect's final outcome, so a service that
// applies one to its payment contradicts the ledger. It returns none if the effect's provider has no webhook.
func (s *Set) BuildExtraDeliveries(effectID string, origin history.EventOrigin) (deliveries []Delivery) {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	entry := s.ledger.FindEntry(effectID)
	if entry == nil {
		return nil
	}
	server := s.servers[entry.Provider.Value()]
	origins := []history.EventOrigin{origin}
	if origin == history.ForgedEvent {
		// A service may verify a signature only if there is one.
		origins = append(origins, history.UnsignedEvent)
	}
	for _, origin := range origins {
		sign := server.signerByOrigin[origin]
		if sign == nil {
			return nil
		}
		for _, event := range server.provider.BuildOppositeEvents(entry, origin == history.ForeignEvent) {
			deliveries = append(deliveries, Delivery{Effect: s.webhooks.BuildEffect(entry), Request: event.SignRequest(sign, s.ledger.Now()), Origin: origin})
		}
	}
	return deliveries
}

// configureExtraEvents sets the signer of each origin.
func (s *server) configureExtraEvents(validSigner webhook.Signer) error {
	invalidSigner, err := s.provider.NewSigner(s.generateSecret())
	s.signerByOrigin = map[history.EventOrigin]webhook.Signer{
		history.ForgedEvent: invalidSigner, history.UnsignedEvent: func(*template.RenderedRequest, string, time.Time) {}, history.ForeignEvent: validSigner,
	}
	return err
}
