# FLAW=check-then-insert or FLAW=unknown-commit selects a mistake from flaws.js.
service:
  run: node server.js
  settle: 2s
  env: {PORT: "${port}", MONGODB_URL: "${mongodb.url}"}
order:
  - {request: POST /accounts, json: {name: "${ref}", balance: 500000}}
operations:
  pay: {request: POST /payments, json: {payer: "${ref}", amount: "${amount}"}}
balance: {request: "GET /accounts/${ref}", amount: $.balance, min: 0}
