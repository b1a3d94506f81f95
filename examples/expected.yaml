# The verdict that each example must get. `make examples` checks them; README.md explains the fields.

- target: fiber/paytwice.yaml
  args: [--faults, client]
  verdict: violation
  violated: [mismatch-rejected]
  held: [no-double-capture]

- target: express-idempotency/memory.yaml
  args: [--faults, client, --plans, "100"]
  verdict: pass
  held: [no-double-capture, mismatch-rejected, stable-replay]

- target: express-idempotency/redis.yaml
  args: [--faults, "client,store", --plans, "10"]
  verdict: violation
  violated: [no-double-capture]

- target: node-idempotency/memory.yaml
  args: [--faults, client, --plans, "100"]
  verdict: pass
  held: [no-double-capture, mismatch-rejected, stable-replay]

- target: node-idempotency/redis.yaml
  args: [--faults, "client,process", --plans, "10"]
  verdict: violation
  violated: [no-lost-operation]
  held: [no-double-capture]

- target: stripe-stateful-mock/paytwice.yaml
  verdict: pass
  held: [no-double-capture, mismatch-rejected, stable-replay]

- target: shop/correct.yaml
  args: [--profile, quick, --plans, "20"]
  verdict: pass
  held: [no-double-capture, no-lost-operation, books-agree]

- target: shop/naive.yaml
  args: [--profile, quick, --plans, "20", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: journal/correct.yaml
  args: [--profile, quick, --faults, "client,store", --stacks, "4"]
  verdict: pass
  held: [balanced-journal, distinct-keys, no-double-capture]

- target: journal/late-fee.yaml
  args: [--profile, quick, --faults, store, --stacks, "4", --fail-fast]
  verdict: violation
  violated: [balanced-journal]

- target: php-mysql/paytwice.yaml
  args: [--profile, quick, --plans, "20", --stacks, "2"]
  verdict: pass
  held: [no-double-capture, no-double-effect, books-agree]

- target: php-mysql/paytwice.yaml
  env: [FLAW=check-then-insert]
  args: [--faults, store, --plans, "0", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: php-mysql/paytwice.yaml
  slow: true
  env: [FLAW=lost-commit]
  args: [--faults, store, --plans, "0", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [books-agree]

- target: sequelize/paytwice.yaml
  env: [RELEASE=2]
  args: [--profile, quick, --faults, "client,store", --plans, "10", --stacks, "2"]
  verdict: pass
  violated: [no-double-capture]

- target: checkout/paytwice.yaml
  args: [--profile, quick, --plans, "0", --faults, client, --stacks, "2"]
  verdict: pass
  held: [no-double-capture, no-double-effect, books-agree, no-lost-operation]

- target: checkout/paytwice.yaml
  mistake: {old: " AND status = 'open'", new: ""}
  args: [--plans, "0", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-effect]

- target: marketplace/paytwice.yaml
  args: [--profile, quick, --plans, "0", --faults, client, --stacks, "2"]
  verdict: pass
  held: [no-double-capture, no-double-effect, books-agree, within-limits]

- target: marketplace/paytwice.yaml
  slow: true
  mistake: {old: "{ idempotencyKey: `${intent.id}-${destination}` },", new: ""}
  args: [--plans, "0", --only, pay, --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-effect]

- target: marketplace/paytwice.yaml
  slow: true
  mistake: {old: "/paid\" }, options)", new: "/paid\" })"}
  args: [--profile, quick, --plans, "0", --faults, "client,provider", --only, pay, --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: paypal/paytwice.yaml
  args: [--profile, quick, --plans, "0", --faults, client, --stacks, "2"]
  verdict: pass
  held: [no-double-capture, no-double-effect, books-agree, no-lost-operation]

- target: paypal/paytwice.yaml
  slow: true
  mistake: {old: "paypalRequestId: `create-${order.id}`,", new: ""}
  args: [--profile, quick, --plans, "0", --faults, "client,provider", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: wallet/paytwice.yaml
  args: [--profile, quick, --plans, "0", --faults, "client,store", --stacks, "2"]
  verdict: pass
  held: [no-double-capture, books-agree, within-limits]

- target: medusa/paytwice.yaml
  optional: true
  args: [--plans, "0", --budget, 15m]
  verdict: violation
  violated: [books-agree, stable-replay]

- target: clock/paytwice.yaml
  args: [--profile, quick, --plans, "0", --faults, "client,provider", --stacks, "4"]
  verdict: pass
  held: [no-double-capture, books-agree, no-lost-operation]

- target: clock/paytwice.yaml
  slow: true
  mistake: {old: "if (payment.is_key_expired)", new: "if (false)"}
  args: [--plans, "0", --faults, "provider,process", --stacks, "4", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: clock/paytwice.yaml
  slow: true
  mistake: {old: "'pending', 'expired', ", new: "'pending', "}
  args: [--plans, "0", --faults, provider, --stacks, "4", --fail-fast]
  verdict: violation
  violated: [books-agree]

- target: mongodb/paytwice.yaml
  args: [--faults, "store,process", --plans, "0", --stacks, "3"]
  verdict: pass
  held: [no-double-capture, no-lost-operation, books-agree]

- target: mongodb/paytwice.yaml
  env: [FLAW=check-then-insert]
  args: [--faults, store, --plans, "0", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: mongodb/paytwice.yaml
  slow: true
  env: [FLAW=unknown-commit]
  args: [--faults, store, --plans, "0", --stacks, "3", --fail-fast]
  verdict: violation
  violated: [books-agree]

- target: rabbitmq/paytwice.yaml
  args: [--profile, quick, --faults, "store,process", --plans, "0", --stacks, "2"]
  verdict: pass
  held: [no-double-capture, no-lost-operation, mismatch-rejected]

- target: rabbitmq/paytwice.yaml
  env: [FLAW=redelivery-charges-again]
  args: [--profile, quick, --faults, "store,process", --plans, "0", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: rabbitmq/paytwice.yaml
  slow: true
  env: [FLAW=ack-before-work]
  args: [--plans, "0", --fail-fast]
  verdict: violation
  violated: [no-lost-operation]

- target: saga/paytwice.yaml
  args: [--profile, quick, --faults, store, --plans, "0", --stacks, "2"]
  verdict: pass
  held: [no-double-capture, no-lost-operation, books-agree]

- target: saga/paytwice.yaml
  env: [FLAW=retry-without-key]
  args: [--profile, quick, --faults, store, --plans, "0", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-capture]

- target: saga/paytwice.yaml
  slow: true
  env: [FLAW=timeout-as-failure]
  args: [--profile, quick, --faults, store, --plans, "0", --stacks, "2", --fail-fast]
  verdict: violation
  violated: [books-agree]

- target: adyen/paytwice.yaml
  args: [--profile, quick, --plans, "0", --faults, provider, --only, refund, --stacks, "2"]
  verdict: pass
  held: [no-double-effect, within-limits, books-agree]

- target: adyen/paytwice.yaml
  mistake: {old: "{ idempotencyKey: payment.id }", new: "{}"}
  args: [--profile, quick, --plans, "0", --faults, provider, --only, pay, --stacks, "2", --fail-fast]
  verdict: violation
  violated: [no-double-capture]
