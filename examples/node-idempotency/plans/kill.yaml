format: 1
name: kill
target: examples/node-idempotency/redis.yaml
steps:
  - send: pay
    order: A
    key: k1
    faults:
      - {fault: kill, with: after, link: provider, message: POST /charges}
