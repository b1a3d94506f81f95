# Written from a browser's recording. Review each guess, and run `paytwice validate`.
service:
  # Guess: the service is still running here. To test crashes too, replace `url` with the `run` command that starts it on ${port}.
  url: http://localhost:3000
key: {field: $.variables.idempotencyKey}
headers:
  Authorization: Bearer ${token}
setup:
  # Guess: later requests send this token in an Authorization header, which the recording lacks.
  # Guess: this is the login. Its account must exist in the database of the check.
  - request: POST /graphql
    headers: {Content-Type: application/json}
    body: '{"query":"mutation { login(user: $u) { token } }","variables":{"password":"${env.PAYTWICE_PASSWORD}"}}'
    save: {token: $.data.login.token}
order:
  # Guess: $.data.createOrder.total is the amount, in minor units: 2000 is 20.00.
  # Guess: `ref` identifies the order.
  - request: POST /graphql
    headers: {Content-Type: application/json}
    body: '{"query":"mutation Add { createOrder { id total } }"}'
    save: {ref: $.data.createOrder.id, amount: $.data.createOrder.total}
operations:
  # Guess: this is the payment, because it is the last request with such a name.
  pay:
    request: POST /graphql
    headers: {Content-Type: application/json}
    body: '{"query":"mutation Pay($o: ID!) { payOrder(id: $o) { id } }","variables":{"o":"${ref}","idempotencyKey":"${key}"}}'
# Guess: this request returns the order's payments. `failed` lists the usual values; `paytwice validate` shows the real ones.
lookup:
  request: POST /graphql
  headers: {Content-Type: application/json}
  body: '{"query":"query Order($o: ID!) { order(id: $o) { payments { id state } } }","variables":{"o":"${ref}"}}'
  items: $.data.order.payments[*]
  status: {path: $.state, done: [Settled], failed: [failed, declined]}
---
# The recording has no cookie and no Authorization header. If the service needs one from before the recording, add it to `headers`, or export the HAR with sensitive data.
# No payment provider was found, so no ledger counts the charges. Add `provider:`, and pass ${provider.url} to the service.
# PAYTWICE_PASSWORD (password)
