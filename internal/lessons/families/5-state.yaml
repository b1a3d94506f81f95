title: The payment's state
rule: Keys don't serialize different operations. Check and change the state in one conditional write.
lessons:
  - name: refund-race
    operations: [refund]
    workshop: 6
    mistake: Two refunds pass the same limit check concurrently
    scenario: |
      Two support agents refund the same order concurrently, with different keys. Both requests read a refunded amount
      of zero, both pass the check, and the refunds exceed the payment.
    fix: |
      In `admitRefund`, remove the read and the `if`, and put the check into the update: add
      `AND p.reserved + op.amount <= p.captured` to its `WHERE`. PostgreSQL blocks the second update until the first
      commits and evaluates the condition again, and `admitOperationIf` rejects an operation whose update matches no
      row.
    reference: |
      A refund reserves its amount when it is created, and the constraint `within_limits` in
      `reference/internal/store/migrations/001_payments.sql` rejects an excess refund independently of the code.
    public-report: https://github.com/juspay/hyperswitch/issues/13182

  - name: resumed-in-full
    operations: [refund]
    mistake: A resumed refund omits its amount
    scenario: |
      A partial refund fails before it reaches the provider, and the recovery sends it again with only the charge's id.
      To a provider, a refund without an amount means the whole charge. The service records 6.00 as refunded, and the
      customer receives 20.00.
    fix: |
      In `callProvider`, remove the `if`. Build every attempt from the stored operation, with the same code as the first.
    reference: |
      `Send` in `reference/provider/stripe.go` builds each attempt from the same call, and always sets its amount.

  - name: lost-update
    operations: [refund]
    mistake: Two concurrent refunds overwrite each other's total
    scenario: |
      Two partial refunds are both within the limit, and both succeed. Each loads the payment, adds its amount and
      saves the sum. The second write replaces the first, so the record shows less than the provider has refunded.
    fix: |
      In `saveOutcome`, call `s.settleOperationIf` for a refund too. Its update is `refunded = refunded + @refunded`,
      which PostgreSQL evaluates under the row's lock.
    reference: |
      `runCommand` in `reference/internal/engine/requests.go` writes only if the payment hasn't changed since it was
      read, and otherwise reads it again.

  - name: limit-before-key
    operations: [refund]
    mistake: A retry is validated against the state that its first attempt changed
    scenario: |
      A refund of 60% succeeds, and its response is lost. The retry is validated before its key is looked up. Only 40%
      remain, so it gets a 400, and the client concludes that no money was returned. A smaller refund hides the defect.
    fix: |
      In `submitRequest`, remove the check. Look up the key first: `admitRefund` checks the limit for a new key only.
    reference: |
      `applyDecision` in `reference/internal/engine/requests.go` saves a rejection under the key, so a key that is
      already bound gets its first response.

  - name: float-amount
    operations: [pay]
    mistake: An amount passes through a floating-point number
    scenario: |
      The price 8.20 has no exact binary representation, so `8.20 * 100` is 819.9999999999999, and the conversion to an
      integer charges 8.19. Most amounts survive, so tests with round prices pass.
    fix: |
      In `callProvider`, remove the conversion. Keep amounts in integer minor units, and parse a decimal price as text.
    reference: |
      `Amount` in `reference/payment/payment.go` is an integer number of minor units.

  - name: capture-race
    operations: [capture]
    mistake: Two concurrent captures, with different keys
    scenario: |
      The warehouse system and a nightly job both capture the same hold. Each reads "authorized", each writes
      "capturing", and each calls the provider.
    fix: |
      In `admitCapture`, remove the read and the `if`, and add `AND p.status = 'authorized' AND op.amount <= p.amount`
      to the update's `WHERE`. Only one update can then change that status.
    reference: |
      `runCommand` in `reference/internal/engine/requests.go` writes only if the payment hasn't changed since it was
      read. The other request reads the payment again and is rejected.
    public-report: https://github.com/medusajs/medusa/issues/16012

  - name: capture-after-void
    operations: [capture, void]
    mistake: A transition out of a final state is allowed
    scenario: |
      Capture has a denylist of statuses. Void was added later, and the list was not updated. A customer cancels an
      order, and is charged for it the next morning.
    fix: |
      In `admitCapture`, require the one status that allows a capture, `p.status = 'authorized'`, instead of listing
      those that forbid it. That also excludes a void that is still in progress.
    reference: |
      `BeginCapture` in `reference/payment/lifecycle.go` rejects every status except `authorized`.

  - name: orphaned-hold
    operations: [capture]
    mistake: A failed payment keeps its hold
    scenario: |
      A capture is declined, and the payment is marked as failed. The hold is still on the customer's card, and a
      failed payment can't be voided, so the funds stay reserved until the hold expires.
    fix: |
      In `getFailureUpdate`, treat a declined `capture` like a declined `void`: return to "authorized". The record
      then matches the provider's, and the merchant can capture again or void.
    reference: |
      `failStep` in `reference/payment/outcome.go` returns to `authorized` after a declined capture, and voids the
      hold before it rejects a payment whose posting was refused.

  - name: webhook-twice
    mistake: A provider's event is applied on each delivery
    scenario: |
      The provider reports a result by webhook, and the service adds the amount to the payment's total. Providers
      deliver at least once: if the acknowledgement is lost, the same event is redelivered and the amount is added
      again.
    fix: |
      In `applyEvent`, pass `openCondition` instead of `true`. The first final event makes the operation final, and a
      duplicate matches no row.
    reference: |
      `SettleCall` in `reference/internal/engine/settle.go` applies a result only to a payment that is still waiting
      for that call.

  - name: stale-webhook
    mistake: An old event overwrites a newer state
    scenario: |
      Duplicate events are skipped, and any other event is applied. The "pending" event is delayed and arrives after
      "succeeded". A paid order returns to "processing", and no further event follows.
    fix: |
      In `applyEvent`, pass `openCondition`. Check whether the state may still change, not whether the event differs
      from it.
    reference: |
      `SettleCall` in `reference/internal/engine/settle.go` ignores a result that isn't final, and a result for a step
      that has ended.

  - name: webhook-race
    operations: [pay]
    mistake: Two deliveries of one event pass the same check concurrently
    scenario: |
      The handler reads the operation, returns if it is final, and otherwise adds the amount. The provider times out on
      a slow delivery and sends the event again. Both deliveries read "pending", and the amount is added twice.
    fix: |
      In `applyEvent`, remove the `if` and pass `openCondition`, so that one statement both checks and changes the state.
    reference: |
      `SettleCall` in `reference/internal/engine/settle.go` writes only if the payment hasn't changed since it was read,
      and otherwise reads it again.

  - name: early-webhook
    operations: [pay]
    mistake: An event that overtakes its call's response is discarded
    scenario: |
      The handler updates only a pending operation, and acknowledges every event. The "succeeded" event arrives before
      the service has saved the provider's "pending" response. It matches no row and is never sent again, so the
      customer is charged and the order stays "processing".
    fix: |
      In `applyEvent`, pass `openCondition`, which includes an operation whose call is in flight. A service that can't
      apply an event yet must respond with an error, so that the provider redelivers it.
    reference: |
      `interpretOutcome` in `reference/internal/engine/settle.go` applies an outcome to any payment that is awaiting
      that call, whether or not the call has returned.

  - name: signature-unchecked
    operations: [pay]
    mistake: An event without a valid signature is applied
    scenario: |
      The handler verifies the signature only if the request has one. A customer whose card is declined posts a
      "succeeded" event with no signature, and the order is recorded as paid.
    fix: |
      In `hasValidSignature`, remove the exception for an empty signature, and sign the events of local tests.
    reference: |
      `Notice` in `reference/provider/http.go` rejects an event whose signature is missing or invalid, and every event
      if no secret is configured.

  - name: foreign-webhook
    operations: [pay]
    mistake: Another site's event is matched by its reference
    scenario: |
      Two sites use one provider account, so each receives the events of both, with valid signatures. Both have an
      order with the same reference. One is paid, and the other site records its own order as paid too.
    fix: |
      In `isOwnEffect`, compare the event's id with the `effect_id` that the response to the operation's own call
      returned. While that is still empty, return `errInFlight`, so that the provider redelivers the event.
    reference: |
      `SettleCall` in `reference/internal/engine/settle.go` finds the payment by a call reference that contains its
      random id, which no other site generates.

  - name: late-failure-ignored
    operations: [refund]
    mistake: A success that later fails stays recorded
    scenario: |
      The provider reports a refund as succeeded. Days later the customer's bank returns it, because the card is closed,
      and the provider sends a failure event. The service discards the event as out of order. The order stays refunded,
      and the customer never gets the money.
    fix: |
      In `applyLateOutcome`, call `revertOperation` for a failure too. The refunded amount then drops, and support can
      refund again by another method.
    reference: |
      `ApplyLateFailure` in `reference/payment/outcome.go` rejects the refund, and its amount can be refunded again.

  - name: refund-after-dispute
    operations: [pay, refund]
    mistake: A disputed payment is refunded as well
    scenario: |
      A customer disputes a charge and also writes to support. The bank takes the money back, and the service only logs
      the event. Support sees a paid order and refunds it, so the customer has the money twice.
    fix: |
      In `applyLateOutcome`, call `revertOperation` for a dispute too. It sets the captured amount to zero, so
      `admitRefund` rejects every later refund.
    reference: |
      `toResult` in `reference/provider/http.go` treats a dispute as a late failure, and a rejected payment can't be refunded.

  - name: partial-as-full
    mistake: A partial approval is recorded as the full amount
    scenario: |
      A prepaid card has 14.00 left for an order of 20.00, and its issuer approves 14.00. The service reads the status
      "succeeded" and not the amount, records 20.00 as paid, and ships the order.
    fix: |
      In `buildSuccess`, set `approvedAmount` to the response's amount. The payment and its response then show what was
      approved, and the shop can collect the rest.
    reference: |
      `SettleStep` in `reference/payment/outcome.go` sends a success with another amount to review.
