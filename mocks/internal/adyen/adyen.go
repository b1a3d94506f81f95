// Package adyen implements the mock of Adyen's Checkout API v72 and its standard webhooks.
package adyen

import (
	"crypto/rand"
	"time"

	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// Hosts are the names of the Checkout API in the test and live environments.
var Hosts = []string{"checkout-test.adyen.com", "*-checkout-live.adyenpayments.com"}

// The values of a target file's `capture` key, which are settings of a merchant account.
const (
	automaticCapture = "automatic"
	manualCapture    = "manual"
	multipleCaptures = "multiple"
)

// CaptureModes lists the values of mockspec.Provider.CaptureMode.
var CaptureModes = []string{automaticCapture, manualCapture, multipleCaptures}

// pendingDuration is the time in which Adyen processes a modification or a pending payment.
const pendingDuration = 100 * time.Millisecond

// mock holds the objects of one company account. The ledger's lock guards it.
type mock struct {
	provider.Env
	// payments is ordered oldest first.
	payments               []*payment
	paymentsByPSPReference map[string]*payment
	paymentsByReference    map[merchantReference][]*payment
	checkoutsByID          map[string]*checkout
	checkoutsByResultToken map[string]*checkout
	// openCheckouts is ordered oldest first.
	openCheckouts []*checkout
	// resultsByEntry holds the notification that reports the outcome of each ledger entry.
	resultsByEntry map[*ledger.Entry]notification
	responsesByKey map[string]savedResponse
}

// merchantReference is a payment's reference, scoped by its merchant account.
type merchantReference struct{ merchantAccount, reference string }

// New returns an Adyen mock with no payments.
func New(env provider.Env) provider.Provider {
	return &mock{
		Env:                    env,
		paymentsByPSPReference: map[string]*payment{},
		paymentsByReference:    map[merchantReference][]*payment{},
		checkoutsByID:          map[string]*checkout{},
		checkoutsByResultToken: map[string]*checkout{},
		resultsByEntry:         map[*ledger.Entry]notification{},
		responsesByKey:         map[string]savedResponse{},
	}
}

// generatePSPReference returns 16 random letters and digits.
func generatePSPReference() string { return rand.Text()[:16] }
