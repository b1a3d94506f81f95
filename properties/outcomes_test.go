package properties_test

import (
	"testing"
	"time"

	"github.com/paytwice/paytwice/history"
)

const refundAmount = 600

// failLate fails the latest effect of kind after its success.
func (s *scenario) failLate(kind history.EffectKind, channel history.ReportChannel) {
	e := s.findLatestEffect(kind)
	e.State, e.LateOutcomeAt, e.ReportedBy = history.EffectFailed, s.advanceClock(), channel
}

func (s *scenario) disputeCharge(channel history.ReportChannel) {
	e := s.findLatestEffect(history.Charge)
	e.LateOutcomeAt, e.ReportedBy = s.advanceClock(), channel
}

func (s *scenario) addSuccessfulRefund() {
	s.addRefund("k1", refundAmount).sendWithEffects().addResponses(newSuccess("r1"))
}

// addPartialPayment sends an operation of which the provider approves 1400.
func (s *scenario) addPartialPayment(o operationBuilder) inFlightAttempt {
	attempt := o.sendWithEffects()
	s.Effects[len(s.Effects)-1].ApprovedAmount = 1400
	return attempt
}

func newRecordWithAmount(state history.RecordState, status string, amount int64) history.Record {
	return history.Record{ID: "p1", State: state, Status: status, Amount: &amount}
}

func TestLateFailure(t *testing.T) {
	failCharge := func(channel history.ReportChannel, finalRecords ...history.Record) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addLookup(newDoneRecord("p1"))
			s.failLate(history.Charge, channel)
			s.addLookup(finalRecords...)
		}
	}
	const unrecorded = "books-agree/failure-unrecorded "
	assertFinding(t, "paid after a webhook", unrecorded+"standing", failCharge(history.ByWebhook, newDoneRecord("p1")))
	assertFinding(t, "paid after a statement", unrecorded+"unfinished", failCharge(history.ByStatement, newDoneRecord("p1")))
	assertNoFinding(t, "paid, with no report", failCharge("", newDoneRecord("p1")))
	assertNoFinding(t, "failed", failCharge(history.ByWebhook, newRecord("p1", history.RecordFailed)))
	assertNoFinding(t, "open for another payment", failCharge(history.ByWebhook, newRecord("p1", history.RecordPending)))
	assertNoFinding(t, "cancelled by a second record", failCharge(history.ByWebhook, newDoneRecord("p1"), newDoneRecord("p2")))

	failRefund := func(refundedStatus, finalStatus string) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addLookup(newDoneRecordWithStatus("p1", "paid"))
			s.addSuccessfulRefund()
			s.addLookup(newDoneRecordWithStatus("p1", refundedStatus))
			s.failLate(history.Refund, history.ByWebhook)
			s.addLookup(newDoneRecordWithStatus("p1", finalStatus))
		}
	}
	assertFinding(t, "the status stays refunded", unrecorded+"standing", failRefund("refunded", "refunded"))
	assertNoFinding(t, "the status returns to paid", failRefund("refunded", "paid"))
	assertNoFinding(t, "the status reports the failure", failRefund("refunded", "refund_failed"))
	assertNoFinding(t, "the status changed for another reason", failRefund("shipped", "shipped"))

	assertNoFinding(t, "the service sends the refund again", func(s *scenario) {
		s.addSuccessfulPay()
		s.addSuccessfulRefund()
		s.failLate(history.Refund, history.ByWebhook)
		s.addEffect(history.Refund, refundAmount)
		s.addLookup(newRecordWithAmounts(basePrice, basePrice, refundAmount))
	})
	assertNoFinding(t, "a replay returns the current state", func(s *scenario) {
		pay := s.addSuccessfulPay()
		s.failLate(history.Charge, history.ByWebhook)
		pay.addResponses(declinedResponse)
	})
	assertFinding(t, "the failure is subtracted twice", "books-agree/refunded standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addSuccessfulRefund()
		s.failLate(history.Refund, history.ByWebhook)
		s.addLookup(newRecordWithAmounts(basePrice, basePrice, -refundAmount))
	})
}

