service:
  run: node server.js
  fake-clock: true
  settle: 40m
  env: {PORT: "${port}", DATABASE_URL: "${postgres.url}", PROVIDER_URL: "${provider.url}"}
contract: {key-retention: 720h}
operations:
  pay:
    request: POST /payments
    json: {amount: "${amount}", reference: "${ref}"}
lookup:
  sql: SELECT id, status, amount FROM payments WHERE reference = ${ref}
  status: {done: paid, failed: [failed, expired], parked: review}
provider:
  deduplicates: Idempotency-Key
  key-retention: 24h
  effects:
    charge: {request: POST /charges, decline: {}, pending: {}}
  webhook: POST /webhook
plans: 20
