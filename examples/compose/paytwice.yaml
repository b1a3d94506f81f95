# A service that Docker Compose starts. docs/stacks/compose.md explains each line.
service:
  migrate: docker compose run --build --rm --no-deps -T app node migrate.js
  start: docker compose up --detach --no-deps app
  kill: docker compose kill app
  stop: docker compose down --timeout 0
  url: http://127.0.0.1:${port}
  ready: GET /healthz
  settle: 2s
  env:
    COMPOSE_FILE: compose.yml:compose.paytwice.yml
    COMPOSE_PROJECT_NAME: paytwice-example
    APP_PORT: ${port}
    DATABASE_URL: ${postgres.url}
    PROVIDER_URL: ${provider.url}
mocks: {bind: 0.0.0.0, advertise: host.docker.internal}
operations:
  pay: {request: POST /payments, json: {amount: "${amount}", reference: "${ref}"}}
lookup:
  sql: SELECT id, status, amount FROM payments WHERE reference = ${ref}
  amount: $.amount
  status: {done: paid}
provider:
  deduplicates: Idempotency-Key
  effects: {charge: POST /charges}
