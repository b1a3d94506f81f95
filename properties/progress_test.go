package properties_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
)

func TestEveryOperationReceivesAFinalResponse(t *testing.T) {
	const expected = "no-lost-operation/no-answer unfinished"
	lockKey := func(s *scenario, o operationBuilder) {
		o.addResponses(noResponse)
		s.injectFault("kill", history.Store)
		o.addResponses(conflictResponse, conflictResponse)
	}
	assertNoFinding(t, "no client retries in a reevaluation", func(s *scenario) {
		lockKey(s, s.addPay("k1"))
		s.IsReevaluated = true
	})
	assertFinding(t, "a claim outlives its process", expected, func(s *scenario) { lockKey(s, s.addPay("k1")) })
	assertFinding(t, "the claim of a refund after a capture outlives its process", expected, func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", basePrice).sendWithEffects().addResponses(newSuccess("p1"))
		lockKey(s, s.addRefund("k2", 600))
	})
	assertFinding(t, "another order doesn't explain the 409", expected, func(s *scenario) {
		s.Settings.CorrelatesByTime = true
		s.addSuccessfulPay()
		s.addOrder()
		lockKey(s, s.addPay("k1"))
	})
	assertFinding(t, "the service is blocked by its own claim after a lost commit", expected, func(s *scenario) {
		pay := s.addPay("k1").sendRequest()
		s.injectFault("lose-reply", history.Store)
		pay.addResponses(conflictResponse, conflictResponse)
	})
	assertFinding(t, "charged and in flight indefinitely", expected, func(s *scenario) { s.addPay("k1").sendWithEffects().addResponses(noResponse, conflictResponse) })
	assertFinding(t, "throttled indefinitely", expected, func(s *scenario) { s.addPay("k1").addResponses(throttledResponse, throttledResponse) })
	assertNoFinding(t, "the operation is abandoned", func(s *scenario) { lockKey(s, s.addPay("k1").applyOptions(markAbandoned)) })

	assertNoFinding(t, "a 409 for a capture after the void", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addVoid("k1").sendWithEffects().addResponses(newSuccess("p1"))
		lockKey(s, s.addCapture("k2", basePrice))
	})
	assertNoFinding(t, "a 409 for a refund above the charged amount", func(s *scenario) {
		s.addSuccessfulPay()
		lockKey(s, s.addRefund("k1", basePrice+200))
	})
	assertNoFinding(t, "a 409 for a refund of a payment that may have failed", func(s *scenario) {
		s.disableLedger()
		s.addPay("k0").applyOptions(markAsync).addResponses(newAcceptance("p1"))
		lockKey(s, s.addRefund("k1", 600))
	})
	assertNoFinding(t, "a 409 from the first attempt on, with no overlapping fault", func(s *scenario) {
		s.injectFault("lose-reply", history.Store)
		s.addSuccessfulPay()
		s.addRefund("k1", 600).addResponses(conflictResponse, conflictResponse)
	})
	assertNoFinding(t, "a 409 that the target expects", func(s *scenario) {
		s.addPay("k1").applyOptions(func(o *history.Operation) { o.Baseline = history.OperationBaseline{ExpectsRefusal: true} }).addResponses(noResponse, conflictResponse, conflictResponse)
	})
	assertNoFinding(t, "a 422 for a request that is invalid", func(s *scenario) { s.addPay("k1").addResponses(noResponse, mismatchResponse, mismatchResponse) })
}

func TestSavedServerErrors(t *testing.T) {
	const expected = "no-lost-operation/no-answer unfinished"
	for _, repeatedResponse := range []response{serverErrorResponse, markReplayed(serverErrorResponse)} {
		assertNoFinding(t, "the operation has no effect", func(s *scenario) { s.addPay("k1").addResponses(serverErrorResponse, repeatedResponse) })
		assertNoFinding(t, "the operation has no effect, and the order's record stays open", func(s *scenario) {
			s.useOrderRecord()
			s.addPay("k1").addResponses(serverErrorResponse, repeatedResponse)
			s.addLookup(newRecord("o1", history.RecordPending))
		})
		assertFinding(t, "the operation has a charge", expected, func(s *scenario) {
			s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse, repeatedResponse)
		})
		assertFinding(t, "the record is done", expected, func(s *scenario) {
			s.disableLedger()
			s.addPay("k1").addResponses(serverErrorResponse, repeatedResponse)
			s.addLookup(newDoneRecord("p1"))
		})
		assertFinding(t, "the contract declares that errors aren't saved", expected, func(s *scenario) {
			s.Settings.AreErrorsSaved = new(false)
			s.addPay("k1").addResponses(serverErrorResponse, repeatedResponse)
		})
	}
}

