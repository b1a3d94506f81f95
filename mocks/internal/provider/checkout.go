package provider

import (
	"errors"

	"github.com/paytwice/paytwice/history"
)

// CheckoutPath, followed by a checkout's id, is the path of its page on the standalone server.
const CheckoutPath = "/paytwice/checkouts/"

// CheckoutProvider is a Provider at which a customer can pay. Its methods are called with the ledger's lock.
type CheckoutProvider interface {
	// ListOpenCheckouts returns the open checkouts, oldest first.
	ListOpenCheckouts() []Checkout
	// ActAsCustomer performs a valid action. It returns ErrUnknownCheckout if checkoutID isn't the provider's.
	ActAsCustomer(checkoutID string, action CustomerAction) (CustomerResult, error)
}

// The errors of ActAsCustomer.
var (
	ErrCheckoutClosed  = errors.New("the checkout is no longer open")
	ErrUnknownCheckout = errors.New("no provider has this checkout")
)

// Checkout is an object at a provider that waits for the customer.
type Checkout struct {
	ID, Provider string
	// Call describes the payment, with the checkout's id and the tokens of the call that created it.
	// Its Kind is empty if no money is due, as when the customer only saves a card.
	Call      history.Call
	CreatedAt history.Time
	// AllowsDelayedPayment is false if the checkout offers no payment method whose result comes later.
	AllowsDelayedPayment bool
}

// CustomerAction is what the customer does at a checkout.
type CustomerAction string

// The actions. Package mocks documents them.
const (
	CustomerPays                 CustomerAction = "pay"
	CustomerIsDeclined           CustomerAction = "decline"
	CustomerStartsAuthentication CustomerAction = "authenticate"
	CustomerPaysLater            CustomerAction = "pay-later"
	CustomerPaysLaterAndFails    CustomerAction = "pay-later-fail"
	CheckoutExpires              CustomerAction = "expire"
)

// CustomerResult is the result of a CustomerAction.
type CustomerResult struct {
	// EffectID is the ledger entry that the action created or settled, if any.
	EffectID string
	// ReturnURL is the browser's next address, and is empty if the customer stays at the checkout or abandons it.
	// It is only a query, starting with "?", if the address is set in the browser and the provider can't know it.
	ReturnURL           string
	SessionID, IntentID string
	// ResultToken is the opaque value that the browser passes to the service, which exchanges it for the result. It may be empty.
	ResultToken string
}
