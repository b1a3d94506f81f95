package properties_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

func TestASecondChargeIsNotAttributedToAKeyThatWasSentLater(t *testing.T) {
	s := newScenario()
	s.addPay("k1").applyOptions(markAbandoned).sendWithEffects().addResponses(serverErrorResponse)
	s.addCharge()
	s.addPay("k2").sendWithEffects().addResponses(newSuccess("p2"))
	findings := properties.EvaluateHistory(s.History).Findings
	require.Len(t, findings, 1)
	assert.Contains(t, findings[0].Why, "key k1 is one operation")
}

func TestDoubleCaptureInTheLedger(t *testing.T) {
	const expected = "no-double-capture/charge standing"
	assertFinding(t, "the retry charges again", expected, func(s *scenario) {
		s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse).sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "the retry finds the charge", func(s *scenario) {
		s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse, newSuccess("p1"))
	})
	assertFinding(t, "one attempt charges twice and reports success", expected, func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addLookup(newDoneRecord("p1"))
	})
	assertFinding(t, "the operation is abandoned", expected, func(s *scenario) {
		s.addPay("k1").applyOptions(markAbandoned).sendWithEffects().addResponses(noResponse)
		s.addCharge()
	})
	assertFinding(t, "the second charge is for another amount", expected, func(s *scenario) {
		s.addSuccessfulPay()
		s.addEffect(history.Charge, basePrice+1)
	})
	assertFinding(t, "a parked record doesn't exempt a duplicate", expected, func(s *scenario) {
		s.injectFault("lose-reply", history.Provider)
		s.addPay("k1").sendWithEffects().addResponses(newAcceptance("p1"))
		s.addCharge()
		s.addLookup(newRecord("p1", history.RecordParked))
	})
	assertFinding(t, "an identical payment that was sent later can't own the charge", expected, func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addPay("k2").applyOptions(markAbandoned).addResponses(noResponse)
	})
	assertNoFinding(t, "an identical payment whose response was lost may own the charge", func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k2").applyOptions(markAbandoned).sendWithEffects().addResponses(noResponse)
	})
	assertNoFinding(t, "a decline and then a charge", func(s *scenario) {
		firstAttempt := s.addPay("k1").sendRequest()
		s.addDecline()
		firstAttempt.addResponses(declinedResponse).sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertFinding(t, "two captures of one hold under one key", expected, func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", 600).sendWithEffects().addResponses(noResponse).sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertFinding(t, "orders that are correlated by time", expected, func(s *scenario) {
		s.Settings.CorrelatesByTime = true
		s.addSuccessfulPay()
		s.addOrder()
		s.addPay("k2").sendWithEffects().addResponses(noResponse).sendWithEffects().addResponses(newSuccess("p2"))
	})
}

