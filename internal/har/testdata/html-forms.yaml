# Written from a browser's recording. Review each guess, and run `paytwice validate`.
service:
  # Guess: the service is still running here. To test crashes too, replace `url` with the `run` command that starts it on ${port}.
  url: http://localhost:3000
# Guess: the payment has no idempotency key, so a retry is the same request again.
key: none
# Guess: an order is paid at most once.
contract: {once-per: order}
amount: {decimal: 2}
order:
  - request: GET /shop
    save: {csrf: {input: authenticity_token}}
  # Guess: $.order.amount is the amount.
  # Guess: `ref` identifies the order.
  - request: POST /orders
    headers: {Content-Type: application/x-www-form-urlencoded}
    body: authenticity_token=${csrf}&order%5Bamount%5D=${amount}&note=a+%24%7Bb%7D
    save: {ref: {header: Location, pattern: '/orders/([\w-]+)'}}
  - request: GET /orders/${ref}/review
    save: {csrf-2: {input: authenticity_token, form: pay}, quote: {input: quote_id}}
operations:
  # Guess: this is the payment, because it is the last request with such a name.
  pay:
    request: POST /orders/${ref}/pay
    headers: {Content-Type: application/x-www-form-urlencoded}
    body: authenticity_token=${csrf-2}&quote_id=${quote}&pin=${env.PAYTWICE_PIN}
---
# The recording has no request that reads the paid order as JSON, so the file has no `lookup`. `paytwice validate` suggests one.
# No payment provider was found, so no ledger counts the charges. Add `provider:`, and pass ${provider.url} to the service.
# PAYTWICE_PIN (pin)