func TestAcceptedOperationCompletes(t *testing.T) {
	const expected = "no-lost-operation/no-effect unfinished"
	buildQueuedPay := func(extendScenario func(*scenario)) func(*scenario) {
		return func(s *scenario) {
			s.addPay("k1").applyOptions(markAsync).addResponses(newAcceptance("p1"), newAcceptance("p1"))
			extendScenario(s)
		}
	}
	assertNoFinding(t, "a durable queue completes the charge", buildQueuedPay(func(s *scenario) { s.addCharge() }))
	assertFinding(t, "pending at the provider is not done", expected, buildQueuedPay(func(s *scenario) { s.addCharge().State = history.EffectPending }))
	assertNoFinding(t, "the charge is declined", buildQueuedPay((*scenario).addDecline))
	assertNoFinding(t, "recorded as failed", buildQueuedPay(func(s *scenario) { s.addLookup(newRecord("p1", history.RecordFailed)) }))
	assertNoFinding(t, "failed in an outage, with no record to show it", buildQueuedPay(func(s *scenario) { s.injectFault("outage", history.Provider) }))
	assertFinding(t, "the queue was lost with its process", expected, buildQueuedPay(func(s *scenario) { s.injectFault("kill", history.Store) }))
	assertFinding(t, "its record stays pending", expected, buildQueuedPay(func(s *scenario) {
		s.injectFault("outage", history.Provider)
		s.addLookup(newRecord("p1", history.RecordPending))
	}))
	assertFinding(t, "a 201 for an asynchronous charge that never occurs", expected, func(s *scenario) { s.addPay("k1").applyOptions(markAsync).addResponses(newSuccess("p1")) })

	buildQueuedCapture := func(extendScenario func(*scenario)) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulAuthorize()
			s.addCapture("k1", basePrice).applyOptions(markAsync).addResponses(newAcceptance("p1"), newAcceptance("p1"))
			extendScenario(s)
		}
	}
	assertNoFinding(t, "a void preempts the capture, and the record shows it", buildQueuedCapture(func(s *scenario) {
		s.addVoid("k2").applyOptions(markAsync).sendWithEffects().addResponses(newAcceptance("p1"))
		s.addLookup(newRecord("p1", history.RecordVoided))
	}))
	assertNoFinding(t, "another capture preempts the queued capture", buildQueuedCapture(func(s *scenario) {
		s.addCapture("k2", 600).applyOptions(markAsync).sendWithEffects().addResponses(newAcceptance("p1"))
	}))
	assertFinding(t, "the void was refused, so the capture is still required", expected, buildQueuedCapture(func(s *scenario) {
		s.addVoid("k2").addResponses(newRefusal(400))
		s.addLookup(newRecord("p1", history.RecordHeld))
	}))
	assertFinding(t, "the capture and the void are both lost", expected, buildQueuedCapture(func(s *scenario) {
		s.addVoid("k2").applyOptions(markAsync).addResponses(newAcceptance("p1"))
	}))
	assertFinding(t, "a refund after a capture is lost", expected, buildQueuedCapture(func(s *scenario) {
		s.addEffect(history.Capture, basePrice)
		s.addRefund("k2", 600).applyOptions(markAsync).addResponses(newAcceptance("r1"))
	}))
	assertNoFinding(t, "a refund above the charged amount is dropped", func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k1", basePrice+200).applyOptions(markAsync).addResponses(newAcceptance("r1"))
	})
}

