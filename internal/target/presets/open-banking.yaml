# Open Banking UK, Read/Write Data API Profile v3.1, Idempotency: a changed body must not modify the resource, and needs no error.
key: {header: x-idempotency-key}
contract:
  compares-payloads: false
