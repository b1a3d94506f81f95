# Two workers with no HTTP port. A payment arrives as a message, whose message_id is its key.
service:
  run: node worker.js
  instances: 2
  settle: 2s
  env: {AMQP_URL: "${amqp.url}", DATABASE_URL: "${postgres.url}", PROVIDER_URL: "${provider.url}"}
operations:
  pay: {publish-to: payments, json: {amount: "${amount}", reference: "${ref}"}}
lookup:
  sql: SELECT id, status, amount FROM payments WHERE reference = ${ref}
  status: {done: [paid], failed: [failed]}
provider:
  deduplicates: Idempotency-Key
  effects:
    charge:
      request: POST /charges
      reply: {status: 201, json: {id: "${id}", status: succeeded}}
      decline: {status: 402}
plans: 20
