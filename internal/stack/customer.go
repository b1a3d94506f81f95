package stack

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/mocks"
)

// The customer pays through a link of its own, so that a plan can pause a payment and force its outcome as for any provider call.

// CustomerPaymentName is the name of the message with which the customer pays a checkout.
const CustomerPaymentName = "pay the checkout"

func (s *Stack) startCustomerLink() error {
	address, err := s.serveHandler(http.HandlerFunc(s.Mocks.ServeCustomer), "0")
	if err != nil {
		return err
	}
	s.customerLink, err = s.openLink(faults.LinkDescriptor{
		Role: history.Customer, LinkName: string(history.Customer),
		ParseRequest: func(request *link.Request) (string, *history.Call) {
			checkouts := s.Mocks.ListOpenCheckouts()
			if i := slices.IndexFunc(checkouts, func(c mocks.Checkout) bool { return "/"+c.ID == request.HTTP.URL.Path }); i >= 0 {
				return CustomerPaymentName, &checkouts[i].Call
			}
			return CustomerPaymentName, &history.Call{Tokens: []string{request.HTTP.URL.Path[1:]}}
		},
		GetEffectID:  func(response *link.Response) string { return response.Header.Get(mocks.EffectHeader) },
		ForceOutcome: func(exchange link.Exchange, outcome string) { exchange.SetHeader(mocks.OutcomeHeader, outcome) },
	}, link.HTTP, "", func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) })
	return err
}

// PayCheckout lets the customer act on a checkout, as the faults of its plan specify.
func (s *Stack) PayCheckout(ctx context.Context, checkoutID string) (visit mocks.CustomerVisit, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.customerLink.Addr().String()+"/"+checkoutID, nil)
	if err != nil {
		return visit, err
	}
	response, err := s.webhookClient.Do(request)
	if err != nil {
		return visit, err
	}
	defer response.Body.Close()
	return visit, json.NewDecoder(response.Body).Decode(&visit)
}