func TestCompensation(t *testing.T) {
	assertNoFinding(t, "charge, reverse, charge", func(s *scenario) {
		pay := s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse)
		s.reverseEffect(history.Charge)
		pay.sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "charge, charge, refund", func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addEffect(history.Refund, basePrice)
	})
	assertNoFinding(t, "charge, refund, charge, and then a client refund whose response is lost", func(s *scenario) {
		pay := s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse)
		s.addEffect(history.Refund, basePrice).Parent = "e0"
		pay.sendWithEffects().addResponses(newSuccess("p1"))
		s.addRefund("k2", basePrice).applyOptions(markAbandoned).sendWithEffects().addResponses(noResponse)
		s.addLookup(newRecordWithAmounts(basePrice, basePrice, basePrice))
	})
	assertNoFinding(t, "charge, void, charge", func(s *scenario) {
		pay := s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse)
		s.addEffect(history.Void, basePrice).Parent = "e0"
		pay.sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "hold and capture, refund, hold and capture", func(s *scenario) {
		pay := s.addPay("k1").applyOptions(expectHoldAndCapture).sendWithEffects().addResponses(serverErrorResponse)
		s.addEffect(history.Refund, basePrice)
		pay.sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "one hold captured twice, and once refunded", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", basePrice).sendWithEffects().addResponses(noResponse).sendWithEffects().addResponses(newSuccess("p1"))
		s.addEffect(history.Refund, basePrice)
	})
	for _, amount := range []int64{600, basePrice} {
		assertNoFinding(t, "the client's refund never arrived, so the ledger's refund is a compensation", func(s *scenario) {
			s.addSuccessfulPay()
			s.addCharge()
			s.addRefund("k1", amount).applyOptions(markAbandoned).addResponses(noResponse)
			s.addEffect(history.Refund, basePrice)
		})
	}
	assertNoFinding(t, "the compensated attempt keeps its record", func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addEffect(history.Refund, basePrice)
		s.addLookup(newDoneRecord("p1"), newDoneRecordWithStatus("p2", "refunded"))
	})
	assertFinding(t, "the compensated attempt's record has the paid status", "books-agree/records standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addEffect(history.Refund, basePrice)
		s.addLookup(newDoneRecord("p1"), newDoneRecord("p2"))
	})

	const expected = "no-double-capture/charge standing"
	assertFinding(t, "the duplicate charge is only partly refunded", expected, func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addEffect(history.Refund, basePrice/2)
	})
	assertFinding(t, "the client requested the refund", expected, func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addRefund("k1", basePrice).sendWithEffects().addResponses(newSuccess("r1"))
	})
	assertFinding(t, "the refund was declined", expected, func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge()
		s.addEffect(history.Refund, basePrice).State = history.EffectFailed
	})
}

func TestOncePerOrder(t *testing.T) {
	payWithBothKeys := func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k2").sendWithEffects().addResponses(newSuccess("p2"))
	}
	assertNoFinding(t, "two keys are two payments", payWithBothKeys)
	assertFinding(t, "two keys pay an order that is declared once per order", "no-double-capture/charge standing", func(s *scenario) {
		s.Settings.IsOncePerOrder = true
		payWithBothKeys(s)
	})
	assertFinding(t, "only the responses show the violation", "no-double-capture/ids permanent", func(s *scenario) {
		s.disableLedger()
		s.Settings.IsOncePerOrder = true
		payWithBothKeys(s)
	})
	for _, secondResponse := range []response{newSuccess("p1"), conflictResponse, newRefusal(400), mismatchResponse} {
		assertNoFinding(t, "the second key is rejected, or receives the first payment", func(s *scenario) {
			s.Settings.IsOncePerOrder = true
			s.addSuccessfulPay()
			s.addPay("k2").addResponses(secondResponse, secondResponse)
			s.addLookup(newDoneRecord("p1"))
		})
	}
	assertNoFinding(t, "an abandoned operation paid the order, so the retried operation receives 409s", func(s *scenario) {
		s.Settings.IsOncePerOrder = true
		retriedPay := s.addPay("k1").addResponses(noResponse)
		s.addPay("k2").applyOptions(markAbandoned).sendWithEffects().addResponses(noResponse)
		retriedPay.addResponses(conflictResponse, conflictResponse)
	})
	for _, hasLedger := range []bool{true, false} {
		assertNoFinding(t, "paid again after a void", func(s *scenario) {
			s.Settings.HasLedger, s.Settings.IsOncePerOrder = hasLedger, true
			s.addSuccessfulAuthorize()
			s.addVoid("k1").sendWithEffects().addResponses(newSuccess("p1"))
			s.addAuthorize("k2").sendWithEffects().addResponses(newSuccess("p2"))
		})
	}
	assertNoFinding(t, "an abandoned payment is charged, compensated and charged, so another payment receives 409s", func(s *scenario) {
		s.Settings.IsOncePerOrder = true
		s.addSuccessfulAuthorize()
		s.addVoid("k1").sendWithEffects().addResponses(newSuccess("p1"))
		retriedPay := s.addPay("k2").addResponses(noResponse)
		abandonedPay := s.addPay("k3").applyOptions(markAbandoned).sendWithEffects().addResponses(serverErrorResponse)
		chargeID := s.findLatestEffect(history.Charge).ID
		s.addEffect(history.Refund, basePrice).Parent = chargeID
		abandonedPay.sendWithEffects().addResponses(noResponse)
		retriedPay.addResponses(conflictResponse, conflictResponse)
	})
	buildSecondPayment := func(refundedAmount int64) func(*scenario) {
		return func(s *scenario) {
			s.Settings.IsOncePerOrder = true
			s.addSuccessfulPay()
			s.addRefund("k1", refundedAmount).sendWithEffects().addResponses(newSuccess("r1"))
			s.addPay("k2").sendWithEffects().addResponses(newSuccess("p2"))
			s.addLookup(newDoneRecord("p1"), newDoneRecord("p2"))
		}
	}
	assertNoFinding(t, "paid again after a full refund", buildSecondPayment(basePrice))
	assertFinding(t, "paid again after a partial refund", "no-double-capture/charge standing", buildSecondPayment(600))
}