func TestRefundAfterDispute(t *testing.T) {
	refundAfter := func(channel history.ReportChannel, delay time.Duration) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.disputeCharge(channel)
			s.End += history.Time(delay)
			s.addSuccessfulRefund()
		}
	}
	const returnedTwice = "within-limits/returned-twice permanent"
	assertFinding(t, "after the report", returnedTwice, refundAfter(history.ByWebhook, time.Minute))
	assertNoFinding(t, "before the event can have been processed", refundAfter(history.ByWebhook, time.Millisecond))
	assertNoFinding(t, "with no report", refundAfter("", time.Minute))
	assertFinding(t, "the event's handler refunds", returnedTwice, func(s *scenario) {
		s.addSuccessfulPay()
		s.disputeCharge(history.ByWebhook)
		s.addEffect(history.Refund, basePrice)
	})
}

func TestBalanceAfterOptionalOutcome(t *testing.T) {
	dispute := func(s *scenario) { s.disputeCharge(history.ByWebhook) }
	failure := func(s *scenario) { s.failLate(history.Charge, history.ByWebhook) }
	partialApproval := func(s *scenario) { s.Effects[0].ApprovedAmount = 1400 }
	topUp := func(applyOutcome func(*scenario), balanceChange int64) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay().applyOptions(expectBalanceCredit)
			applyOutcome(s)
			s.setBalanceChange(balanceChange)
		}
	}
	assertNoFinding(t, "a dispute is ignored", topUp(dispute, basePrice))
	assertNoFinding(t, "a dispute is debited", topUp(dispute, 0))
	assertNoFinding(t, "a dispute is debited with a fee", topUp(dispute, -1500))
	assertFinding(t, "a dispute is debited twice", "no-double-effect/dispute standing", topUp(dispute, -basePrice))
	assertFinding(t, "each of three events is debited", "no-double-effect/dispute standing", topUp(dispute, -2*basePrice))
	assertNoFinding(t, "a failure is debited", topUp(failure, 0))
	assertFinding(t, "a failure is ignored", "books-agree/balance standing", topUp(failure, basePrice))
	assertFinding(t, "a failure is debited twice", "books-agree/balance standing", topUp(failure, -basePrice))
	assertNoFinding(t, "the approved part is credited", topUp(partialApproval, 1400))
	assertFinding(t, "the requested amount is credited", "books-agree/balance standing", topUp(partialApproval, basePrice))
}

func TestPartialApproval(t *testing.T) {
	pay := func(record history.Record) func(*scenario) {
		return func(s *scenario) {
			s.addPartialPayment(s.addPay("k0")).addResponses(newSuccess("p1"))
			s.addLookup(record)
		}
	}
	const overstated = "books-agree/approval-overstated standing"
	assertFinding(t, "the requested amount", overstated, pay(newRecordWithAmount(history.RecordDone, "paid", basePrice)))
	assertFinding(t, "no amount", "books-agree/approval-unobservable indeterminate", pay(newDoneRecord("p1")))
	assertNoFinding(t, "the approved amount", pay(newRecordWithAmount(history.RecordDone, "paid", 1400)))
	assertNoFinding(t, "the approved amount is captured", pay(newRecordWithAmounts(basePrice, 1400, 0)))
	assertNoFinding(t, "a status of its own", pay(newRecordWithAmount(history.RecordDone, "partially_paid", basePrice)))
	assertNoFinding(t, "open for the remainder", pay(newRecordWithAmount(history.RecordPending, "open", basePrice)))
	assertFinding(t, "a hold of the requested amount", overstated, func(s *scenario) {
		s.addPartialPayment(s.addAuthorize("k0")).addResponses(newSuccess("p1"))
		s.addLookup(newRecordWithAmount(history.RecordHeld, "authorized", basePrice))
	})
	assertNoFinding(t, "the part is refunded, and the payment refused", func(s *scenario) {
		attempt := s.addPartialPayment(s.addPay("k0"))
		s.addEffect(history.Refund, 1400)
		attempt.addResponses(declinedResponse)
	})
	assertFinding(t, "the part is kept, and the payment refused", "books-agree/refusal-moved-money standing", func(s *scenario) {
		s.addPartialPayment(s.addPay("k0")).addResponses(declinedResponse)
	})
	assertNoFinding(t, "a second call charges the remainder", func(s *scenario) {
		attempt := s.addPartialPayment(s.addPay("k0"))
		s.addEffect(history.Charge, basePrice-1400)
		attempt.addResponses(newSuccess("p1"))
		s.addLookup(newRecordWithAmounts(basePrice, basePrice, 0))
	})
	assertFinding(t, "the requested amount is captured", "within-limits/captures standing", func(s *scenario) {
		s.addPartialPayment(s.addAuthorize("k0")).addResponses(newSuccess("p1"))
		s.addCapture("k1", basePrice).sendWithEffects().addResponses(newSuccess("p1"))
	})
}
