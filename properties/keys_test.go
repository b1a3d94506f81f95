package properties_test

import (
	"testing"

	"github.com/paytwice/paytwice/history"
)

func TestPayloadMismatch(t *testing.T) {
	buildKeyReuse := func(responses ...response) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addPay("k0").applyOptions(changeCurrency).addResponses(responses...)
		}
	}
	for _, attemptResponse := range []response{mismatchResponse, newRefusal(400), conflictResponse, newConflictWithID("p1")} {
		assertNoFinding(t, "any client error", buildKeyReuse(attemptResponse, attemptResponse))
	}
	assertFinding(t, "the first payload's response", "mismatch-rejected/replayed permanent", buildKeyReuse(newSuccess("p1")))
	assertFinding(t, "persistent server errors", "mismatch-rejected/server-error standing", buildKeyReuse(serverErrorResponse, serverErrorResponse, serverErrorResponse))
	assertNoFinding(t, "a transient server error", buildKeyReuse(serverErrorResponse, serverErrorResponse, mismatchResponse))
	assertFinding(t, "both requests are applied", "mismatch-rejected/accepted permanent", func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k0").applyOptions(lowerAmount).sendWithEffects().addResponses(newSuccess("p2"))
	})
	assertFinding(t, "the changed request is rejected, and has an effect", "mismatch-rejected/accepted standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k0").applyOptions(lowerAmount).sendWithEffects().addResponses(mismatchResponse)
	})
	assertFinding(t, "the first request is still in flight", "mismatch-rejected/accepted standing", func(s *scenario) {
		firstAttempt := s.addPay("k1").applyOptions(markAbandoned).sendWithEffects()
		s.addPay("k1").applyOptions(lowerAmount).sendWithEffects().addResponses(newSuccess("p2"))
		firstAttempt.addResponses(noResponse)
	})
	assertFinding(t, "both requests are queued, and both records are done", "mismatch-rejected/accepted standing", func(s *scenario) {
		s.disableLedger()
		s.addPay("k1").applyOptions(markAsync).addResponses(newAcceptance("p1"))
		s.addPay("k1").applyOptions(markAsync, lowerAmount).addResponses(newAcceptance("p2"))
		s.addLookup(newDoneRecord("p1"), newDoneRecord("p2"))
	})
	assertNoFinding(t, "the changed request wins the race", func(s *scenario) {
		firstAttempt := s.addPay("k1").sendRequest()
		s.addPay("k1").applyOptions(lowerAmount).sendWithEffects().addResponses(newSuccess("p1"))
		firstAttempt.addResponses(mismatchResponse)
	})
	assertNoFinding(t, "a decline releases the key", func(s *scenario) {
		s.addPay("k1").addResponses(declinedResponse)
		s.addDecline()
		s.addPay("k1").applyOptions(lowerAmount).sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "a queued capture that failed releases the key", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k1", basePrice).applyOptions(markAsync).addResponses(newAcceptance("p1"))
		s.addEffect(history.Capture, basePrice).State = history.EffectFailed
		s.addCapture("k1", basePrice).applyOptions(markAsync, lowerAmount).sendWithEffects().addResponses(newAcceptance("p1"))
	})
}

func TestKeyOnAnotherPath(t *testing.T) {
	assertFinding(t, "the other path's response", "mismatch-rejected/other-path standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k0", 600).addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "the reused key is rejected", func(s *scenario) {
		s.addSuccessfulPay()
		s.addRefund("k0", 600).addResponses(mismatchResponse)
	})
	assertNoFinding(t, "executed as a new operation, with a serial id that is equal by chance", func(s *scenario) {
		s.addPay("k1").sendWithEffects().addResponses(setBody("payment", newSuccess("1")))
		s.addRefund("k1", 600).sendWithEffects().addResponses(setBody("refund", newSuccess("1")))
	})
	assertNoFinding(t, "a capture returns its payment's id", func(s *scenario) {
		s.addSuccessfulAuthorize()
		s.addCapture("k0", basePrice).sendWithEffects().addResponses(newSuccess("p1"))
	})
}

