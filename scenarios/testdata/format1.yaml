format: 1
name: every part of format 1
target: flawed/none
steps:
  - send: pay
    order: A
    key: k1
    caller: 2
    instance: 1
    faults:
      - fault: lose-reply
        with: reset
        link: provider
        message: POST /charges
        occurrence: 2
        persistent: true
      - fault: pause
        with: after
        link: store
        message: 'SELECT id FROM jobs WHERE state = $1 # not a comment'
        poll: true
        rival:
          send: pay
          order: A
          key: k1.upper
          change: $.currency
        insist: true
  - race:
      - send: refund
        order: A
        key: k2
        percent: 60
      - send: refund
        order: A
        key: k3
        abandon: true
  - wait: A
    faults:
      - fault: outage
        link: store
        steps: 2
  - webhook: A
  - idle: 1.5s
