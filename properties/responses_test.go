package properties_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

func TestANewIDUnderABoundKey(t *testing.T) {
	const expected = "mismatch-rejected/accepted standing"
	addTwoAcceptances := func(s *scenario) {
		s.disableLedger()
		s.addPay("k1").applyOptions(markAsync).addResponses(newAcceptance("p1"))
		s.addPay("k1").applyOptions(markAsync, lowerAmount).addResponses(newAcceptance("p2"))
	}
	assertFinding(t, "both requests are accepted", expected, addTwoAcceptances)
	assertNoFinding(t, "a fault may have failed the first request", func(s *scenario) {
		s.injectFault("drop", history.Store)
		addTwoAcceptances(s)
	})
	assertNoFinding(t, "the first request failed and released the key", func(s *scenario) {
		addTwoAcceptances(s)
		s.addLookup(newRecord("p1", history.RecordFailed), newDoneRecord("p2"))
	})

	buildFailedPayment := func(status int, records ...history.Record) func(*scenario) {
		return func(s *scenario) {
			s.addSuccessfulPay()
			s.addPay("k0").applyOptions(lowerAmount).addResponses(response{Status: status, Class: history.Failed, ID: "p2"})
			s.addLookup(append(records, newDoneRecord("p1"))...)
		}
	}
	assertFinding(t, "a second payment is created, and fails", expected, buildFailedPayment(201))
	assertFinding(t, "a second payment is recorded as failed", expected, buildFailedPayment(200, newRecord("p2", history.RecordFailed)))
	assertNoFinding(t, "a 200 reports the error, with an id of its own", buildFailedPayment(200))

	assertFinding(t, "the amount is in the path", "mismatch-rejected/accepted permanent", func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k0").applyOptions(lowerAmount, func(o *history.Operation) { o.Route += fmt.Sprint("/", o.Amount) }).sendWithEffects().addResponses(newSuccess("p2"))
	})
}

func TestADuplicateResponseConfirmsTheOperation(t *testing.T) {
	const expected = "no-lost-operation/duplicate-of-nothing unfinished"
	addLostPay := func(s *scenario) {
		s.addPay("k1").applyOptions(expectBalanceCredit).addResponses(noResponse, duplicateResponse)
	}
	assertFinding(t, "no charge", expected, addLostPay)
	assertFinding(t, "no record", expected, buildWithoutLedger(func(s *scenario) {
		addLostPay(s)
		s.addLookup()
	}))
	assertFinding(t, "no change of the balance", expectedBalanceFinding, buildWithoutLedger(func(s *scenario) {
		addLostPay(s)
		s.setBalanceChange(0)
	}))
	assertNoFinding(t, "the payment exists", func(s *scenario) {
		s.addPay("k1").sendWithEffects().addResponses(noResponse, duplicateResponse)
		s.addLookup(newDoneRecord("p1"))
	})
	assertNoFinding(t, "the payment was declined", func(s *scenario) {
		addLostPay(s)
		s.addDecline()
	})
	assertNoFinding(t, "the client has received a refusal", func(s *scenario) { s.addPay("k1").addResponses(newRefusal(400), duplicateResponse) })
	assertNoFinding(t, "the key is bound to another payload", func(s *scenario) {
		s.addSuccessfulPay()
		s.addPay("k0").applyOptions(lowerAmount).addResponses(duplicateResponse)
	})

	s := newScenario()
	addLostPay(s)
	assert.Equal(t, []int{0}, properties.EvaluateHistory(s.History).OperationsToRetry, "the response may have meant in flight")
}

func TestARefusalInFlight(t *testing.T) {
	const expected = "stable-replay/refused-in-flight standing"
	buildRace := func(refusal response, declaresInFlight bool, extendScenario func(*scenario)) func(*scenario) {
		return func(s *scenario) {
			s.Settings.DeclaresInFlight = declaresInFlight
			attempt := s.addPay("k1").sendWithEffects()
			attempt.operationBuilder.addResponses(refusal)
			attempt.addResponses(newSuccess("p1"))
			extendScenario(s)
		}
	}
	addPause := func(s *scenario) { s.injectFault("pause", history.Store) }
	for _, refusal := range []response{newRefusal(400), mismatchResponse} {
		assertFinding(t, "not the declared response", expected, buildRace(refusal, true, addPause))
		assertNoFinding(t, "possibly the undeclared response", buildRace(refusal, false, addPause))
	}
	for _, refusal := range []response{declinedResponse, newFailure("p1")} {
		assertFinding(t, "a response that can't mean in flight", expected, buildRace(refusal, false, addPause))
	}
	assertNoFinding(t, "the declared response", buildRace(conflictResponse, true, addPause))
	assertNoFinding(t, "only a later attempt was applied", func(s *scenario) {
		attempt := s.addPay("k1").sendRequest()
		attempt.operationBuilder.addResponses(conflictResponse)
		attempt.addResponses(declinedResponse).sendWithEffects().addResponses(newSuccess("p1"))
	})
	assertNoFinding(t, "a decline released the key", buildRace(declinedResponse, true, (*scenario).addDecline))
	assertFinding(t, "a decline released the key although errors are saved", expected, buildRace(declinedResponse, true, func(s *scenario) {
		s.addDecline()
		s.Settings.AreErrorsSaved = new(true)
	}))
}
