service:
  run: node server.js
  settle: 1s
  env: {PORT: "${port}", DATABASE_URL: "${postgres.url}"}
order:
  - {request: "POST /accounts/${ref}/deposits", json: {amount: 500000}}
operations:
  pay:
    request: POST /purchases
    json: {payer: "${ref}", amount: "${amount}"}
balance:
  - {request: "GET /accounts/${ref}", amount: $.balance, min: 0}
  - {request: GET /accounts/shop, amount: $.balance}
  - {request: GET /accounts/courier, amount: $.balance}
