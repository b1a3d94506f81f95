title: Checkouts, accounts and payouts
rule: Whatever follows from a payment needs the same guard as the charge, because each of its triggers can repeat.
lessons:
  - name: second-checkout
    mistake: Each request opens another checkout
    scenario: |
      A customer opens the checkout of one order in two tabs. Each tab gets its own session, and both stay payable.
      The customer pays one, finds the other later and pays it too. The order is shipped once.
    fix: |
      In `getSessionKey`, derive the key from the order, so that every tab gets the same session. A service that must
      replace a session expires the old one first.
    reference: |
      The core has no checkout. For a subscription, the index `one_payment_per_period` in
      `reference/internal/store/migrations/001_payments.sql` allows one payment for each period.

  - name: unpaid-checkout
    mistake: A completed checkout is taken for a paid one
    scenario: |
      A customer pays by bank debit. The session completes at once, and the service ships the order and credits the
      seller. Days later the debit fails.
    fix: |
      In `isPaid`, require the `payment_status` "paid". The event of the debit's success then fulfils the order.
    reference: |
      `IsFinal` in `reference/payment/outcome.go` is false for a pending outcome, so no step completes on it.

  - name: fulfilment-race
    mistake: The browser's return and the webhook both fulfil the order
    scenario: |
      The success page and the webhook arrive within milliseconds of each other. Both read that the order is open,
      and both ship it and credit the seller. The customer has paid once.
    fix: |
      In `fulfilOrder`, drop the read. Call `shipAndCredit` only if `markOrderPaid` returns the order, in its transaction.
    reference: |
      `SaveChange` in `reference/internal/store/write.go` writes a payment only if it is unchanged since it was read.

  - name: receipt-per-event
    mistake: Two event types both send the receipt
    scenario: |
      One payment has the events `payment_intent.succeeded` and `checkout.session.completed`. Their handlers overlap, and
      both find that no receipt has been sent. Each sends one under its event's id, so the mailer sees two messages.
    fix: |
      In `getReceiptKey`, derive the key from the order. An event's id identifies only its own redeliveries.
    reference: |
      `EnqueueNotification` in `reference/internal/webhook/message.go` stores a notification once for each id, which
      names its subject.

  - name: split-half-paid
    mistake: The shares of one payment are credited in separate transactions
    scenario: |
      The service credits the seller and is killed before it credits the commission. The webhook is redelivered and
      finds the order paid. A tenth of the payment is in no account.
    fix: |
      In `fulfilOrder`, call `markOrderPaid` and `shipAndCredit` in one transaction.
    reference: |
      `SaveChange` in `reference/internal/store/write.go` writes a payment, its event and its response in one statement.

  - name: overdraft-race
    operations: [payout]
    mistake: The balance is checked in one statement and reduced in another
    scenario: |
      A seller requests two payouts at once, each for 60% of the balance. Both transactions read the whole balance, and
      both are paid. The account ends below zero.
    fix: |
      In `debitAccount`, put the condition into the update: `WHERE name = $1 AND balance >= $2`. A transaction alone
      doesn't help at the default isolation level.
    reference: |
      `CreateRefund` in `reference/payment/lifecycle.go` checks the limit and reserves the amount in one change.

  - name: payout-returned-twice
    operations: [payout]
    mistake: A failed payout is credited back for each delivery of its event
    scenario: |
      The seller's bank rejects a payout, and the service gives the amount back. The event is delivered again, and so is
      the credit. The seller can now withdraw money that was never earned.
    fix: |
      In `returnPayout`, change only a payout whose state is 'debited' or 'sent'.
    reference: |
      `ApplyLateFailure` in `reference/payment/outcome.go` changes a payment only while its success is still recorded.
