package faults

// CustomerBehavior selects how the customer deals with a checkout. By default the customer pays at once, and the browser returns after the payment's events.
const CustomerBehavior Kind = "customer"

// The variants of CustomerBehavior.
const (
	AfterDecline        = "after-decline"
	AfterAuthentication = "authentication"
	PaysLate            = "late"
	NeverPays           = "never"
	NeverReturns        = "no-return"
	ReturnsEarly        = "early-return"
	// TwoTabs sends the operation twice, and then pays each checkout that is still open.
	TwoTabs = "two-tabs"
)

func describeCustomer(text string) Description { return Description{Position: AtResponse, Text: text} }

var customerBehaviorKind = FaultKind{
	name:   CustomerBehavior,
	roles:  customerRole,
	traits: ForcesOutcome,
	variants: []variant{
		{name: AfterDecline, description: describeCustomer("pays after a decline")},
		{name: AfterAuthentication, description: describeCustomer("pays after 3-D Secure")},
		{name: PaysLate, description: describeCustomer("pays later")},
		{name: NeverPays, traits: FailsEffect, description: describeCustomer("never pays")},
		{name: NeverReturns, description: describeCustomer("closes the browser")},
		{name: ReturnsEarly, traits: WithholdsEvents, description: describeCustomer("returns before the events")},
		{name: TwoTabs, traits: PaysOrderTwice, description: describeCustomer("opens a second tab")},
	},
	cases: []Case{
		{usage: InSweepOnly, roles: customerRole, Variant: NeverPays, IsQuick: true},
		{usage: InSweepOnly, roles: customerRole, Variant: NeverReturns, IsQuick: true},
		{usage: InSweepOnly, roles: customerRole, Variant: AfterDecline, IsQuick: true},
		{usage: InSweepOnly, roles: customerRole, Variant: TwoTabs, IsQuick: true},
		{usage: InSweepOnly, roles: customerRole, Variant: AfterAuthentication, Rank: 2, IsQuick: true},
		{usage: InSweepOnly, roles: customerRole, Variant: PaysLate, Rank: 2, IsQuick: true},
	},
}
