# Written from a browser's recording. Review each guess, and run `paytwice validate`.
service:
  # Guess: replace this with the command that starts the service on ${port}.
  run: ./start-the-service
  # Guess: the service reads these variables.
  env:
    PORT: ${port}
# Guess: the payment has no idempotency key, so a retry is the same request again.
key: none
# Guess: an order is paid at most once.
contract: {once-per: order}
headers:
  Cookie: ${env.PAYTWICE_COOKIE}
order:
  - request: GET /checkout
    save: {store: {pattern: '"storeId":"([\w-]+)'}, csrf: {cookie: XSRF-TOKEN}}
  # Guess: `ref` identifies the order.
  - request: POST /basket
    headers: {X-Api-Key: '${env.PAYTWICE_X_API_KEY}', X-Xsrf-Token: '${csrf}', Content-Type: application/json}
    body: '{"store":"${store}"}'
    save: {ref: {header: Basket-Id}}
operations:
  # Guess: the service also accepts this multipart form with URL encoding.
  # Guess: this is the payment, because it is the last request with such a name.
  pay:
    request: POST /charge
    headers: {X-Api-Key: '${env.PAYTWICE_X_API_KEY}', X-Xsrf-Token: '${csrf}', Content-Type: application/x-www-form-urlencoded}
    body: basket=${ref}&method=pm_card_visa
# Guess: the browser has contacted this provider.
provider: {preset: stripe, intercept: true}
---
# The recording has no request that reads the paid order as JSON, so the file has no `lookup`. `paytwice validate` suggests one.
# The recording shows no amount, so none is compared. `paytwice validate` looks for it in the responses.
# The browser had a session before the recording, which a new database doesn't know. To include the login, record in a private window.
# No start command was found in the file's directory. Set `service.run`.
# A browser sees no webhook. If the service has one, add `webhook: POST /its/route` to `provider`, and pass it ${provider.secret}.
# PAYTWICE_COOKIE (Cookie: sessionid=…)
# PAYTWICE_X_API_KEY (X-Api-Key)
