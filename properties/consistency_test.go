package properties_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

func TestOutcomesAgainstTheLedger(t *testing.T) {
	const expectedFinding = "books-agree/success-without-money standing"
	assertFinding(t, "no charge", expectedFinding, func(s *scenario) { s.addPay("k1").addResponses(newSuccess("p1")) })
	assertFinding(t, "no hold", expectedFinding, func(s *scenario) { s.addAuthorize("k1").addResponses(newSuccess("p1")) })
	assertFinding(t, "the charge is reversed after the success response", expectedFinding, func(s *scenario) {
		s.addSuccessfulPay()
		s.reverseEffect(history.Charge)
	})
	assertNoFinding(t, "a refund is implemented as a reversal", func(s *scenario) {
		s.addSuccessfulPay()
		refund := s.addRefund("k1", basePrice).sendRequest()
		s.reverseEffect(history.Charge)
		refund.addResponses(newSuccess("r1"))
	})
	assertFinding(t, "two refunds share a provider key", expectedFinding, func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k1", 400).sendWithEffects().addResponses(newSuccess("r1"))
		s.addRefund("k2", 500).addResponses(newSuccess("r2"))
	})
	assertNoFinding(t, "a 200 that means already captured", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", basePrice).sendWithEffects().addResponses(newSuccess("p1"))
		s.addCapture("k2", basePrice).addResponses(newSuccess("p1"))
	})
	buildVoidAfterCapture := func(capturedAmount int64) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulAuthorize()
			s.addCapture("k1", capturedAmount).sendWithEffects().addResponses(newSuccess("p1"))
			s.addVoid("k2").addResponses(newSuccess("p1"))
		}
	}
	assertFinding(t, "a void of a fully captured hold", expectedFinding, buildVoidAfterCapture(basePrice))
	assertNoFinding(t, "a void of a remainder that the provider released automatically", buildVoidAfterCapture(600))
	assertFinding(t, "a void that leaves a second hold", "no-double-effect/hold standing", func(s *scenario) {
		s.addSuccessfulAuthorize().sendWithEffects().addResponses(newSuccess("p1")).sendWithEffects().addResponses(newSuccess("p1"))
		s.addVoid("k1").sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertFinding(t, "a void that releases one of two holds", "books-agree/hold-left standing", func(s *scenario) {
		s.addSuccessfulAuthorize().sendWithEffects().addResponses(newSuccess("p1"))
		s.addVoid("k1").sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertFinding(t, "a void that never reached the provider", expectedFinding, func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addVoid("k1").addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "a void before the queued hold was placed", func(s *scenario) {
		s.addAuthorize("k0").applyOptions(markAsync).addResponses(newAcceptance("p1"))
		s.addVoid("k1").addResponses(newSuccess("p1"))
	})

	for _, attemptResponse := range []response{declinedResponse, mismatchResponse, newFailure("p1")} {
		assertFinding(t, "refused and charged", "books-agree/refusal-moved-money standing", func(s *scenario) { s.addPay("k1").sendWithEffects().addResponses(attemptResponse) })
	}
	assertFinding(t, "a retry of the same payload receives a mismatch response", "books-agree/refusal-moved-money standing", func(s *scenario) {
		s.addPay("k1").sendWithEffects().addResponses(noResponse, mismatchResponse, mismatchResponse)
	})
	assertNoFinding(t, "refused, charged and compensated", func(s *scenario) {
		s.addPay("k1").sendWithEffects().addResponses(declinedResponse)
		s.addEffect(history.Refund, basePrice)
	})
	assertNoFinding(t, "abandoned after a 412 that may mean in flight", func(s *scenario) {
		s.addPay("k1").applyOptions(markAbandoned).sendWithEffects().addResponses(noResponse, newRefusal(412))
	})
	assertFinding(t, "abandoned after a definitive refusal", "books-agree/refusal-moved-money standing", func(s *scenario) {
		s.addPay("k1").applyOptions(markAbandoned).sendWithEffects().addResponses(newRefusal(412))
	})
	assertFinding(t, "refused and held", "books-agree/hold-left standing", func(s *scenario) { s.addAuthorize("k1").sendWithEffects().addResponses(declinedResponse) })
	assertNoFinding(t, "refused, held and released", func(s *scenario) {
		s.addAuthorize("k1").sendWithEffects().addResponses(declinedResponse)
		s.addEffect(history.Void, basePrice)
	})

	assertFinding(t, "an authorization charges", "books-agree/unasked standing", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCharge()
	})
	assertFinding(t, "a charge for no known order", "books-agree/untied indeterminate", func(s *scenario) {
		s.addSuccessfulPay()
		s.addCharge().Order = history.Unattributed
	})
}

func TestRecordsAgainstTheLedger(t *testing.T) {
	assertFinding(t, "two records for one charge", "books-agree/records standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addLookup(newDoneRecord("p1"), newDoneRecord("p2"))
	})
	assertNoFinding(t, "a decline whose response was lost left a record with no status", func(s *scenario) {
		pay := s.addPay("k1").addResponses(noResponse)
		s.addDecline()
		pay.sendWithEffects().addResponses(newSuccess("p2"))
		s.addLookup(recordWithoutStatus, recordWithoutStatus)
	})
	assertFinding(t, "refused and recorded", "books-agree/refusal-recorded standing", func(s *scenario) {
		s.disableLedger()
		s.addPay("k1").addResponses(declinedResponse)
		s.addLookup(newDoneRecord("p1"))
	})
	assertFinding(t, "succeeded and recorded as failed", "books-agree/success-recorded-failed standing", func(s *scenario) {
		s.disableLedger()
		s.addSuccessfulPay()
		s.addLookup(newRecord("p1", history.RecordFailed))
	})
	assertFinding(t, "a timeout is recorded as a failure", "books-agree/failure-moved-money standing", func(s *scenario) {
		s.addPay("k1").applyOptions(markAbandoned).sendWithEffects().addResponses(serverErrorResponse)
		s.addLookup(newRecord("p1", history.RecordFailed))
	})
	assertNoFinding(t, "a failed record in addition to the successful record", func(s *scenario) {
		s.addSuccessfulPay()
		s.addLookup(newRecord("p0", history.RecordFailed), newDoneRecord("p1"))
	})
	assertFinding(t, "a failed payment keeps its hold", "books-agree/hold-left standing", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", basePrice).addResponses(declinedResponse)
		s.addLookup(newRecord("p1", history.RecordFailed))
	})
	assertNoFinding(t, "a partial capture and a void, with a second authorization on the order", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", 600).sendWithEffects().addResponses(newSuccess("p1"))
		s.addVoid("k2").sendWithEffects().addResponses(newSuccess("p1"))
		s.addAuthorize("k3").sendWithEffects().addResponses(newSuccess("p2"))
		s.addLookup(newRecord("p1", history.RecordVoided), newRecord("p2", history.RecordHeld))
	})
	assertNoFinding(t, "a refunded payment counts as voided, with a second payment on the order", func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k1", basePrice).sendWithEffects().addResponses(newSuccess("r1"))
		s.addPay("k2").sendWithEffects().addResponses(newSuccess("p2"))
		s.addLookup(newRecord("p1", history.RecordVoided), newDoneRecord("p2"))
	})
	assertFinding(t, "an unknown outcome is recorded as paid", "books-agree/record-without-money standing", func(s *scenario) {
		s.addPay("k1").applyOptions(markAbandoned).addResponses(noResponse)
		s.addLookup(newDoneRecord("p1"))
	})

	buildRefundedPayment := func(r history.Record) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addRefund("k1", 600).sendWithEffects().addResponses(newSuccess("r1"))
			s.addLookup(r)
		}
	}
	assertNoFinding(t, "the amounts agree", buildRefundedPayment(newRecordWithAmounts(basePrice, basePrice, 600)))
	assertFinding(t, "a refund is counted twice", "books-agree/refunded standing", buildRefundedPayment(newRecordWithAmounts(basePrice, basePrice, 1200)))
	assertFinding(t, "the recorded captured amount is too low", "books-agree/captured standing", buildRefundedPayment(newRecordWithAmounts(basePrice, 1000, 600)))
}

