# docs.adyen.com/development-resources/api-idempotency (unversioned): a used key returns the first response.
key: {header: Idempotency-Key}
contract:
  in-flight: {status: [409, 422], fields: {$.errorCode: 704}}
  compares-payloads: false
