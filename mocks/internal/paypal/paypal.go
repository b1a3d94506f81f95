// Package paypal implements the mock of PayPal's Orders v2 and Payments v2 APIs, for one merchant account.
package paypal

import (
	"crypto/rand"
	"sync/atomic"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// Hosts are the hosts of PayPal's REST API. Those without "-m" also serve the webhook certificate.
var Hosts = []string{"api-m.paypal.com", "api-m.sandbox.paypal.com", "api.paypal.com", "api.sandbox.paypal.com"}

// idLength is the length of the id of an order, an authorization, a capture or a refund.
const idLength = 17

// mock holds PayPal's objects. The ledger's lock guards it.
type mock struct {
	provider.Env
	// orders holds nil for an order that has expired.
	orders   map[string]*order
	payments map[string]*payment
	disputes map[string]*dispute
	events   map[string]*event
	// paymentsByEntry holds the payment that each ledger entry has created or, if it created none, would have led to.
	paymentsByEntry   map[*ledger.Entry]*payment
	paymentsByInvoice map[scopedInvoiceID]*payment
	resultsByKey      map[scopedKey]savedResult
	// openCheckouts holds the orders that wait for the payer's approval.
	openCheckouts map[string]*order
	// tokenPrefix starts each access token that this mock has issued.
	tokenPrefix string
	// latestOrigin is the origin of the latest call. It is read without the ledger's lock.
	latestOrigin atomic.Pointer[origin]
}

// New returns a PayPal mock with no objects.
func New(env provider.Env) provider.Provider {
	m := &mock{
		Env:               env,
		orders:            map[string]*order{},
		payments:          map[string]*payment{},
		disputes:          map[string]*dispute{},
		events:            map[string]*event{},
		paymentsByEntry:   map[*ledger.Entry]*payment{},
		paymentsByInvoice: map[scopedInvoiceID]*payment{},
		resultsByKey:      map[scopedKey]savedResult{},
		openCheckouts:     map[string]*order{},
		tokenPrefix:       "A21AA" + rand.Text(),
	}
	m.latestOrigin.Store(new(origin))
	return m
}

func generateID() string { return rand.Text()[:idLength] }