func TestOrderPaidWithoutKey(t *testing.T) {
	for _, secondResponse := range []response{newSuccess("p1"), conflictResponse, newRefusal(400), mismatchResponse} {
		assertNoFinding(t, "two concurrent attempts", func(s *scenario) {
			s.useOrderRecord()
			firstAttempt := s.addPay("").sendWithEffects()
			firstAttempt.operationBuilder.addResponses(secondResponse)
			firstAttempt.addResponses(newSuccess("p1"), secondResponse)
			s.addLookup(newDoneRecord("o1"))
		})
		assertNoFinding(t, "a retry after a lost response", func(s *scenario) {
			s.useOrderRecord()
			s.addPay("").sendWithEffects().addResponses(noResponse, secondResponse)
			s.addLookup(newDoneRecord("o1"))
		})
	}
	assertFinding(t, "both concurrent attempts charge", "no-double-capture/charge standing", func(s *scenario) {
		s.useOrderRecord()
		firstAttempt := s.addPay("").sendWithEffects()
		firstAttempt.sendWithEffects().addResponses(newSuccess("p1"))
		firstAttempt.addResponses(newSuccess("p1"))
	})
	assertFinding(t, "the paid order stays open", "no-lost-operation/pending unfinished", func(s *scenario) {
		s.useOrderRecord()
		s.addPay("").sendWithEffects().addResponses(noResponse, newRefusal(400))
		s.addLookup(newRecord("o1", history.RecordPending))
	})
	assertNoFinding(t, "the declined order stays open", func(s *scenario) {
		s.useOrderRecord()
		s.addPay("").addResponses(declinedResponse)
		s.addDecline()
		s.addLookup(newRecord("o1", history.RecordPending))
	})
	assertFinding(t, "the declined order is marked paid", "books-agree/record-without-money standing", func(s *scenario) {
		s.useOrderRecord()
		s.addPay("").addResponses(declinedResponse)
		s.addDecline()
		s.addLookup(newDoneRecord("o1"))
	})
}

