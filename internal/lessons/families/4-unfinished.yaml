title: Unfinished work
rule: A process can stop at any instant. Persist each operation, let any instance resume it, and report success only after it completes.
lessons:
  - name: orphaned-claim
    workshop: 5
    faults: [process]
    mistake: After a crash the key returns 409 indefinitely
    scenario: |
      The key is claimed first, and duplicates get a 409. Then the process crashes during the first request. There is
      no double charge, but the operation never completes: the money may have moved, and each retry gets "in flight".
    fix: |
      A claim must be a lease, and expired leases must be taken over. `recovery.go` has the code for both. In
      `handleUnfinishedOperation`, return `s.takeOverOperation(ctx, existingOp)` instead of `errInFlight`. For clients
      that never retry, make `runWorker` call `s.resumeExpiredOperations(ctx)` every `s.leaseDuration` until `ctx` is
      done.
    reference: |
      Each unfinished row has a due time, and `reference/internal/lease/poller.go` dispatches it to a worker on any
      instance.
    public-report: https://github.com/aws-powertools/powertools-lambda-python/issues/4759

  - name: lease-expires
    mistake: The lock expires while the first request is still running
    scenario: |
      Claims expire, so a crash can't block a key, and an instance that finds an expired claim restarts the operation.
      But an expired lease proves only that time has passed. The first request may be slow, or may have charged
      already.
    fix: |
      In `resumeOperation`, keep the operation's id: return `s.advanceOperation` of the unmodified operation. The
      provider key is derived from that id, so the provider deduplicates the calls of both lease holders. A longer
      lease would only make the double charge less frequent.
    reference: |
      `TakeOver` in `reference/payment/lifecycle.go` treats an inherited call as possibly sent, and the fencing token
      in `reference/internal/store/sql/save.sql` rejects the previous lease holder's writes.

  - name: pending-as-success
    mistake: A duplicate of an unfinished payment gets a success response
    scenario: |
      A duplicate arrives while the first request's provider call is in flight. The key exists, so the service
      responds with "succeeded". The shop ships the order, and then the card is declined.
    fix: |
      In `handleUnfinishedOperation`, report only the stored state. If `existingOp.State` is `pending`, return
      `existingOp` unchanged, which is a 202. Otherwise return `s.takeOverOperation(ctx, existingOp)`, which results in
      a 409 while the first request holds its lease.
    reference: |
      `GetResult` in `reference/internal/store/idempotency.go` replays only a stored final response. Until then it
      returns 409 or 202.

  - name: duplicate-refused
    mistake: A duplicate of an unfinished payment gets a final refusal
    scenario: |
      A client times out and retries while its first request is still running. The first request has reserved the
      amount, so the retry is refused, as with "insufficient funds". The client believes the refusal and pays another
      way, and then the first request succeeds.
    fix: |
      In `handleUnfinishedOperation`, return the result of `s.takeOverOperation(ctx, existingOp)` unchanged. Its
      `errInFlight` becomes a 409, which tells the client to retry with the same key.
    reference: |
      `InFlight` in `reference/internal/httpresponse/httpresponse.go` is a 409 with a code of its own, which no refusal
      has.

  - name: memory-queue
    faults: [process]
    mistake: Accepted work is queued in memory and lost when the process exits
    scenario: |
      To reduce latency, the service responds with 202 and sends the charge to a channel. A deploy or a crash discards
      the channel's contents. The client has received "accepted" and doesn't retry, so the payment is never made.
    fix: |
      The table is already a queue: each admitted operation has a lease. Remove the channel. Make `runWorker` call
      `s.resumeExpiredOperations(ctx)` every `s.leaseDuration` until `ctx` is done. In `handleUnfinishedOperation`, call
      `s.takeOverOperation` unless `existingOp.State` is `pending`. `startOperation` can still respond with 202 after
      `s.admitOperation`.
    reference: |
      The payment's row is its queue entry (`reference/internal/lease/lease.go`), so accepting and queueing are one write.

  - name: job-claim-lost
    mistake: A job is claimed with no expiry
    scenario: |
      A worker marks a job as running and receives it in the response. The claim commits, but its response is lost, so
      the worker polls again. No worker has the job, and none may claim it. The accepted payment is never made.
    fix: |
      Set the lease in the statement that claims the job. Make `runWorker` call `s.resumeExpiredOperations(ctx)` every
      `s.leaseDuration` until `ctx` is done. A claim whose response is lost then expires, and is claimed again.
      `runClaimedOperation` is no longer needed, and `startOperation` can still respond with 202.
    reference: |
      Every claim in `reference/internal/lease/lease.go` has an expiry, after which any worker can take the payment.

  - name: first-page-only
    operations: [pay]
    mistake: Declined work fills the only page that the worker reads
    scenario: |
      The worker reads the oldest unsuccessful operations, and skips those that it can't resume. Declined operations
      never leave that list. Once there is a page of them, the worker sees no other operation, and reports no error.
    fix: |
      In `runWorker`, call `s.resumeExpiredOperations(ctx)`. Its query applies every condition before the `LIMIT`, and
      each poll moves its rows to the end of the queue.
    reference: |
      `leaseDueRows` in `reference/internal/lease/poller.go` reads only the rows that are due, and a finished row has no due time.

  - name: pool-deadlock
    operations: [pay]
    mistake: A request waits for a second connection while it holds one
    scenario: |
      A transaction locks the account, and a helper function then takes its own connection from the pool. In a burst,
      the requests that wait for the lock hold every connection. The lock's owner never gets its second one.
    fix: |
      In `startOperation`, run the second statement on `tx`. A request must hold at most one connection, and each wait
      for a connection or a lock needs a timeout.
    reference: |
      `RunTransaction` in `reference/internal/store/db.go` passes its connection to the callback as the store to use.

  - name: job-before-commit
    operations: [pay]
    mistake: A job is enqueued before its transaction commits
    scenario: |
      The request writes the payment in a transaction, and enqueues its job on another connection. The commit is slow,
      so the worker runs first, finds nothing to charge, and deletes the job. The client has received "accepted", and
      the payment is never made.
    fix: |
      In `startOperation`, insert the job with `txCtx`, so that it becomes visible together with the operation.
      `runWorker` and `handleUnfinishedOperation` need no change. With a broker, write the job to such a table and
      publish it from there.
    reference: |
      The payment's row is its queue entry (`reference/internal/lease/lease.go`), so no worker sees it before its commit.

  - name: commit-retried
    mistake: A COMMIT whose response was lost is retried
    scenario: |
      The connection fails during COMMIT, the driver reports an error, and the service retries the transaction. The
      first attempt had committed. The amount is recorded twice.
    fix: |
      A COMMIT can also have an unknown outcome, so make the write idempotent. In `saveOutcome`, use `openCondition`
      instead of the condition on attempts: the first write makes the operation final, and a second matches no row.
    reference: |
      `reference/internal/store/sql/save.sql` increments the fencing token that it checks, so the same write can't
      match twice.
