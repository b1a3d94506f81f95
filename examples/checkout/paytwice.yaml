service:
  run: node server.js
  settle: 3s
  env:
    PORT: ${port}
    DATABASE_URL: ${postgres.url}
    MAILER_URL: ${side-effects.url}
    STRIPE_KEY: sk_test_shop
    STRIPE_WEBHOOK_SECRET: ${provider.secret}
key: none
order:
  - {request: POST /orders, json: {amount: "${amount}"}, save: {ref: $.id}}
operations:
  pay:
    request: POST /orders/${ref}/checkout
    return-request: GET /success?session_id=${checkout}
lookup:
  sql: SELECT id, status, amount FROM orders WHERE id = ${ref}
  status: {done: paid}
side-effects:
  shipment: {sql: "SELECT id FROM shipments WHERE order_id = ${ref}"}
  receipt: {mock-request: POST /messages, deduplicates: Idempotency-Key}
provider: {preset: stripe, intercept: true, webhook: POST /webhook}
