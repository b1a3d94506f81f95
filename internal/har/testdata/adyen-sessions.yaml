# Written from a browser's recording. Review each guess, and run `paytwice validate`.
service:
  # Guess: replace this with the command that starts the service on ${port}.
  run: ./start-the-service
  # Guess: the service reads these variables.
  env:
    PORT: ${port}
# Guess: the payment has no idempotency key, so a retry is the same request again.
key: none
operations:
  # Guess: this request opens the checkout that the customer then pays at the provider.
  # Guess: $.amount.value is the amount, in minor units: 2000 is 20.00.
  # Guess: $.reference is the order's reference, so each order gets a new one.
  pay:
    request: POST /api/sessions
    headers: {Content-Type: application/json}
    body: '{"reference":"${ref}","amount":{"value":${amount},"currency":"EUR"}}'
# Guess: this request returns the order's payments. `failed` lists the usual values; `paytwice validate` shows the real ones.
# Guess: the recording shows no paid record, so `done` lists the usual values.
lookup:
  request: GET /api/status?reference=${ref}
  items: $
  status: {done: [paid, succeeded, completed, captured], failed: [failed, declined]}
# Guess: the browser has contacted this provider.
provider: {preset: adyen, intercept: true}
---
# The recording has no cookie and no Authorization header. If the service needs one from before the recording, add it to `headers`, or export the HAR with sensitive data.
# No start command was found in the file's directory. Set `service.run`.
# A browser sees no webhook. If the service has one, add `webhook: POST /its/route` to `provider`, and pass it ${provider.secret}.