func TestDuplicatesWithoutLedger(t *testing.T) {
	assertFinding(t, "two ids", "no-double-capture/ids permanent", buildWithoutLedger(func(s *scenario) { s.addPay("k1").addResponses(newSuccess("1"), newSuccess("2")) }))
	assertFinding(t, "two jobs", "no-double-capture/ids permanent", buildWithoutLedger(func(s *scenario) { s.addPay("k1").addResponses(newAcceptance("1"), newAcceptance("2")) }))
	assertFinding(t, "a plain write", "no-double-effect/ids permanent", buildWithoutLedger(func(s *scenario) { s.addWrite("k1").addResponses(newSuccess("1"), newSuccess("2")) }))
	assertNoFinding(t, "one id", buildWithoutLedger(func(s *scenario) { s.addPay("k1").addResponses(noResponse, newSuccess("1"), newSuccess("1")) }))
	assertNoFinding(t, "a job and then its result", buildWithoutLedger(func(s *scenario) { s.addPay("k1").addResponses(newAcceptance("job"), newSuccess("1")) }))
	assertNoFinding(t, "a job that failed and was restarted", buildWithoutLedger(func(s *scenario) {
		s.addPay("k1").addResponses(newAcceptance("1"), newAcceptance("2"))
		s.addLookup(newRecord("1", history.RecordFailed), newDoneRecord("2"))
	}))

	const expectedRecordFinding = "no-double-capture/records standing"
	assertFinding(t, "two records", expectedRecordFinding, buildWithoutLedger(func(s *scenario) {
		s.addPay("k1").addResponses(noResponse, newSuccess("2"))
		s.addLookup(newDoneRecord("1"), newDoneRecord("2"))
	}))
	assertFinding(t, "two records with no id or status", expectedRecordFinding, buildWithoutLedger(func(s *scenario) {
		s.addPay("k1").addResponses(noResponse, newSuccess("2"))
		s.addLookup(recordWithoutStatus, recordWithoutStatus)
	}))
	assertNoFinding(t, "a crashed attempt left a pending record", buildWithoutLedger(func(s *scenario) {
		s.addPay("k1").addResponses(noResponse, newSuccess("2"))
		s.addLookup(newRecord("1", history.RecordPending), newDoneRecord("2"))
	}))
	assertNoFinding(t, "each declined attempt left a record with no status", buildWithoutLedger(func(s *scenario) {
		s.addPay("k1").addResponses(declinedResponse, declinedResponse, newSuccess("3"))
		s.addLookup(recordWithoutStatus, recordWithoutStatus, recordWithoutStatus)
	}))
	expectTwoRecords := func(o *history.Operation) { o.Baseline.RecordCount = 2 }
	assertNoFinding(t, "two records in the baseline", buildWithoutLedger(func(s *scenario) {
		s.addPay("k1").applyOptions(expectTwoRecords).addResponses(noResponse, newSuccess("1"))
		s.addLookup(recordWithoutStatus, recordWithoutStatus)
	}))
	assertFinding(t, "twice the baseline's records", expectedRecordFinding, buildWithoutLedger(func(s *scenario) {
		s.addPay("k1").applyOptions(expectTwoRecords).addResponses(noResponse, newSuccess("1"))
		s.addLookup(recordWithoutStatus, recordWithoutStatus, recordWithoutStatus, recordWithoutStatus)
	}))
}

func TestBalanceChange(t *testing.T) {
	buildBalanceChange := func(change int64, responses ...response) func(*scenario) {
		return func(s *scenario) {
			s.disableLedger()
			s.addPay("k1").applyOptions(expectBalanceCredit, markAbandoned).addResponses(responses...)
			s.setBalanceChange(change)
		}
	}
	assertNoFinding(t, "the balance changes once", buildBalanceChange(basePrice, noResponse, newSuccess("1")))
	assertNoFinding(t, "an unknown outcome that was applied", buildBalanceChange(basePrice, noResponse))
	assertNoFinding(t, "an unknown outcome that wasn't applied", buildBalanceChange(0, noResponse))
	assertFinding(t, "the balance changes twice", "no-double-capture/balance standing", buildBalanceChange(2*basePrice, noResponse, newSuccess("1")))
	assertFinding(t, "the balance changes twice, with no response", "no-double-capture/balance standing", buildBalanceChange(2*basePrice, noResponse))
	assertFinding(t, "the balance is unchanged after a success", "books-agree/balance standing", buildBalanceChange(0, newSuccess("1")))
	assertFinding(t, "the balance changes after a refusal", "books-agree/balance standing", buildBalanceChange(basePrice, declinedResponse))
	assertNoFinding(t, "a partial capture releases the remainder", func(s *scenario) {
		s.disableLedger()
		s.addSuccessfulAuthorize().applyOptions(expectBalanceCredit)
		s.addCapture("k1", 600).addResponses(newSuccess("p1"))
		s.setBalanceChange(600)
	})
}

