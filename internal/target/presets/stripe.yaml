# docs.stripe.com/api/idempotent_requests and docs.stripe.com/error-low-level (API v1).
key: {header: Idempotency-Key}
contract:
  in-flight: {status: 409, fields: {$.error.code: idempotency_key_in_use}}
  mismatch: {status: 400, fields: {$.error.type: idempotency_error}}
  errors-saved: true
