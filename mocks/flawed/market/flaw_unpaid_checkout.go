package market

// unpaidCheckout takes a completed session for a paid one.
type unpaidCheckout struct{ *service }

// isPaid reports whether the customer has completed the checkout.
func (s unpaidCheckout) isPaid(session stripeObject) bool { return session.Status == "complete" }
