package properties_test

import (
	"testing"

	"github.com/paytwice/paytwice/history"
)

// addApprovedCheckout adds an acknowledged operation without a key, whose checkout the customer has approved.
func (s *scenario) addApprovedCheckout() operationBuilder {
	checkout := s.addPay("").applyOptions(markAsync, func(o *history.Operation) {
		o.Baseline.HasCustomer, o.Baseline.CreatesResource, o.IsOnlyApproved = true, false, true
	})
	checkout.addResponses(newSuccess("p1"))
	return checkout
}

func (s *scenario) addBrowserReturn() {
	s.Messages = append(s.Messages, history.Message{Role: history.Browser, Order: s.orderIndex, Start: s.advanceClock()})
}

func TestApprovalLapsesOnlyWithACause(t *testing.T) {
	buildApproval := func(state history.RecordState, addEvents ...func(*scenario)) func(*scenario) {
		return func(s *scenario) {
			s.addApprovedCheckout()
			for _, addEvent := range addEvents {
				addEvent(s)
			}
			s.addLookup(newRecord("p1", state))
		}
	}
	addReturn := (*scenario).addBrowserReturn
	failCall := func(s *scenario) { s.injectFault("error-before", history.Store) }
	passTime := func(s *scenario) { s.ClockAdvances = []history.ClockAdvance{{At: s.advanceClock()}} }
	const lostApproval = "no-lost-operation/no-effect unfinished"

	assertFinding(t, "the return requests no payment", lostApproval, buildApproval(history.RecordPending, addReturn))
	assertFinding(t, "the event is retried after a fault", lostApproval, buildApproval(history.RecordPending, failCall))
	assertNoFinding(t, "a fault fails the return", buildApproval(history.RecordPending, addReturn, failCall))
	assertNoFinding(t, "the approval expires", buildApproval(history.RecordPending, passTime))
	assertNoFinding(t, "a probe is acknowledged", buildApproval(history.RecordDone, failCall, addReturn, func(s *scenario) {
		s.Operations[0].IsProbe = true
		s.addCharge()
	}))
	assertFinding(t, "the approval is recorded as paid", "books-agree/record-without-money standing", buildApproval(history.RecordDone, addReturn, failCall))
	assertFinding(t, "the charge isn't recorded", "no-lost-operation/pending unfinished", buildApproval(history.RecordPending, addReturn, failCall, func(s *scenario) { s.addCharge() }))
}

func TestCheckoutWithoutAKeyMayHaveANewIDForEachRequest(t *testing.T) {
	assertNoFinding(t, "one of two checkouts is paid", func(s *scenario) {
		s.addApprovedCheckout().addResponses(newSuccess("p2"))
		s.addCharge()
		s.addLookup(newDoneRecord("p1"))
	})
}

func TestEachReturnHasItsOwnCallBudget(t *testing.T) {
	buildCalls := func(returnCount int) func(*scenario) {
		return func(s *scenario) {
			s.Settings.MaxCallCount = 1
			s.addApprovedCheckout()
			for range returnCount {
				s.addBrowserReturn()
			}
			for range 3 {
				s.addProviderCall("pk", "body")
			}
			s.addCharge()
			s.addLookup(newDoneRecord("p1"))
		}
	}
	assertFinding(t, "one return", "polite-retries/max-calls permanent", buildCalls(1))
	assertNoFinding(t, "two returns", buildCalls(2))
}
