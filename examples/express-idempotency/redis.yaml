# Only the keys are in Redis. The records stay in each process, so there is no lookup.
service:
  run: node server.js
  ready: GET /healthz
  instances: 2
  settle: 2s
  max-timeout: 1s # the Redis client has no command timeout
  env:
    PORT: ${port}
    PROVIDER_URL: ${provider.url}
    REDIS_URL: ${redis.url}
contract:
  in-flight: {status: 409}
  mismatch: {status: 417}
operations:
  pay:
    request: POST /payments
    json: {amount: "${amount}", currency: EUR, reference: "${ref}"}
provider:
  effects:
    charge:
      request: POST /charges
      amount: $.amount
      reference: $.reference
      reply: {status: 201, json: {id: "${id}", status: succeeded}}
