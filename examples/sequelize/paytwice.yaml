# RELEASE=1, 2 or 3 in the environment selects the service's release. The baseline and the plan were saved on release 1.
service:
  run: node server.js
  migrate: node migrate.js
  settle: 1s
  env: {PORT: "${port}", DATABASE_URL: "${postgres.url}"}
operations:
  pay: {request: POST /payments, json: {amount: "${amount}", reference: "${ref}"}}
lookup: {request: "GET /payments?reference=${ref}", amount: $.amount}
