# draft-ietf-httpapi-idempotency-key-header-09, from the working group's repository.
# The key is a Structured Field string, so it is quoted. Section 2.6 doesn't require that an error is replayed.
key: {header: Idempotency-Key, format: '"${uuid}"'}
contract:
  in-flight: {status: 409}
  mismatch: {status: 422}
