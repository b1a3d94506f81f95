format: 1
name: race
target: examples/express-idempotency/redis.yaml
steps:
  - send: pay
    order: A
    key: k1
    faults:
      - fault: pause
        with: before
        link: store
        message: SET ?
        rival: {send: pay, order: A, key: k1}