func TestDistinctKeys(t *testing.T) {
	assertFinding(t, "equal payments are merged", "distinct-keys/keys permanent", func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k2").addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "an identical payment is rejected", func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k2").addResponses(conflictResponse)
	})
	assertFinding(t, "callers share keys", "distinct-keys/callers standing", func(s *scenario) {
		s.addSuccessfulPay()
		s.addOrderForOtherCaller()
		s.addPay("k0").addResponses(newSuccess("p1"))
	})
	assertFinding(t, "only the responses show the violation", "distinct-keys/callers standing", func(s *scenario) {
		s.disableLedger()
		s.addSuccessfulPay()
		s.addOrderForOtherCaller()
		s.addPay("k0").addResponses(newSuccess("p1"))
	})
	buildOtherCallerRefusal := func(key string, isControlApplied bool) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addOrder()
			s.Orders[s.orderIndex].Caller = 1
			s.addPay(key).addResponses(conflictResponse, conflictResponse)
			if control := s.addPay("k2"); isControlApplied {
				control.sendWithEffects().addResponses(newSuccess("p2"))
			} else {
				control.addResponses(conflictResponse)
			}
		}
	}
	assertFinding(t, "keys are unique across callers", "distinct-keys/refused-caller standing", buildOtherCallerRefusal("k0", true))
	assertNoFinding(t, "the other caller is refused with any key", buildOtherCallerRefusal("k0", false))
	assertNoFinding(t, "the refused key is new", buildOtherCallerRefusal("k1", true))
	for _, hasLedger := range []bool{true, false} {
		assertNoFinding(t, "each caller has its own id sequence", func(s *scenario) {
			s.Settings.HasLedger = hasLedger
			s.addPay("k1").sendWithEffects().addResponses(setBody("first", newSuccess("1")))
			s.addLookup(newDoneRecord("1"))
			s.addOrderForOtherCaller()
			s.addPay("k1").sendWithEffects().addResponses(setBody("second", newSuccess("1")))
			s.addLookup(newDoneRecord("1"))
		})
	}
	buildSimilarKey := func(attemptResponse response) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addOrder()
			s.addPay("k0.last").addResponses(attemptResponse)
		}
	}
	assertFinding(t, "a truncated key receives the other key's result", "distinct-keys/keys permanent", buildSimilarKey(newSuccess("p1")))
	assertFinding(t, "a similar key is rejected as a reuse", "distinct-keys/near-keys permanent", buildSimilarKey(mismatchResponse))
	assertNoFinding(t, "a key in an invalid format is rejected", buildSimilarKey(newRefusal(400)))
}

func TestStableReplay(t *testing.T) {
	assertFinding(t, "two ids for one charge", "stable-replay/ids permanent", func(s *scenario) { s.addSuccessfulPay().addResponses(newSuccess("p2")) })
	for _, attemptResponse := range []response{mismatchResponse, declinedResponse, newFailure("p1")} {
		assertFinding(t, "a success and then a refusal", "stable-replay/refused-later permanent", func(s *scenario) { s.addSuccessfulPay().addResponses(attemptResponse) })
	}
	assertNoFinding(t, "the replay returns the state after a later operation", func(s *scenario) {
		authorize := s.addSuccessfulAuthorize()
		s.addVoid("k1").sendWithEffects().addResponses(newSuccess("p1"))
		authorize.addResponses(newFailure("p1"))
	})
	assertNoFinding(t, "a replay is rejected while a concurrent replay holds the lock", func(s *scenario) {
		replay := s.addSuccessfulPay().sendRequest()
		replay.operationBuilder.addResponses(newRefusal(412))
		replay.addResponses(newSuccess("p1"))
	})

	for _, firstResponse := range []response{declinedResponse, mismatchResponse, newFailure("p0")} {
		buildUnsavedRefusal := func(s *scenario) {
			s.addPay("k1").addResponses(firstResponse).sendWithEffects().addResponses(newSuccess("p1"))
		}
		assertNoFinding(t, "a refusal isn't saved", buildUnsavedRefusal)
		assertFinding(t, "a refusal isn't saved although the contract declares it", "stable-replay/succeeded-later permanent", func(s *scenario) {
			s.Settings.AreErrorsSaved = new(true)
			buildUnsavedRefusal(s)
		})
	}
	assertNoFinding(t, "a refusal in flight isn't an error to be saved", func(s *scenario) {
		s.Settings.AreErrorsSaved = new(true)
		s.addPay("k1").sendWithEffects().addResponses(noResponse, newRefusal(417), newSuccess("p1"))
	})

	buildCurrentStateReplay := func(s *scenario) { s.addSuccessfulPay().addResponses(setBody("later", newSuccess("p1"))) }
	assertNoFinding(t, "the replay shows the current state", buildCurrentStateReplay)
	assertFinding(t, "the body changes although the contract declares identical replays", "stable-replay/bytes permanent", func(s *scenario) {
		s.Settings.HasIdenticalReplay = true
		buildCurrentStateReplay(s)
	})
	assertNoFinding(t, "the replayed body is identical", func(s *scenario) {
		s.Settings.HasIdenticalReplay = true
		s.addSuccessfulPay().addResponses(conflictResponse, newSuccess("p1"))
	})
}

