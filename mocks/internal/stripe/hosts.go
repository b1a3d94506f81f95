package stripe

// Hosts are the default hosts of Stripe's SDKs.
var Hosts = []string{"api.stripe.com", "connect.stripe.com", "files.stripe.com", "meter-events.stripe.com"}
