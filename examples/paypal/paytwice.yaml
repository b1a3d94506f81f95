service:
  run: node server.js
  settle: 3s
  env:
    PORT: ${port}
    DATABASE_URL: ${postgres.url}
    PAYPAL_CLIENT_ID: shop
    PAYPAL_CLIENT_SECRET: any-secret
    PAYPAL_WEBHOOK_ID: ${provider.secret}
key: none
contract: {once-per: order}
order:
  - {request: POST /orders, json: {amount: "${amount}"}, save: {ref: $.id}}
operations:
  pay:
    request: POST /orders/${ref}/paypal
    return-request: POST /paypal/${checkout}/capture
lookup:
  sql: SELECT id, status, amount FROM orders WHERE id = ${ref}
  status: {done: paid}
side-effects:
  shipment: {sql: "SELECT id FROM shipments WHERE order_id = ${ref}"}
provider: {preset: paypal, intercept: true, webhook: POST /webhook}
