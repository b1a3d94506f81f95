package paypal

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/mocks/internal/ledger"
	"github.com/paytwice/paytwice/mocks/internal/provider"
)

// approvalState is the payer's part of an order. An approval moves no money: the service's capture does.
type approvalState struct {
	openedAt history.Time
	// fundingOutcome is the outcome of a payment with the funding source that the payer has selected.
	fundingOutcome ledger.Outcome
	// declinedKeys replay INSTRUMENT_DECLINED until the payer selects another funding source.
	declinedKeys []scopedKey
}

// fundingOutcomes holds the actions that select a funding source which doesn't pay at once.
var fundingOutcomes = map[provider.CustomerAction]ledger.Outcome{
	provider.CustomerIsDeclined: ledger.Declined, provider.CustomerPaysLater: ledger.PendingThenSucceeded, provider.CustomerPaysLaterAndFails: ledger.PendingThenFailed,
}

func (m *mock) openCheckout(o *order) {
	o.openedAt, m.openCheckouts[o.id] = history.Now(), o
	m.Ledger.NotifyWatchers()
}

func (m *mock) closeCheckout(o *order) {
	delete(m.openCheckouts, o.id)
	m.Ledger.NotifyWatchers()
}

// requireNewApproval declines each payment of the order until the payer has approved it again.
func (m *mock) requireNewApproval(o *order, declinedKey scopedKey) {
	o.fundingOutcome, o.declinedKeys = ledger.Declined, append(o.declinedKeys, declinedKey)
	m.openCheckout(o)
}

// describeCall returns a call of the specified kind for the order's whole amount, which no request has made.
func (o *order) describeCall(kind history.EffectKind) ledger.ParsedCall {
	call := ledger.ParsedCall{Call: history.Call{Kind: kind, Amount: o.total, Currency: o.getCurrency()}}
	o.copyIdentifiers(&call)
	return call
}

func (m *mock) ListOpenCheckouts() (checkouts []provider.Checkout) {
	for _, o := range m.openCheckouts {
		checkouts = append(checkouts, provider.Checkout{ID: o.id, Provider: m.Spec.Name, Call: o.describeCall("").Call, CreatedAt: o.openedAt, AllowsDelayedPayment: true})
	}
	slices.SortFunc(checkouts, func(a, b provider.Checkout) int {
		return cmp.Or(cmp.Compare(a.CreatedAt, b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return checkouts
}

func (m *mock) ActAsCustomer(checkoutID string, action provider.CustomerAction) (provider.CustomerResult, error) {
	o, result := m.openCheckouts[checkoutID], provider.CustomerResult{SessionID: checkoutID}
	if _, isKnown := m.orders[checkoutID]; !isKnown {
		return result, provider.ErrUnknownCheckout
	}
	if o == nil {
		return result, provider.ErrCheckoutClosed
	}
	if action == provider.CustomerStartsAuthentication {
		return result, nil
	}
	// An abandoned order keeps its status until it expires.
	if m.closeCheckout(o); action == provider.CheckoutExpires {
		return result, nil
	}
	for _, key := range o.declinedKeys {
		delete(m.resultsByKey, key)
	}
	o.status, o.updatedAt, o.fundingOutcome, o.declinedKeys = orderApproved, m.Ledger.Now(), fundingOutcomes[action], nil
	entry := m.Ledger.AddEntry(m.Spec.Name, o.describeCall(history.Approval), nil, ledger.Succeeded)
	m.paymentsByEntry[entry] = m.newOrderPayment(o)
	m.emitEvent(entry, m.newEvent("CHECKOUT.ORDER.APPROVED", "checkout-order", o, o))
	result.EffectID, result.ReturnURL = m.Ledger.FormatID(entry), o.buildReturnURL()
	return result, nil
}

func (o *order) buildReturnURL() string {
	returnURL, err := url.Parse(o.source.context.ReturnURL)
	if err != nil {
		returnURL = new(url.URL)
	}
	if returnURL.RawQuery != "" {
		returnURL.RawQuery += "&"
	}
	returnURL.RawQuery += "token=" + o.id + "&PayerID=" + payerID
	return returnURL.String()
}
