title: Calling the provider
rule: A call with an unknown outcome may have moved money. Retry it with the same key, or query its status; never assume an outcome.
lessons:
  - name: fresh-provider-key
    workshop: 3
    mistake: A new provider key on each attempt
    scenario: |
      The provider requires a unique key, so each call gets a random one. The provider charges, its response is lost,
      and the service retries. The provider processes the retry as a second purchase.
    fix: |
      In `getProviderKey`, return the operation's `ID`. It is saved before the first call, it is the same on every
      attempt and instance, and no other operation has it.
    reference: |
      `GetCallReference` in `reference/payment/payment.go` is derived from the stored payment, step and generation.
    public-report: https://github.com/tempoxyz/pympp/pull/155

  - name: sdk-generated-key
    mistake: A retried job leaves the provider key to the SDK
    scenario: |
      The SDK generates a key and retries with it, so one or two lost responses are harmless. But that key is scoped
      to one SDK call. When the SDK runs out of retries and the enclosing job runs again, there is a new key.
    fix: |
      In `callProvider`, pass your own key to the SDK: `s.getProviderKey(op)` instead of `""`. Then limit `callSDK` to
      one attempt. Nested retries multiply, and would exceed the six calls that the contract allows.
    reference: |
      `Send` in `reference/provider/stripe.go` passes the payment's call reference to stripe-go as the key.
    public-report: https://github.com/saleor/apps/issues/2446

  - name: shared-provider-key
    operations: [refund]
    mistake: Two refunds go to the provider under one key
    scenario: |
      The provider key is derived from the payment, so it is stable, but not unique: the second partial refund has the
      key of the first. The provider replays its earlier response, and the customer never receives the second refund.
    fix: |
      In `getProviderKey`, return `op.ID`. A provider key identifies one operation, not the payment that it modifies.
    reference: |
      `CreateRefund` in `reference/payment/lifecycle.go` makes each refund a row with its own id, and so with its own keys.
    public-report: https://github.com/odoo/odoo/pull/107723

  - name: decline-replayed
    operations: [pay]
    mistake: A new attempt reuses the provider key of a declined one
    scenario: |
      The provider key is derived from the order. A card is declined, and the customer pays again under a new key. The
      provider has saved the decline under its key and replays it, so the order can't be paid until that key expires.
    fix: |
      In `callProvider`, remove the search for a failed operation. A new client key is a new attempt, and needs its own
      provider key. To pay an order only once, use a unique index on the payments that haven't failed.
    reference: |
      `GetCallReference` in `reference/payment/payment.go` is derived from the payment, and each key creates its own payment.

  - name: charge-then-save
    mistake: The charge succeeds, the write fails, and both are retried
    scenario: |
      A job charges the card and then records the result. The database has a transient failure, the job fails, and it
      is retried from the start, as a new charge. The longer the outage, the more the customer pays.
    fix: |
      In `performOperation`, remove the loop and the attempt number: get the outcome with `s.callProvider`, set
      `op.State`, and return the error of `s.saveOutcome`. The worker retries with the same provider key, and the
      provider replays the same charge.
    reference: |
      `advancePayment` in `reference/internal/engine/advance.go` commits the intent before each call. An instance that
      resumes it starts from "possibly sent".
    public-report: https://www.twilio.com/blog/2013/07/billing-incident-post-mortem-breakdown-analysis-and-root-cause.html

  - name: charge-in-transaction
    mistake: A retried database transaction repeats the charge
    scenario: |
      Each request runs in one transaction, which is retried after a conflict. The rollback removes the key and the
      operation, but not the charge. The second attempt finds no record of the first.
    fix: |
      In `submitRequest`, remove the transaction and its loop, and return
      `s.executeOperationOnce(ctx, s.newOperation(req))`. The intent must be committed before the provider is called,
      and the result after.
    reference: |
      `advancePayment` in `reference/internal/engine/advance.go` makes one call, then one write. No transaction is open during a call.
    public-report: https://github.com/odoo/odoo/pull/101243

  - name: timeout-as-failure
    workshop: 4
    mistake: An unknown outcome is recorded as failed
    scenario: |
      The provider call times out, so the payment is marked as failed and the customer is asked for another card. The
      provider had already charged. A call has three outcomes: success, failure and unknown.
    fix: |
      In `callProvider`, return the error instead of a failed outcome. The operation then stays open, and the worker
      or the client's retry repeats the call with the same provider key until the outcome is definite.
    reference: |
      `classifyTransportError` in `reference/provider/client.go` classifies the outcome as unknown unless no byte was
      sent, and `ApplyResult` in `reference/payment/lifecycle.go` then moves the payment to `reconciling`.

  - name: unknown-as-success
    mistake: An unrecognized response is recorded as paid
    scenario: |
      The code checks for each known failure, and treats any other response as a success. Then the provider starts to
      return "pending". The goods are shipped, and some of those payments later fail.
    fix: |
      In `classifyResponse`, check for the successes instead. Return `outcome{succeeded, r.ID}` only if `r.Status` is
      "succeeded", and `outcome{pending, r.ID}` if it is "pending". For any other status return `errUnknownOutcome`.
    reference: |
      `toResult` in `reference/provider/http.go` classifies an unrecognized status as an unknown outcome.

  - name: blind-failover
    mistake: Fails over to a second provider after a timeout
    scenario: |
      When the first provider doesn't respond, the payment is sent to the second, with the same key. But providers
      don't share their keys. Both charge.
    fix: |
      In `callProvider`, remove the second `s.requestOutcome`. After an unknown outcome a payment stays with its
      provider. It may fail over only when the first provider has not charged and no longer can, and the failover is
      saved first.
    reference: |
      In `reference/payment/lifecycle.go`, only a definite rejection or a confirmed reversal leads to `resetToUnsent`,
      the only transition to another provider.

  - name: unavailable-as-refusal
    mistake: A 503 is treated as proof that the call had no effect
    scenario: |
      Timeouts and 500s are retried with the same key. But "Service Unavailable" suggests that the request was not
      processed, so after a 503 the service uses a new key, or another provider. A proxy sends the same 503 when it
      loses the response to a charge that succeeded. The customer pays twice.
    fix: |
      In `callProvider`, remove the branch for 503. Every 5xx leaves the outcome unknown, so the operation stays open
      and is retried at the same provider with the same key.
    reference: |
      `classifyErrorStatus` in `reference/provider/client.go` classifies every 5xx as an unknown outcome.

  - name: conflict-as-refusal
    mistake: The provider's 409 is recorded as a failure
    scenario: |
      The connection breaks during a slow charge, and the service correctly retries with the same key. The first call is
      still running, so the provider returns 409. The service treats every 4xx as final and fails the payment. Then the
      first call succeeds.
    fix: |
      In `classifyResponse`, record a failure only for 402 and for the status "failed". A 409 describes the retry, not
      the operation, so return `errUnknownOutcome` and retry later with the same key.
    reference: |
      `classifyErrorStatus` in `reference/provider/client.go` lists the statuses that prove a refusal, and 409 isn't one.

  - name: saved-error-new-key
    mistake: A replayed 500 is retried under a new key
    scenario: |
      The provider fails after it has charged, and saves its 500 as the key's response. Every retry gets that 500, so
      the service switches to a new key. The provider processes it as a second purchase.
    fix: |
      In `callProvider`, remove the branch for a replayed 500. The outcome stays unknown until a webhook or a query
      reports it. After the last attempt, the payment needs review.
    reference: |
      `GetNextAction` in `reference/payment/lifecycle.go` escalates after the last attempt, and `SettleCall` in
      `reference/internal/engine/settle.go` still applies the provider's webhook.

  - name: success-by-default
    mistake: Every documented status is handled, and any other is a success
    scenario: |
      The code handles "failed" and "pending", and its default branch is the success. It passes every test against the
      provider's sandbox. Then the provider adds a status for payments that it holds for screening, and those orders
      are shipped unpaid.
    fix: |
      In `classifyResponse`, return `outcome{succeeded, r.ID}` only if `r.Status` is "succeeded". Make
      `errUnknownOutcome` the default.
    reference: |
      `getIntentResult` in `reference/provider/stripe.go` lists each status that it knows, and its default is an unknown outcome.

  - name: throttled-call-rescheduled
    mistake: Retry-After schedules a second job for the same call
    scenario: |
      After a 429 with `Retry-After`, the service schedules a new call for that time. The operation is still open, so the
      worker retries it too. The two calls have different keys, and both charge.
    fix: |
      In `callProvider`, remove the timer. An operation has one retry path and one key. To obey `Retry-After`, postpone
      that path.
    reference: |
      `ApplyResult` in `reference/payment/lifecycle.go` uses the requested delay as the payment's own next due time.

  - name: not-found-as-proof
    mistake: An empty query result is treated as proof that the call had no effect
    scenario: |
      After a lost response, the service searches for the charge, finds none, and charges again under a new key. But the
      provider's search lags behind its writes, or the first call is still in transit. The customer pays twice.
    fix: |
      In `callProvider`, send every attempt with `s.getProviderKey(op)`. A query can prove that a call succeeded, and
      never that it didn't.
    reference: |
      `ApplyResult` in `reference/payment/lifecycle.go` reverses a call that a query doesn't find, before it sends another.

  - name: query-error-as-failure
    mistake: A failed status query fails the payment
    scenario: |
      The service confirms each charge with a status query, and treats anything but a confirmation as a failure. The
      query gets a 500. The customer is told that the payment failed, and has been charged.
    fix: |
      In `callProvider`, return the result of `s.requestOutcome`. An error of a query says nothing about the payment, so
      it never replaces a known outcome.
    reference: |
      `ApplyResult` in `reference/payment/lifecycle.go` ends a step only with a final outcome, and repeats a failed query.

  - name: retry-storm
    mistake: Retries with no bound and no backoff
    scenario: |
      Retrying with the same key can't charge twice, so the service retries until it succeeds. An overloaded provider
      then receives a continuous retry loop from every open payment, and can't recover.
    fix: |
      In `callProvider`, remove the loop and call once. The worker already retries: once per lease, at most
      `maxAttempts` times, after which the payment needs review.
    reference: |
      `reference/internal/lease/backoff.go` doubles the delay and adds jitter. `GetNextAction` in
      `reference/payment/lifecycle.go` stops after the last attempt.
