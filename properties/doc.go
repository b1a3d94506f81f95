// Package properties is the oracle: it checks the exactly-once invariants, as pure functions of a history.
//
// # The model
//
// An operation is one payload that one caller sends under one idempotency key, in any number of attempts.
// A correct service satisfies six requirements:
//
//  1. Identity. An operation that is applied binds its key to its payload. One that fails may release the key.
//     If the contract compares no payloads, another payload under a bound key may get the first result, but is not applied.
//     Different keys, or different callers, identify different operations with different results. That includes a decline:
//     a new key gets a new attempt at the provider or the service's own refusal, never the replay of an earlier decline.
//  2. At most once. An operation is applied at most once, at any time after its first attempt starts. To apply it is to
//     produce the kinds of effect, record and balance change of its baseline. Their amounts and currency are the request's,
//     after the fees and conversions that the target declares. Only the net change counts: the service may
//     reverse an effect and produce it again. With once-per-order, an order's payments count as one operation.
//  3. Accurate responses. A success means that the operation is applied, and a final refusal that it isn't. An
//     acceptance means that it will be applied or will fail. Any other response carries no information.
//     A retry of an applied operation returns the same result, and a concurrent one may return the in-flight response.
//     An error that may be either a refusal or a server error, as in GraphQL, is retried. If it persists, it is a refusal.
//     "Duplicate" is an acceptance if the key has one payload and the operation has no cause to be refused.
//  4. Preconditions. An operation is applied only if the payment's state allows it: a capture within its hold and
//     before a void, a refund within the charged amount, and each effect after its prerequisite.
//  5. Consistent state. The records and the balance describe the applied operations, and a final record stays final.
//  6. Progress. After the last fault, each retried operation gets a final response, and each operation that was accepted or
//     partly applied completes or fails. A service that a fault left unable to determine an outcome may park it.
//     A burst of requests is such a fault. The decline of one order excuses nothing on another order.
//     If the provider repeats an uninformative response to every retry, an operation that is parked, or has moved no money,
//     needs no final response. One that has moved money must be reconciled or parked.
//
// A provider can also take a success back, or approve only a part of an amount:
//
//   - A late failure leaves the earlier responses accurate, and removes its effect from the net change. If the provider reports
//     it, the records and the balance must stop showing the effect. A final record may then change, and the key may be released.
//   - A dispute may be ignored, or be recorded once. Once it is reported, its amount can no longer be refunded.
//   - A partial approval applies the operation for the approved amount. The service may record that amount, obtain the
//     remainder with one more call, reverse the part, or leave the record open.
//
// The same requirements cover what follows from a payment:
//
//   - If a customer pays at the provider, the operation's acknowledgement only opens a checkout. It counts as an acceptance once
//     the customer has paid, and carries no information before. If the customer only approves, and the service then requests
//     the payment, the approval may stay unused after it has expired, or if the browser's return is missing or fails.
//   - An operation pays each of its recipients once. The shares don't exceed its amount, and a failed payout leaves the balance unchanged.
//   - Requirement 5 holds for each account and for their total, and no operation takes an account below its minimum.
//   - A side effect occurs once for each successful trigger, and never without one. It may be missing once the payment is taken back.
//     A call whose receiver has no keys may be repeated or omitted after a fault that interrupts the service.
//
// Once the clock has been advanced, an order or a hold may expire. A follow-up may then be refused, and a late payment may be
// accepted or refunded. A recurring operation has one more charge for each period that has begun.
//
// Two more requirements concern the service's output: it limits its provider calls, and it logs no card data.
// The target's own invariants must hold once a plan has settled.
// All other behaviour is policy: status codes, whether a duplicate blocks or is rejected, whether errors are saved.
//
// A history is a partial observation. Responses are lost, one status code has several meanings, an effect doesn't
// identify its operation, and a target may have no ledger, lookup or balance. The oracle therefore reports a
// contradiction only if no correct service could have produced the history. Each exemption in this package describes
// one such correct behaviour. [Firmness] states whether later events can still resolve a finding.
// The oracle makes two assumptions: a decline is visible in a response, the ledger or a record's status,
// and a client acts only on a payment whose id it received in a response.
//
// # The stages
//
// Each stage reads the results of the earlier stages and never modifies them.
//
//  1. Classify (classify.go) derives each operation's outcome from its responses alone.
//  2. Attribute (attribute*.go) assigns ledger effects, records and the balance change to operations, choosing the
//     assignment that favours the service. If that leaves a contradiction, the other choices of which refunds are the service's
//     own compensations are tried too. Its results are the surplus and the missing effects.
//     An [EffectRule] describes each type of effect.
//  3. Check (check*.go) has one function for each property, which compares outcomes with attributions.
package properties
