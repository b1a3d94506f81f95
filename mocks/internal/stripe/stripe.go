// Package stripe implements the mock of Stripe's API.
package stripe

import (
	"time"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
	"github.com/paytwice/paytwice/mocks/internal/webhook"
)

// pendingDuration is the duration of a 3-D Secure challenge, a delayed payment, a pending refund and a payout.
const pendingDuration = 100 * time.Millisecond

// mock holds Stripe's objects. The ledger's lock guards it.
type mock struct {
	provider.Env
	balanceTransactions collection[*balanceTransaction]
	charges             collection[*charge]
	customers           collection[*customer]
	disputes            collection[*dispute]
	events              collection[*event]
	intents             collection[*intent]
	invoices            collection[*invoice]
	paymentMethods      collection[*paymentMethod]
	payouts             collection[*payout]
	prices              collection[*price]
	products            collection[*product]
	refunds             collection[*refund]
	reversals           collection[*reversal]
	sessions            collection[*session]
	setupIntents        collection[*setupIntent]
	subscriptions       collection[*subscription]
	transfers           collection[*transfer]

	// objectsByID holds the items of all collections.
	objectsByID map[string]resource
	// foreignObjects holds, by id, foreign events and their objects. They can only be retrieved.
	foreignObjects map[string]resource
	// objectsByEntry holds the object whose state each ledger entry determines.
	objectsByEntry map[*ledger.Entry]ledgerResource
	openCheckouts  map[string]openCheckout
	responsesByKey map[scopedKey]savedResponse
	// accountIndexes numbers the results of getAccountName in order of first use.
	accountIndexes map[string]int
	// intentsByMetadata lists the intents whose metadata has ever contained a name and value.
	intentsByMetadata map[[2]string][]*intent
}

// New returns a Stripe mock with no objects.
func New(env provider.Env) provider.Provider {
	return &mock{
		Env:               env,
		objectsByID:       map[string]resource{},
		foreignObjects:    map[string]resource{},
		objectsByEntry:    map[*ledger.Entry]ledgerResource{},
		openCheckouts:     map[string]openCheckout{},
		responsesByKey:    map[scopedKey]savedResponse{},
		accountIndexes:    map[string]int{},
		intentsByMetadata: map[[2]string][]*intent{},
	}
}

func (m *mock) NewSigner(secret string) (webhook.Signer, error) {
	return webhook.NewStripeSigner(m.Spec.Webhook.Header, secret), nil
}
