title: Secrets
rule: Error paths run rarely and log the most. Log ids, never payloads.
lessons:
  - name: card-in-log
    mistake: Logs the request body on an error
    scenario: |
      To debug a rare failure, the service logs the request that caused it. No test covers that path. During the next
      outage, every card number and security code is written to the log, and from there to every backup.
    fix: |
      In `logFailure`, log `req.key` instead of the body. The key and the path identify the operation.
    reference: |
      `reference/internal/engine/log.go` logs ids and statuses only, and `CheckToken` in
      `reference/internal/api/fields.go` rejects a card number during request validation.
