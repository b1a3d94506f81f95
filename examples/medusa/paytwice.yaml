service:
  migrate: npx medusa db:migrate && npx medusa user -e admin@example.test -p test-password
  run: exec node node_modules/.bin/medusa start -H 127.0.0.1 -p $PORT
  ready: GET /health
  settle: 10s
  env:
    PORT: ${port}
    DATABASE_URL: ${postgres.url}
    STRIPE_WEBHOOK_SECRET: ${provider.secret}
    SESSION_SECRET: ${secret.session}
    MEDUSA_DISABLE_TELEMETRY: "true"
    NODE_ENV: production
key: none
contract: {once-per: order}
amount: {decimal: 2}
auth:
  request: POST /auth/user/emailpass
  json: {email: admin@example.test, password: test-password}
  token: $.token
headers: {x-publishable-api-key: "${storefront_key}"}

setup:
  - request: GET /admin/stores
    save: {channel: "$.stores[0].default_sales_channel_id"}
  - request: POST /admin/regions
    json: {name: EU, currency_code: eur, countries: [de], automatic_taxes: false, payment_providers: [pp_stripe_stripe]}
    save: {region: $.region.id}
  - request: POST /admin/api-keys
    json: {title: Storefront, type: publishable}
    save: {key_id: $.api_key.id, storefront_key: $.api_key.token}
  - request: POST /admin/api-keys/${key_id}/sales-channels
    json: {add: ["${channel}"]}
  - request: POST /admin/products
    json:
      title: Credit
      status: published
      sales_channels: [{id: "${channel}"}]
      options: [{title: Size, values: [One]}]
      variants: [{title: One, manage_inventory: false, options: {Size: One}, prices: [{currency_code: eur, amount: 20}]}]
    save: {variant: "$.product.variants[0].id"}

order:
  - request: POST /store/carts
    json: {region_id: "${region}", email: customer@example.test, shipping_address: {country_code: de}, items: [{variant_id: "${variant}", quantity: 1}]}
    save: {ref: $.cart.id, amount: $.cart.total}
  - request: POST /store/payment-collections
    json: {cart_id: "${ref}"}
    save: {collection: $.payment_collection.id}

operations:
  authorize:
    request: POST /store/payment-collections/${collection}/payment-sessions
    json: {provider_id: pp_stripe_stripe}
    id: $.payment_collection.id
    return-request: POST /store/carts/${ref}/complete
  capture:
    request: POST /admin/payments/${payment}/capture
    json: {amount: "${amount}"}
    id: $.payment.id
  refund:
    request: POST /admin/payments/${payment}/refund
    json: {amount: "${amount}", idempotency_key: "${key}"}
    key: $.idempotency_key
    id: $.payment.id

lookup:
  sql: |
    SELECT p.id, c.status, c.amount, c.captured_amount AS captured, c.refunded_amount AS refunded
    FROM cart_payment_collection l
    JOIN payment_collection c ON c.id = l.payment_collection_id
    JOIN payment p ON p.payment_collection_id = c.id AND p.deleted_at IS NULL
    WHERE l.cart_id = ${ref}
  status: {held: authorized, done: [completed, partially_captured], voided: canceled, failed: failed}
  save: {payment: $.id}

side-effects:
  order: {sql: "SELECT order_id FROM order_cart WHERE cart_id = ${ref} AND deleted_at IS NULL", triggered-by: authorize}

provider: {preset: stripe, intercept: true, webhook: POST /hooks/payment/stripe_stripe}
