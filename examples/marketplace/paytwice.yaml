service:
  run: node server.js
  settle: 3s
  env:
    PORT: ${port}
    DATABASE_URL: ${postgres.url}
    STRIPE_KEY: sk_test_market
    STRIPE_WEBHOOK_SECRET: ${provider.secret}
operations:
  pay:
    request: POST /orders
    json: {amount: "${amount}", reference: "${ref}"}
  payout:
    request: POST /payouts
    json: {amount: "${amount}", reference: "${ref}"}
lookup:
  sql: SELECT id, status, amount FROM movements WHERE reference = ${ref}
  status: {done: paid, failed: failed}
provider: {preset: stripe, intercept: true, webhook: POST /webhook}