// TestVendorPolicies checks each vendor's responses to a duplicate in flight, a replay and a changed payload.
func TestVendorPolicies(t *testing.T) {
	currentStateResponse := setBody("current", response{Status: 200, Class: history.Succeeded, ID: "p1"})
	for name, vendor := range map[string]struct{ inFlightResponse, replayResponse, mismatchResponse response }{
		"ietf":                 {conflictResponse, newSuccess("p1"), mismatchResponse},
		"stripe":               {conflictResponse, markReplayed(newSuccess("p1")), response{Status: 400, Class: history.Mismatch}},
		"adyen":                {mismatchResponse, newSuccess("p1"), mismatchResponse},
		"paypal":               {serverErrorResponse, currentStateResponse, newRefusal(422)},
		"gocardless":           {newConflictWithID("p1"), newConflictWithID("p1"), newConflictWithID("p1")},
		"mollie":               {conflictResponse, newSuccess("p1"), newRefusal(400)},
		"yookassa":             {response{Status: 202, Class: history.Busy}, newSuccess("p1"), newRefusal(400)},
		"409 for every case":   {conflictResponse, response{Status: 409, Class: history.Duplicate}, conflictResponse},
		"an undeclared 412":    {newRefusal(412), newSuccess("p1"), newRefusal(417)},
		"the duplicate waits":  {newSuccess("p1"), newSuccess("p1"), mismatchResponse},
		"a rate limit and 423": {throttledResponse, newSuccess("p1"), response{Status: 423, Class: history.Busy}},
	} {
		for _, hasLedger := range []bool{true, false} {
			for _, firstResponse := range []response{newSuccess("p1"), noResponse} {
				assertNoFinding(t, name, func(s *scenario) {
					s.Settings.HasLedger = hasLedger
					attempt := s.addPay("k1").sendWithEffects()
					attempt.operationBuilder.addResponses(vendor.inFlightResponse)
					attempt.addResponses(firstResponse, vendor.replayResponse)
					s.addPay("k1").applyOptions(lowerAmount).addResponses(vendor.mismatchResponse, vendor.mismatchResponse)
					s.addLookup(newDoneRecord("p1"))
				})
			}
		}
	}
}

func TestContractWithoutPayloadComparison(t *testing.T) {
	buildReuse := func(secondID string) func(*scenario) {
		return buildWithoutLedger(func(s *scenario) {
			s.Settings.IgnoresPayload = true
			s.addSuccessfulPay()
			s.addPay("k0").applyOptions(lowerAmount).addResponses(newSuccess(secondID))
		})
	}
	assertNoFinding(t, "the changed payload gets the first result", buildReuse("p1"))
	assertFinding(t, "the changed payload gets a new result", "mismatch-rejected/accepted permanent", buildReuse("p2"))
	assertFinding(t, "the changed payload gets the first result, and is charged", "mismatch-rejected/accepted standing", func(s *scenario) {
		s.Settings.IgnoresPayload = true
		s.addSuccessfulPay()
		s.addPay("k0").applyOptions(lowerAmount).sendWithEffects().addResponses(newSuccess("p1"))
	})
}

func TestPoliteRetries(t *testing.T) {
	buildProviderCalls := func(callCount int, extendScenario func(operationBuilder)) func(*scenario) {
		return func(s *scenario) {
			s.Settings.MaxCallCount = 3
			extendScenario(s.addSuccessfulPay())
			for range callCount {
				s.addProviderCall("pk", "body")
			}
		}
	}
	assertNoFinding(t, "at the limit", buildProviderCalls(3, func(operationBuilder) {}))
	assertFinding(t, "above the limit", "polite-retries/max-calls permanent", buildProviderCalls(4, func(operationBuilder) {}))
	assertNoFinding(t, "a client retry has its own budget", buildProviderCalls(6, func(o operationBuilder) { o.addResponses(newSuccess("p1")) }))
	assertNoFinding(t, "a restart has its own budget", buildProviderCalls(6, func(o operationBuilder) { o.injectFault("kill", history.Provider) }))
	assertNoFinding(t, "no declared limit", buildProviderCalls(100, func(o operationBuilder) { o.Settings.MaxCallCount = 0 }))

	buildSecondCall := func(key string) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addProviderCall("pk", "body")
			s.addProviderCall(key, "another body")
		}
	}
	assertFinding(t, "another body under one provider key", "polite-retries/changed-body permanent", buildSecondCall("pk"))
	assertNoFinding(t, "another body under another provider key", buildSecondCall("pk2"))
	assertNoFinding(t, "another body under the same key of another account", func(s *scenario) {
		buildSecondCall("pk")(s)
		s.Messages[len(s.Messages)-1].Call.Account = 1
	})
	assertNoFinding(t, "the client's changed payload is forwarded", func(s *scenario) {
		buildSecondCall("pk")(s)
		s.addPay("k0").applyOptions(lowerAmount).addResponses(mismatchResponse)
	})
}

func TestLoggedSecretIsDetected(t *testing.T) {
	assertFinding(t, "the log contains a card number", "no-secrets-logged/logged permanent", func(s *scenario) {
		s.addSuccessfulPay()
		s.Leaks = []history.Leak{{SecretName: "card number", Line: "body=****"}}
	})
	assertNoFinding(t, "the log contains no secret", func(s *scenario) {
		s.Settings.HasCanary = true
		s.addSuccessfulPay()
	})
}
