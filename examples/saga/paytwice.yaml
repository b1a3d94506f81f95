# An order service that pays each order by a debit at a ledger service.
service:
  run: {orders: node orders.js, ledger: node ledger.js}
  settle: 2s
  env:
    PORT: ${port}
    LEDGER_PORT: ${port.ledger}
    LEDGER_URL: ${link.ledger.url}
    DATABASE_URL: ${postgres.url}
links:
  ledger: {http: "127.0.0.1:${port.ledger}"}
order:
  - {request: "PUT ${link.ledger.url}/accounts/${ref}", json: {balance: 500000}}
operations:
  pay: {request: POST /orders, json: {customer: "${ref}", amount: "${amount}"}}
lookup:
  request: GET /orders?customer=${ref}
  amount: $.amount
  status: {done: paid, failed: failed}
balance: {request: "GET ${link.ledger.url}/accounts/${ref}", amount: $.balance, min: 0}
plans: 20