func TestEveryPaymentHasAFinalRecord(t *testing.T) {
	buildLostResponse := func(records ...history.Record) func(*scenario) {
		return func(s *scenario) {
			s.addPay("k1").applyOptions(markAbandoned).sendWithEffects().addResponses(noResponse)
			s.addLookup(records...)
		}
	}
	assertNoFinding(t, "the record is done after recovery", buildLostResponse(newDoneRecord("p1")))
	assertNoFinding(t, "the record is listed without a status", buildLostResponse(recordWithoutStatus))
	t.Run("a changed payload that gets the first response needs no record of its own", func(t *testing.T) {
		s := newScenario()
		s.addPay("k1").applyOptions(markAbandoned).sendWithEffects().addResponses(serverErrorResponse)
		s.addPay("k1").applyOptions(lowerAmount).addResponses(newSuccess("p1"))
		s.addLookup(newDoneRecord("p1"))
		require.Equal(t, []string{"mismatch-rejected/accepted standing"}, listFindings(s.History))
	})
	assertFinding(t, "no record", "no-lost-operation/no-record unfinished", buildLostResponse())
	assertFinding(t, "the record stays pending", "no-lost-operation/pending unfinished", buildLostResponse(newRecord("p1", history.RecordPending)))
	assertFinding(t, "the record stays pending, and an identical payment is declined", "no-lost-operation/pending unfinished", func(s *scenario) {
		s.addPay("k2").addResponses(declinedResponse)
		s.addDecline()
		s.addSuccessfulPay()
		s.addLookup(newRecord("p0", history.RecordFailed), newRecord("p1", history.RecordPending))
	})
	buildPayAfterDecline := func(records ...history.Record) func(*scenario) {
		return func(s *scenario) {
			s.addPay("k1").applyOptions(markAsync).addResponses(newAcceptance("p0"))
			s.addDecline()
			s.addSuccessfulPay()
			s.addLookup(records...)
		}
	}
	assertNoFinding(t, "the target doesn't list the status of a declined payment", buildPayAfterDecline(newRecord("p0", history.RecordPending), newDoneRecord("p1")))
	assertNoFinding(t, "the lookup omits a declined payment", buildPayAfterDecline(newDoneRecord("p1")))
	assertFinding(t, "only the declined payment has a record", "no-lost-operation/pending unfinished", buildPayAfterDecline(newRecord("p0", history.RecordPending)))
	assertNoFinding(t, "a void removes the record from the lookup", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addVoid("k1").applyOptions(func(o *history.Operation) { o.Baseline.RecordCount = -1 }).sendWithEffects().addResponses(newSuccess("p1"))
		s.addLookup()
	})
	assertNoFinding(t, "a request that never arrived", func(s *scenario) {
		s.addPay("k1").applyOptions(markAbandoned).addResponses(noResponse)
		s.addLookup()
	})
	assertNoFinding(t, "the lookup needs an id that the client never received", func(s *scenario) {
		buildLostResponse()(s)
		s.Lookups[0].IsIncomplete = true
	})
	assertFinding(t, "the lookup fails", "no-lost-operation/lookup indeterminate", func(s *scenario) {
		s.addSuccessfulPay()
		s.addLookup().Error = "500"
	})

	assertFinding(t, "parked with no cause", "no-lost-operation/parked unfinished", buildLostResponse(newRecord("p1", history.RecordParked)))
	addParkedAndDeclinedOrders := func(s *scenario) {
		buildLostResponse(newRecord("p1", history.RecordParked))(s)
		for range 64 {
			s.addOrder()
			s.addPay("").addResponses(declinedResponse)
			s.addLookup()
		}
	}
	assertFinding(t, "parked during a sequence of orders", "no-lost-operation/parked unfinished", addParkedAndDeclinedOrders)
	assertNoFinding(t, "parked after a day has passed", func(s *scenario) {
		buildLostResponse(newRecord("p1", history.RecordParked))(s)
		s.ClockAdvances = []history.ClockAdvance{{Duration: 23 * time.Hour}}
	})
	assertNoFinding(t, "parked after a burst", func(s *scenario) {
		addParkedAndDeclinedOrders(s)
		for i := range s.Attempts {
			s.Attempts[i].Start = s.Attempts[0].Start
		}
	})
	assertNoFinding(t, "parked when the outcome can't be known", func(s *scenario) {
		s.injectFault("lose-reply", history.Provider)
		buildLostResponse(newRecord("p1", history.RecordParked))(s)
	})
}

func TestProbeSucceeds(t *testing.T) {
	assertNoFinding(t, "the second probe succeeds", func(s *scenario) {
		s.addPay("fresh1").applyOptions(markProbe).addResponses(serverErrorResponse)
		s.addOrder()
		s.addPay("fresh2").applyOptions(markProbe).sendWithEffects().addResponses(newSuccess("p2"))
	})
	assertFinding(t, "no probe succeeds", "no-lost-operation/fresh-order unfinished", func(s *scenario) { s.addPay("fresh1").applyOptions(markProbe).addResponses(serverErrorResponse) })
}