func TestDuplicateEffects(t *testing.T) {
	assertFinding(t, "two holds", "no-double-effect/hold standing", func(s *scenario) {
		s.addAuthorize("k1").sendWithEffects().addResponses(noResponse).sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "the first hold is released", func(s *scenario) {
		authorize := s.addAuthorize("k1").sendWithEffects().addResponses(noResponse)
		s.addEffect(history.Void, basePrice)
		authorize.sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "the first hold is released by a void with no parent", func(s *scenario) {
		authorize := s.addAuthorize("k1").sendWithEffects().addResponses(noResponse)
		s.addEffect(history.Void, basePrice).Parent = ""
		authorize.sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertFinding(t, "an open hold remains in addition to the captured hold", "no-double-effect/hold standing", func(s *scenario) {
		pay := s.addPay("k1").applyOptions(expectHoldAndCapture).addResponses(noResponse)
		s.addEffect(history.Hold, basePrice)
		pay.sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "an open hold, and then another payment's captured hold", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addPay("k1").applyOptions(expectHoldAndCapture).sendWithEffects().addResponses(newSuccess("p2"))
	})
	assertNoFinding(t, "a charge, and then another payment's hold", func(s *scenario) {
		s.addSuccessfulPay()
		s.addAuthorize("k1").applyOptions(markAsync).sendWithEffects().addResponses(newAcceptance("p2"))
	})
	assertNoFinding(t, "of two identical holds, the first stays open and the second is captured", func(s *scenario) {
		s.addAuthorize("k1").sendWithEffects().addResponses(noResponse, newSuccess("p0"))
		s.addSuccessfulAuthorize()
		s.addCapture("k2", basePrice).sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "a capture belongs to the operation that could use its hold", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addPay("k1").applyOptions(expectHoldAndCapture, markAbandoned).addResponses(noResponse)
		s.addCapture("k2", basePrice).applyOptions(markAbandoned).sendWithEffects().addResponses(noResponse)
		s.addLookup(newDoneRecord("p1"))
	})
	assertFinding(t, "two refunds", "no-double-effect/refund standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k1", 600).sendWithEffects().addResponses(noResponse).sendWithEffects().addResponses(newSuccess("r1"))
	})
	assertFinding(t, "two full refunds", "no-double-effect/refund standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k1", basePrice).sendWithEffects().addResponses(noResponse).sendWithEffects().addResponses(newSuccess("r1"))
	})
	assertNoFinding(t, "two equal refunds under two keys", func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k1", 600).sendWithEffects().addResponses(newSuccess("r1"))
		s.addRefund("k2", 600).sendWithEffects().addResponses(newSuccess("r2"))
	})
	buildPostings := func(postingCount int) func(*scenario) {
		return func(s *scenario) {
			pay := s.addPay("k1").applyOptions(expectPosting).sendRequest()
			for range postingCount {
				s.addEffect(history.Post, basePrice)
			}
			s.addCharge()
			pay.addResponses(newSuccess("p1"))
		}
	}
	assertNoFinding(t, "one posting", buildPostings(1))
	assertFinding(t, "two postings", "no-double-effect/posting standing", buildPostings(2))

	buildPeriods := func(periodCount int) func(*scenario) {
		return func(s *scenario) {
			s.addPay("k1").applyOptions(setThreePeriods).addResponses(newAcceptance("s1"))
			for range periodCount {
				s.addCharge()
			}
		}
	}
	assertNoFinding(t, "three periods", buildPeriods(3))
	assertFinding(t, "four periods", "no-double-effect/charge standing", buildPeriods(4))
	assertFinding(t, "two periods", "no-lost-operation/no-effect unfinished", buildPeriods(2))
}
