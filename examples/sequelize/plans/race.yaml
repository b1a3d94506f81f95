format: 1
name: race
target: examples/sequelize/paytwice.yaml
steps:
  - send: pay
    order: A
    key: k1
    faults:
      - fault: pause
        with: before
        link: store
        message: INSERT payments
        rival: {send: pay, order: A, key: k1}
        idle-timeout: 1s