func TestRefundWithHiddenOutcomeMayBeUnrecorded(t *testing.T) {
	buildUnrecordedRefund := func(providerKey, detail string, attemptResponse response) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			refund := s.addRefund("k1", 600).sendWithEffects()
			s.addProviderCall(providerKey, "body")
			s.injectFault("lose-reply", history.Provider)
			s.Faults[0].Detail = detail
			refund.addResponses(attemptResponse)
			s.addLookup(newRecordWithAmounts(basePrice, basePrice, 0))
		}
	}
	const expected = "books-agree/refunded standing"
	assertNoFinding(t, "the provider call's retries are exhausted", buildUnrecordedRefund("pk", "reset persistent", newAcceptance("r1")))
	assertNoFinding(t, "the provider call has no key and can't be retried", buildUnrecordedRefund("", "", newAcceptance("r1")))
	assertNoFinding(t, "the provider has expired the call's key", func(s *scenario) {
		buildUnrecordedRefund("pk", "", newAcceptance("r1"))(s)
		s.Faults[0].Fault = "downtime"
	})
	assertFinding(t, "one retry would have revealed the outcome", expected, buildUnrecordedRefund("pk", "", newAcceptance("r1")))
	assertFinding(t, "the response reported success", expected, buildUnrecordedRefund("pk", "reset persistent", newSuccess("r1")))
}

