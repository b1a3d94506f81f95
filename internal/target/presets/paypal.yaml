# developer.paypal.com/api/rest/reference/idempotency (16 February 2022): a used key returns the first request's latest status.
key: {header: PayPal-Request-Id}
contract:
  compares-payloads: false
