package properties_test

import (
	"testing"

	"github.com/paytwice/paytwice/history"
)

func TestAPersistentUnspecifiedErrorMustBeAnAccurateRefusal(t *testing.T) {
	unspecifiedError := response{Status: 200, Class: history.UnspecifiedError}
	assertNoFinding(t, "nothing was applied", func(s *scenario) { s.addPay("k1").addResponses(unspecifiedError, unspecifiedError) })
	assertNoFinding(t, "the payment was accepted and then declined", func(s *scenario) {
		pay := s.addPay("k1").addResponses(newAcceptance("p1"))
		s.addDecline()
		pay.addResponses(unspecifiedError)
	})
	assertFinding(t, "the customer was charged", "no-lost-operation/no-answer unfinished", func(s *scenario) {
		s.addPay("k1").sendWithEffects().addResponses(unspecifiedError, unspecifiedError)
	})
	assertNoFinding(t, "a retry returns the result", func(s *scenario) { s.addPay("k1").sendWithEffects().addResponses(unspecifiedError, newSuccess("p1")) })
}
