package mocks

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/mocks/internal/provider"
)

type (
	// Checkout is an object at a provider that waits for the customer, such as a Checkout Session or an unconfirmed intent.
	Checkout = provider.Checkout
	// CustomerAction is what the customer does at a Checkout.
	CustomerAction = provider.CustomerAction
	// CustomerResult is the result of a CustomerAction.
	CustomerResult = provider.CustomerResult
)

// At a provider where the customer only approves, each action that pays or is declined adds an entry of kind history.Approval,
// and determines the outcome of the service's next request for the payment.
const (
	// CustomerPays pays by card, or completes an authentication that has started.
	CustomerPays = provider.CustomerPays
	// CustomerIsDeclined adds a failed entry. The checkout stays open, unless the service confirmed the payment itself.
	CustomerIsDeclined = provider.CustomerIsDeclined
	// CustomerStartsAuthentication starts 3-D Secure. It adds no entry, and the checkout stays open.
	CustomerStartsAuthentication = provider.CustomerStartsAuthentication
	// CustomerPaysLater adds a pending entry that then succeeds. Without Checkout.AllowsDelayedPayment it equals CustomerPays.
	CustomerPaysLater = provider.CustomerPaysLater
	// CustomerPaysLaterAndFails adds a pending entry that then fails. Without Checkout.AllowsDelayedPayment it equals CustomerIsDeclined.
	CustomerPaysLaterAndFails = provider.CustomerPaysLaterAndFails
	// CheckoutExpires closes the checkout with no payment.
	CheckoutExpires = provider.CheckoutExpires
)

var customerActions = []CustomerAction{
	CustomerPays, CustomerIsDeclined, CustomerStartsAuthentication, CustomerPaysLater, CustomerPaysLaterAndFails, CheckoutExpires,
}

// ErrCheckoutClosed is wrapped by the error of an action on a checkout that is no longer open.
var ErrCheckoutClosed = provider.ErrCheckoutClosed

// ListOpenCheckouts returns the open checkouts of all providers, oldest first.
func (s *Set) ListOpenCheckouts() (checkouts []Checkout) {
	s.ledger.Lock()
	defer s.ledger.Unlock()
	for _, checkoutProvider := range s.checkoutProviders {
		checkouts = append(checkouts, checkoutProvider.ListOpenCheckouts()...)
	}
	slices.SortStableFunc(checkouts, func(a, b Checkout) int { return cmp.Compare(a.CreatedAt, b.CreatedAt) })
	return checkouts
}

// ActAsCustomer performs action at the checkout with checkoutID. If it returns an error, it has changed nothing.
func (s *Set) ActAsCustomer(checkoutID string, action CustomerAction) (CustomerResult, error) {
	if !slices.Contains(customerActions, action) {
		return CustomerResult{}, fmt.Errorf("action: expected one of %v, got %q", customerActions, action)
	}
	s.ledger.Lock()
	defer s.ledger.Unlock()
	result, err := CustomerResult{}, provider.ErrUnknownCheckout
	for _, checkoutProvider := range s.checkoutProviders {
		if result, err = checkoutProvider.ActAsCustomer(checkoutID, action); !errors.Is(err, provider.ErrUnknownCheckout) {
			break
		}
	}
	if err != nil {
		return CustomerResult{}, fmt.Errorf("checkout %q: %w", checkoutID, err)
	}
	return result, nil
}
