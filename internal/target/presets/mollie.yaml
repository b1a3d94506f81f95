# docs.mollie.com/reference/api-idempotency (API v2).
key: {header: Idempotency-Key}
contract:
  in-flight: {status: 409}
  mismatch: {status: 400}
  replayed: {headers: {Idempotent-Replayed: "true"}}
