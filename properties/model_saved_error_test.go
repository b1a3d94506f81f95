package properties_test

import (
	"testing"

	"github.com/paytwice/paytwice/history"
)

// handleSavedError parks a payment whose charge returned a 500 that the provider replays to every retry.
func (s *simulatedService) handleSavedError(r request, p *payment) response {
	s.injectFault("saved-error", history.Provider)
	s.collectMoney(r)
	if s.payments = append(s.payments, p); r.flaw != neverParks {
		p.state = history.RecordParked
	}
	return serverErrorResponse
}

func TestSavedProviderResponseExcusesOnlyAParkedOrUnpaidOperation(t *testing.T) {
	buildCharge := func(fault string, state history.RecordState) func(*scenario) {
		return func(s *scenario) {
			attempt := s.addPay("k1").sendWithEffects()
			s.injectFault(fault, history.Provider)
			attempt.addResponses(serverErrorResponse, conflictResponse)
			s.addLookup(newRecord("p1", state))
		}
	}
	const expected = "no-lost-operation/no-answer unfinished"
	assertNoFinding(t, "the charge is parked", buildCharge("saved-error", history.RecordParked))
	assertNoFinding(t, "the lookup has no status", buildCharge("saved-error", history.RecordListed))
	for _, state := range []history.RecordState{history.RecordPending, history.RecordDone} {
		assertFinding(t, "the record is "+string(state), expected, buildCharge("saved-error", state))
	}
	assertFinding(t, "a retry would resolve the parked charge", expected, buildCharge("error-after", history.RecordParked))
	assertNoFinding(t, "the unknown status is replayed, and no money moved", func(s *scenario) {
		attempt := s.addPay("k1").sendRequest()
		s.injectFault("unknown-status", history.Provider)
		s.addDecline()
		attempt.addResponses(serverErrorResponse, serverErrorResponse)
		s.addLookup(newRecord("p1", history.RecordPending))
	})
}
