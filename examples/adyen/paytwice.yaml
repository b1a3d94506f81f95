service:
  run: node server.js
  settle: 3s
  env:
    PORT: ${port}
    DATABASE_URL: ${postgres.url}
    ADYEN_API_KEY: test_key
    ADYEN_MERCHANT_ACCOUNT: ShopECOM
    ADYEN_HMAC_KEY: ${provider.secret}
operations:
  pay:
    request: POST /payments
    json: {amount: "${amount}", reference: "${ref}", paymentMethod: {type: scheme, encryptedCardNumber: test_4111111111111111}}
  refund:
    request: POST /payments/${id}/refunds
    json: {amount: "${amount}"}
lookup:
  request: GET /payments?reference=${ref}
  status: {done: [paid, refunded], failed: failed}
  amount: $.amount
  refunded: $.refunded
provider: {preset: adyen, intercept: true, webhook: POST /webhooks/adyen}
