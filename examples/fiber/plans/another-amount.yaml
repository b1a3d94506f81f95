format: 1
name: another-amount
target: examples/fiber/paytwice.yaml
steps:
  - {send: pay, order: A, key: k1}
  - {send: pay, order: A, key: k1, change: amount}