func TestPostings(t *testing.T) {
	const expectedFinding = "within-limits/unconfirmed permanent"
	assertFinding(t, "the charge precedes the posting", expectedFinding, func(s *scenario) {
		s.addPay("k1").applyOptions(expectPosting).sendWithEffects().addResponses(newSuccess("p1"))
	})
	startPostedPay := func(s *scenario) inFlightAttempt {
		pay := s.addPay("k1").applyOptions(expectPosting).sendRequest()
		s.addEffect(history.Post, basePrice)
		return pay
	}
	assertFinding(t, "charged after the posting was reversed", expectedFinding, func(s *scenario) {
		pay := startPostedPay(s)
		s.reverseEffect(history.Post)
		s.addCharge()
		pay.addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "a refund reverses the posting", func(s *scenario) {
		pay := startPostedPay(s)
		s.addCharge()
		pay.addResponses(newSuccess("p1"))
		s.addRefund("k2", basePrice).sendWithEffects().addResponses(newSuccess("r1"))
		s.reverseEffect(history.Post)
	})
	assertFinding(t, "posted and never paid", "books-agree/posting-unpaid standing", func(s *scenario) { startPostedPay(s).addResponses(declinedResponse) })
	assertNoFinding(t, "a provider's posting follows the charge", func(s *scenario) {
		s.addPay("k1").applyOptions(expectPosting).sendWithEffects().addResponses(newSuccess("p1"))
		s.Operations[0].Baseline.HasProviderPosting = true
	})
	assertNoFinding(t, "a provider's posting precedes a decline", func(s *scenario) {
		startPostedPay(s).addResponses(declinedResponse)
		s.Effects[0].IsProviderPosting = true
	})
	assertNoFinding(t, "posted, declined and reversed", func(s *scenario) {
		startPostedPay(s).addResponses(declinedResponse)
		s.reverseEffect(history.Post)
	})
}

func TestCaptureAndRefundLimits(t *testing.T) {
	for hasLedger, expectedCaptureFinding := range map[bool]string{true: "within-limits/captures standing", false: "within-limits/captures permanent"} {
		buildTwoRefunds := func(secondAmount int64) func(*scenario) {
			return func(s *scenario) {
				s.Settings.HasLedger = hasLedger
				s.addSuccessfulPay()
				s.addRefund("k1", 1200).sendWithEffects().addResponses(newSuccess("r1"))
				s.addRefund("k2", secondAmount).sendWithEffects().addResponses(newSuccess("r2"))
			}
		}
		assertNoFinding(t, "the full amount is refunded", buildTwoRefunds(800))
		assertFinding(t, "one minor unit above the limit", "within-limits/refunds permanent", buildTwoRefunds(801))
		buildTwoCaptures := func(secondAmount int64) func(*scenario) {
			return func(s *scenario) {
				s.Settings.HasLedger = hasLedger
				s.addSuccessfulAuthorize()
				markCreatesResource := func(o *history.Operation) { o.Baseline.CreatesResource = true }
				s.addCapture("k1", 1200).applyOptions(markCreatesResource).sendWithEffects().addResponses(newSuccess("c1"))
				s.addCapture("k2", secondAmount).applyOptions(markCreatesResource).sendWithEffects().addResponses(newSuccess("c2"))
			}
		}
		assertNoFinding(t, "the full amount is captured", buildTwoCaptures(800))
		assertFinding(t, "one minor unit above the limit", expectedCaptureFinding, buildTwoCaptures(801))
	}
	assertFinding(t, "a failed payment's refund is not a compensation", "within-limits/refunds permanent", func(s *scenario) {
		s.addPay("k0").addResponses(newAcceptance("p1"))
		s.addRefund("k1", basePrice).sendWithEffects().addResponses(newSuccess("r1"))
		s.addDecline()
	})
	assertFinding(t, "a payment that failed is refunded", "within-limits/refunds permanent", func(s *scenario) {
		s.addPay("k0").addResponses(newAcceptance("p1"))
		s.addDecline()
		s.addRefund("k1", 600).sendWithEffects().addResponses(newSuccess("r1"))
	})
	assertNoFinding(t, "the charge is at a provider outside the ledger", func(s *scenario) {
		s.addPay("k0").applyOptions(func(o *history.Operation) { o.Baseline.Effects = nil }).addResponses(newSuccess("p1"))
		s.addRefund("k1", 600).sendWithEffects().addResponses(newSuccess("r1"))
	})

	for hasLedger, expected := range map[bool]string{true: "within-limits/after-void standing", false: "within-limits/after-void permanent"} {
		assertFinding(t, "a capture after the void", expected, func(s *scenario) {
			s.Settings.HasLedger = hasLedger
			s.addSuccessfulAuthorize()
			s.addVoid("k1").sendWithEffects().addResponses(newSuccess("p1"))
			s.addCapture("k2", basePrice).sendWithEffects().addResponses(newSuccess("p1"))
		})
		assertNoFinding(t, "a void after a partial capture, which is then replayed", func(s *scenario) {
			s.Settings.HasLedger = hasLedger
			s.addSuccessfulAuthorize()
			capture := s.addCapture("k1", 600).sendWithEffects().addResponses(noResponse)
			s.addVoid("k2").sendWithEffects().addResponses(newSuccess("p1"))
			capture.addResponses(newSuccess("p1"))
		})
	}
	for expected, r := range map[string]history.Record{"refunds": newRecordWithAmounts(basePrice, basePrice, basePrice+1), "captures": newRecordWithAmounts(basePrice, basePrice+1, 0)} {
		assertFinding(t, "only the record shows the exceeded limit", "within-limits/"+expected+" standing", func(s *scenario) {
			s.disableLedger()
			s.addSuccessfulPay()
			s.addLookup(r)
		})
	}
}

func TestFinalStates(t *testing.T) {
	buildLookups := func(records ...history.Record) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			for _, r := range records {
				s.addLookup(r)
			}
		}
	}
	const expected = "within-limits/final-state standing"
	assertFinding(t, "a stale webhook resets the record to pending", expected, buildLookups(newDoneRecord("p1"), newRecord("p1", history.RecordPending)))
	assertFinding(t, "the record returns to an earlier done status", expected, buildLookups(newDoneRecord("p1"), newDoneRecordWithStatus("p1", "settled"), newDoneRecord("p1")))
	assertNoFinding(t, "the record advances to a new done status", buildLookups(newRecord("p1", history.RecordPending), newDoneRecord("p1"), newDoneRecordWithStatus("p1", "settled")))
	assertNoFinding(t, "a retry completes a failed record", func(s *scenario) {
		pay := s.addPay("k1").addResponses(serverErrorResponse)
		s.addLookup(newRecord("p1", history.RecordFailed))
		pay.sendWithEffects().addResponses(newSuccess("p1"))
		s.addLookup(newDoneRecord("p1"))
	})
	assertNoFinding(t, "the lookup lists a payment once for each event", func(s *scenario) {
		s.addSuccessfulPay()
		s.addLookup(newRecord("p1", history.RecordPending), newDoneRecord("p1"))
	})
}

func TestAReversedChargeIsNotDescribedAsNeverMade(t *testing.T) {
	s := newScenario()
	s.addSuccessfulPay()
	s.reverseEffect(history.Charge)
	findings := properties.EvaluateHistory(s.History).Findings
	require.NotEmpty(t, findings)
	assert.Contains(t, findings[0].Summary, "the service has reversed its charge")
}
