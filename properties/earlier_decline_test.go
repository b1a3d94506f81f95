package properties_test

import (
	"testing"

	"github.com/paytwice/paytwice/history"
)

// addDeclinedPay adds a payment that a forced decline fails.
func (s *scenario) addDeclinedPay(key string) {
	attempt := s.addPay(key).sendRequest()
	s.addDecline()
	s.findLatestEffect(history.Charge).Key = "provider-" + key
	s.addProviderCall("provider-"+key, "body")
	s.injectFault("decline", history.Provider)
	s.Faults[len(s.Faults)-1].Activations[0].Index = len(s.Messages) - 1
	attempt.addResponses(declinedResponse)
}

func TestNewKeyMustNotGetAnEarlierDecline(t *testing.T) {
	replayDecline := func(s *scenario) {
		s.addDeclinedPay("k1")
		attempt := s.addPay("k2").sendRequest()
		s.addProviderCall("provider-k1", "body")
		attempt.addResponses(declinedResponse)
	}
	assertFinding(t, "the provider replays the decline", "distinct-keys/replayed-decline standing", replayDecline)
	assertNoFinding(t, "the call may be a late resend", func(s *scenario) {
		s.injectFault("late", history.Provider)
		replayDecline(s)
	})
	assertNoFinding(t, "a second decline", func(s *scenario) {
		s.addDeclinedPay("k1")
		s.addDeclinedPay("k2")
	})
	assertNoFinding(t, "the service closes a declined order", func(s *scenario) {
		s.addDeclinedPay("k1")
		s.addPay("k2").addResponses(newRefusal(400))
	})
	assertNoFinding(t, "the service repeats the old call before the new one", func(s *scenario) {
		s.addDeclinedPay("k1")
		attempt := s.addPay("k2").sendRequest()
		s.addProviderCall("provider-k1", "body")
		s.addCharge()
		attempt.addResponses(newSuccess("p2"))
	})
}

func TestDeclineOfAnotherOrderDoesNotExcuseLostWork(t *testing.T) {
	assertFinding(t, "a refund is accepted and never sent", "no-lost-operation/no-effect unfinished", func(s *scenario) {
		s.addDeclinedPay("k1")
		s.addOrder()
		s.addSuccessfulPay()
		s.addRefund("k2", 600).applyOptions(markAsync).addResponses(newAcceptance("r1"))
	})
}
