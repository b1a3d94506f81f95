# Known defects: a check fails only on a violation that no entry explains.
# `paytwice check --update-baseline` adds and removes entries, and keeps each `reason`.
format: 1
defects:
  - property: no-double-capture
    rule: ids
    operation: pay
    reason: the key has no unique index before release 3
    example: pay A, key k1 got 2 different ids
    triggers:
      - race at pay + retry at pay
  - property: mismatch-rejected
    rule: accepted
    operation: pay
    reason: the key has no unique index before release 3
    example: key k1 was reused with another amount, and both requests were applied
    triggers:
      - changed amount at pay + race at pay
