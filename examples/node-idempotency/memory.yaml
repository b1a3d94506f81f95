service:
  run: node server.js
  ready: GET /healthz
  durable: false
  env:
    PORT: ${port}
    PROVIDER_URL: ${provider.url}
contract:
  in-flight: {status: 409}
  mismatch: {status: 422}
operations:
  pay:
    request: POST /payments
    json: {amount: "${amount}", currency: EUR, reference: "${ref}"}
lookup:
  request: GET /payments?reference=${ref}
  items: $.data[*]
  status: {path: $.status, done: [succeeded]}
provider:
  effects:
    charge:
      request: POST /charges
      amount: $.amount
      reference: $.reference
      reply: {status: 201, json: {id: "${id}", status: succeeded}}
