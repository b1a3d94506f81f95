package market

import "context"

// Variant is the marketplace with some of its methods overridden.
type Variant struct {
	Name string
	// Properties are the properties that this flaw may violate. The correct variant has none.
	Properties []string
	wrap       func(*service) overridable
}

// Run runs the command "migrate" or "serve", with settings from getenv.
func (v Variant) Run(ctx context.Context, command string, getenv func(string) string) error {
	s, err := newService(ctx, getenv)
	if err != nil {
		return err
	}
	s.variant = v.wrap(s)
	return s.runCommand(ctx, command)
}

// Variants lists the flaws, then the correct marketplace.
var Variants = []Variant{
	{"second-checkout", []string{"no-double-capture"}, func(s *service) overridable { return secondCheckout{s} }},
	{"unpaid-checkout", []string{"books-agree"}, func(s *service) overridable { return unpaidCheckout{s} }},
	{"fulfilment-race", []string{"no-double-effect", "no-double-capture"}, func(s *service) overridable { return fulfilmentRace{s} }},
	{"receipt-per-event", []string{"no-double-effect"}, func(s *service) overridable { return receiptPerEvent{s} }},
	{"split-half-paid", []string{"books-agree"}, func(s *service) overridable { return splitHalfPaid{s} }},
	{"overdraft-race", []string{"within-limits"}, func(s *service) overridable { return overdraftRace{s} }},
	{"payout-returned-twice", []string{"books-agree"}, func(s *service) overridable { return payoutReturnedTwice{s} }},

	{"market", nil, func(s *service) overridable { return s }},
}
