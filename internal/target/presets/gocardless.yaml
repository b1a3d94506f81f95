# gocardless.com/blog/idempotency-keys (June 2024): a key that has created a resource returns 409 with its id.
key: {header: Idempotency-Key}
contract:
  replayed: {status: 409, fields: {$..conflicting_resource_id: ""}}
  errors-saved: false
