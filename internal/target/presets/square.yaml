# developer.squareup.com/docs/build-basics/common-api-patterns/idempotency (unversioned).
key: {field: $.idempotency_key}
contract:
  mismatch: {fields: {"$.errors[*].code": IDEMPOTENCY_KEY_REUSED}}
