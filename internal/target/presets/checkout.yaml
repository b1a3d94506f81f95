# checkout.com/docs/payments/manage-payments/retry-a-payment (13 November 2024): a used key returns the first response.
# Support article 24570669653010 replaces that page's 429 for a concurrent request with 409.
key: {header: Cko-Idempotency-Key}
contract:
  in-flight: {status: 409}
  errors-saved: false
  compares-payloads: false
