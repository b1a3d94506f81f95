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
  pay:
    request: POST /api/orders
    headers: {Content-Type: application/json}
    body: '{"cart":[{"sku":"mug"}]}'
    # Guess: the browser sends this after the customer has paid.
    return-request:
      request: POST /api/orders/${checkout}/capture
# Guess: the browser has contacted this provider.
provider: {preset: paypal, intercept: true}
---
# The recording has no request that reads the paid order as JSON, so the file has no `lookup`. `paytwice validate` suggests one.
# The recording shows no amount, so none is compared. `paytwice validate` looks for it in the responses.
# The recording has no cookie and no Authorization header. If the service needs one from before the recording, add it to `headers`, or export the HAR with sensitive data.
# No start command was found in the file's directory. Set `service.run`.
# A browser sees no webhook. If the service has one, add `webhook: POST /its/route` to `provider`, and pass it ${provider.secret}.
