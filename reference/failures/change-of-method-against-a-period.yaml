# The method is changed while a worker has read the subscription and not yet charged its periods.
# The change must wait for the lock. Without that and the unique index behind it, both would charge them.
format: 1
steps:
  - send: subscribe
    order: A
    key: k1
    faults:
      - fault: pause
        with: after
        link: store
        message: SELECT to_jsonb(s) FROM subscriptions s WHERE id = ? FOR UPDATE
        rival: {send: change-method, order: A, key: k2}
