# Written from a browser's recording. Review each guess, and run `paytwice validate`.
service:
  # Guess: the service is still running here. To test crashes too, replace `url` with the `run` command that starts it on ${port}.
  url: http://localhost:3000
key: {header: Idempotency-Key, format: 'pay_${hex.16}'}
headers:
  Authorization: Bearer ${token}
amount: {decimal: 2}
setup:
  # Guess: this is the login. Its account must exist in the database of the check.
  - request: POST /api/login
    headers: {Content-Type: application/json}
    body: '{"email":"a@shop.example","password":"${env.PAYTWICE_PASSWORD}"}'
    save: {token: $.access_token}
order:
  - request: GET /api/products
    save: {product: '$.data[0].id'}
  - request: POST /api/carts
    save: {cart: $.cart.id}
  - request: POST /api/carts/${cart}/items
    headers: {Content-Type: application/json}
    body: '{"product_id":${product},"quantity":1,"price":"19.90"}'
  # Guess: $.total is the amount.
  # Guess: `ref` identifies the order.
  - request: POST /api/orders
    headers: {Idempotency-Key: '${uuid}', Content-Type: application/json}
    body: '{"cartId":${cart}}'
    save: {ref: $.id, amount: $.total}
operations:
  # Guess: this is the payment, because it is the last request with such a name.
  # Guess: $.amount is the amount.
  authorize:
    request: POST /api/payments
    headers: {Content-Type: application/json}
    body: '{"order_id":${ref},"amount":"${amount}","card":"${env.PAYTWICE_CARD_NUMBER}"}'
    id: $.payment.id
  # Guess: this is a capture, by its name.
  capture:
    request: POST /api/payments/${id}/capture
    keeps-id: true
    key: none
  # Guess: this is a refund, by its name.
  # Guess: $.amount is the amount.
  refund:
    request: POST /api/payments/${id}/refunds
    headers: {Content-Type: application/json}
    body: '{"amount":"${amount}"}'
# Guess: this request returns the order's payments. `failed` lists the usual values; `paytwice validate` shows the real ones.
# Guess: the recording shows no paid record, so `done` lists the usual values.
lookup:
  request: GET /api/orders/${ref}
  items: $.payments[*]
  status: {path: $.state, done: [partially_refunded, paid, succeeded, completed, captured, refunded], held: [authorized], failed: [failed, declined]}
  amount: $.amount
  refunded: $.refunded_amount
---
# Ignored POST /api/payments, which returned 402.
# Ignored the requests to other origins, such as https://chat.example.
# Ignored POST /api/logout, which follows the payment. If it moves money, add it to `operations`.
# No payment provider was found, so no ledger counts the charges. Add `provider:`, and pass ${provider.url} to the service.
# PAYTWICE_PASSWORD (password)
# PAYTWICE_CARD_NUMBER (card number)
