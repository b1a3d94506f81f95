# The same ledger, with the fee posted after the commit. Its responses and records stay correct.
service:
  run: node server.js
  migrate: node migrate.js
  settle: 1s
  env: {PORT: "${port}", DATABASE_URL: "${postgres.url}", FEE: after-commit}
headers: {X-Merchant: first}
callers: [{headers: {X-Merchant: second}}]
operations:
  pay: {request: POST /payments, json: {amount: "${amount}", reference: "${ref}"}}
lookup: {request: "GET /payments?reference=${ref}", amount: $.amount}
invariants:
  balanced-journal:
    sql: SELECT entry_id, sum(amount) FROM journal_lines GROUP BY 1 HAVING sum(amount) <> 0
