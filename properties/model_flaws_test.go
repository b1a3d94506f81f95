package properties_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// flaw is one deviation of the simulated service from the model.
type flaw string

const (
	noFlaw                   flaw = ""
	ignoresKey               flaw = "ignores the key"
	checksThenInserts        flaw = "checks the key and then inserts it"
	releasesKeyOnError       flaw = "releases the key after a provider error"
	discardsDeclineResponse  flaw = "does not save a decline"
	ignoresPayload           flaw = "does not compare payloads"
	failsOnMismatch          flaw = "responds 500 to a mismatch"
	hasUnstableFingerprint   flaw = "treats a retry as a mismatch"
	sharesKeysBetweenCallers flaw = "shares keys between callers"
	deduplicatesByContent    flaw = "deduplicates by content"
	ignoresPaidOrder         flaw = "pays an order twice"
	treatsErrorAsDecline     flaw = "treats a provider error as a decline"
	treatsDeclineAsSuccess   flaw = "treats a decline as a success"
	exceedsRetryBudget       flaw = "exceeds max-calls"
	changesBodyOnRetry       flaw = "changes the body of a provider retry"
	orphansClaimOnCrash      flaw = "keeps a key locked after a crash"
	queuesInMemory           flaw = "loses its queue in a crash"
	neverParks               flaw = "leaves a charge pending when no retry can resolve it"
	omitsOrderLock           flaw = "does not lock the order"
	capturesAfterVoid        flaw = "captures a voided payment"
	keepsHoldAfterDecline    flaw = "keeps the hold of a declined payment"
	appliesEventTwice        flaw = "applies an event twice"
	appliesStaleEvent        flaw = "applies a stale event"
	scopesKeyByPayload       flaw = "treats another payload as another key"
	refusesDuplicateInFlight flaw = "validates a duplicate in flight as a new request"
	usesOtherCurrency        flaw = "charges in another currency"
	logsCardNumber           flaw = "logs the card number"
)

// flawCase is a flaw, the requests that trigger it, and the property that it must then violate.
type flawCase struct {
	flaw             flaw
	expectedProperty string
	triggerFlaw      func(*simulatedService)
	// constraints restrict the random policy to the policies under which the flaw is a violation and is observable.
	constraints []func(*policy)
}

func newFlawCase(f flaw, expectedProperty string, triggerFlaw func(*simulatedService), constraints ...func(*policy)) flawCase {
	return flawCase{f, expectedProperty, triggerFlaw, constraints}
}

var flawCases = slices.Concat(outcomeFlawCases, []flawCase{
	newFlawCase(ignoresKey, properties.NoDoubleCapture, retryPay(lostResponseFault), requireLedger, allowSecondPayment),
	newFlawCase(ignoresKey, properties.NoDoubleCapture, retryPay(lostResponseFault), requireStatusLookup, removeLedger, allowSecondPayment),
	newFlawCase(ignoresKey, properties.NoDoubleEffect, retryRefund, requireLedger),
	newFlawCase(checksThenInserts, properties.NoDoubleCapture, racePays("key", "key"), requireLedger, allowSecondPayment),
	newFlawCase(checksThenInserts, properties.NoDoubleCapture, racePays("key", "key"), requireSync, allowSecondPayment),
	newFlawCase(releasesKeyOnError, properties.NoDoubleCapture, retryPay(errorAfterCallFault), requireLedger),
	newFlawCase(discardsDeclineResponse, properties.StableReplay, retryPay(providerDeclineFault), requireSync, requireSavedErrors),
	newFlawCase(ignoresPayload, properties.MismatchRejected, reuseKey, requireSuccessfulReplay),
	newFlawCase(failsOnMismatch, properties.MismatchRejected, reuseKey),
	newFlawCase(hasUnstableFingerprint, properties.StableReplay, retryPay(noFault), requireSync, requireExplicitMismatch),
	newFlawCase(sharesKeysBetweenCallers, properties.DistinctKeys, payAsTwoCallers, requireLedger, requireSuccessfulReplay),
	newFlawCase(deduplicatesByContent, properties.DistinctKeys, payWithTwoKeys, allowSecondPayment, requireSuccessfulReplay),
	newFlawCase(ignoresPaidOrder, properties.NoDoubleCapture, racePays("key", "other"), requireSync, requireOncePerOrder),
	newFlawCase(treatsErrorAsDecline, properties.BooksAgree, sendPay(errorAfterCallFault), requireLedger, requireSavedErrors),
	newFlawCase(treatsDeclineAsSuccess, properties.BooksAgree, sendPay(providerDeclineFault), requireSync, requireLedger),
	newFlawCase(treatsDeclineAsSuccess, properties.BooksAgree, sendPay(providerDeclineFault), requireSync, requireStatusLookup),
	newFlawCase(exceedsRetryBudget, properties.PoliteRetries, sendPay(noFault)),
	newFlawCase(changesBodyOnRetry, properties.PoliteRetries, sendPay(noFault)),
	newFlawCase(orphansClaimOnCrash, properties.NoLostOperation, crashAfterClaim, requireExplicitInFlight),
	newFlawCase(neverParks, properties.NoLostOperation, retryPay(savedErrorFault), requireLedger, requireStatusLookup),
	newFlawCase(queuesInMemory, properties.NoLostOperation, crashAfterAcceptance, requireAsync, requireStatusLookup),
	newFlawCase(omitsOrderLock, properties.WithinLimits, raceRefunds, requireLedger),
	newFlawCase(omitsOrderLock, properties.WithinLimits, raceRefunds, requireSync),
	newFlawCase(capturesAfterVoid, properties.WithinLimits, captureVoidedPayment, requireLedger),
	newFlawCase(capturesAfterVoid, properties.WithinLimits, captureVoidedPayment, requireSync),
	newFlawCase(keepsHoldAfterDecline, properties.BooksAgree, sendPay(providerDeclineFault), requireLedger, requireSync, requireSavedErrors),
	newFlawCase(appliesEventTwice, properties.NoDoubleCapture, redeliverAfterPay, requireBalance, requireSync),
	newFlawCase(appliesStaleEvent, properties.WithinLimits, redeliverAfterPay, requireStatusLookup, requireSync),
	newFlawCase(scopesKeyByPayload, properties.MismatchRejected, reuseKey, requireSync, allowSecondPayment),
	newFlawCase(refusesDuplicateInFlight, properties.StableReplay, racePays("key", "key"), requireSync, requireExplicitInFlight, requireSavedErrors, requireSuccessfulReplay),
	newFlawCase(orphansClaimOnCrash, properties.NoLostOperation, crashAfterClaim, requireDuplicateInFlight, requireLedger, requireStatusLookup),
	newFlawCase(usesOtherCurrency, properties.BooksAgree, sendPay(noFault), requireLedger),
	newFlawCase(logsCardNumber, properties.NoSecretsLogged, sendPay(noFault)),
})

func requireLedger(p *policy)           { p.HasLedger = true }
func removeLedger(p *policy)            { p.HasLedger = false }
func requireBalance(p *policy)          { p.HasBalance = true }
func requireStatusLookup(p *policy)     { p.Lookup = lookupWithStatus }
func requireSync(p *policy)             { p.IsAsync = false }
func requireAsync(p *policy)            { p.IsAsync = true }
func requireSavedErrors(p *policy)      { p.SavesErrors = true }
func requireOncePerOrder(p *policy)     { p.OncePerOrder = true }
func allowSecondPayment(p *policy)      { p.OncePerOrder = false }
func requireSuccessfulReplay(p *policy) { p.Replay = replayFirstResponse }
func requireExplicitMismatch(p *policy) { p.MismatchResponse = mismatchResponse }
func requireExplicitInFlight(p *policy) {
	p.BlocksDuplicates, p.InFlightResponse = false, conflictResponse
}

func requireDuplicateInFlight(p *policy) {
	p.BlocksDuplicates, p.InFlightResponse, p.Replay = false, duplicateResponse, replayAsDuplicate
}

// addLargePay adds a payment whose amount exceeds the sum of any combination of the workload's operations.
func (s *simulatedService) addLargePay(key string) operationBuilder {
	return s.applyPolicy(s.addPay(key)).applyOptions(func(o *history.Operation) { o.Amount = 1_000_000 })
}

func (s *simulatedService) completePay(key string) (paymentID string) {
	return s.completeRequest(s.addLargePay(key), noFault).ID
}

func sendPay(f fault) func(*simulatedService) {
	return func(s *simulatedService) { s.completeRequest(s.addLargePay("key"), f) }
}

func retryPay(firstFault fault) func(*simulatedService) {
	return func(s *simulatedService) {
		pay := s.addLargePay("key")
		s.completeRequest(pay, firstFault)
		s.completeRequest(pay, noFault)
	}
}

func racePays(firstKey, secondKey string) func(*simulatedService) {
	return func(s *simulatedService) {
		pay := s.addLargePay(firstKey)
		s.startRequest(pay, noFault)
		if secondKey != firstKey {
			pay = s.addLargePay(secondKey)
		}
		s.completeRequest(pay, noFault)
	}
}

func retryRefund(s *simulatedService) {
	paymentID := s.completePay("key")
	refund := s.setParent(s.addRefund("refund", 600), paymentID)
	s.completeRequest(refund, lostResponseFault)
	s.completeRequest(refund, noFault)
}

func raceRefunds(s *simulatedService) {
	paymentID := s.completePay("key")
	s.startRequest(s.setParent(s.addRefund("refund1", 600_000), paymentID), noFault)
	s.completeRequest(s.setParent(s.addRefund("refund2", 610_000), paymentID), noFault)
}

func reuseKey(s *simulatedService) {
	s.completePay("key")
	s.completeRequest(s.addLargePay("key").applyOptions(lowerAmount), noFault)
}

func payWithTwoKeys(s *simulatedService) {
	s.completePay("key")
	s.completePay("other")
}

func payAsTwoCallers(s *simulatedService) {
	s.completePay("key")
	s.addOrderForOtherCaller()
	s.completePay("key")
}

func captureVoidedPayment(s *simulatedService) {
	paymentID := s.completeRequest(s.applyPolicy(s.addAuthorize("key")), noFault).ID
	s.completeRequest(s.setParent(s.addVoid("void"), paymentID), noFault)
	s.completeRequest(s.setParent(s.addCapture("capture", s.getPrice()), paymentID), noFault)
}

func crashAfterClaim(s *simulatedService) {
	s.stepTask(s.startRequest(s.addLargePay("key"), noFault))
	s.crashProcess()
	s.finishTasks()
}

func crashAfterAcceptance(s *simulatedService) {
	handler := s.startRequest(s.addLargePay("key"), noFault)
	for handler.endAttempt != nil {
		s.stepTask(handler)
	}
	s.crashProcess()
	s.finishTasks()
}

func redeliverAfterPay(s *simulatedService) {
	paymentID := s.completePay("key")
	s.observeState()
	s.redeliverEvent(s.getPayment(paymentID))
}

// simulateFlawCase runs a random workload and then the case's trigger, on a new order of a service with flaw f.
func simulateFlawCase(t *rapid.T, c flawCase, f flaw) *simulatedService {
	p := drawPolicy(t)
	for _, constrainPolicy := range c.constraints {
		constrainPolicy(&p)
	}
	s := newSimulatedService(p, f)
	s.runWorkload(t)
	s.addOrder()
	c.triggerFlaw(s)
	s.settleHistory()
	return s
}

func TestEachFlawViolatesItsProperty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawChoice(t, "case", flawCases...)
		s := simulateFlawCase(t, c, c.flaw)
		require.True(t, slices.ContainsFunc(properties.EvaluateHistory(s.History).Findings, func(f properties.Finding) bool {
			return f.Property == c.expectedProperty && f.IsViolation(history.TargetSettings{SettleTimeout: time.Second}) && slices.Contains(f.Orders, firstFlawedOrder)
		}), "expected %s from a service that %s\n%s", c.expectedProperty, c.flaw, s)
	})
}

func TestTriggersCauseNoFindingWithoutTheFlaw(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := simulateFlawCase(t, drawChoice(t, "case", flawCases...), noFlaw)
		require.Empty(t, listFindings(s.History), s)
	})
}

func TestFlawCasesCoverEveryProperty(t *testing.T) {
	for _, name := range properties.ListNames() {
		assert.True(t, slices.ContainsFunc(flawCases, func(c flawCase) bool { return c.expectedProperty == name }), name)
	}
}

func TestDuplicatedChargeIsAlwaysDetected(t *testing.T) {
	duplicateCount := 0
	rapid.Check(t, func(t *rapid.T) {
		p := drawPolicy(t)
		requireLedger(&p)
		s := simulateCorrectService(t, p)
		for operationIndex := range s.Operations {
			effectIndex, hasCharge := s.chargeByOperation[operationIndex]
			if !hasCharge || s.hasOtherPossibleOwner(operationIndex) || s.hasPossibleCompensation(operationIndex) || s.hasReducedEffect(operationIndex) {
				continue
			}
			duplicateCount++
			h, duplicate := *s.History, s.Effects[effectIndex]
			duplicate.ID, duplicate.At, duplicate.SettledAt = "duplicate", s.advanceClock(), s.End
			h.Effects = append(slices.Clip(h.Effects), duplicate)
			require.Contains(t, listFindings(&h), "no-double-capture/charge standing", "operation %d\n%s", operationIndex, s)
		}
	})
	assert.Greater(t, duplicateCount, 500)
}

// hasOtherPossibleOwner reports whether a duplicate of the operation's charge could be the first charge of another
// operation that wasn't refused.
func (s *simulatedService) hasOtherPossibleOwner(operationIndex int) bool {
	o := s.Operations[operationIndex]
	for i, other := range s.Operations {
		_, hasCharge := s.chargeByOperation[i]
		if hasCharge || other.Order != o.Order || other.Amount != o.Amount || other.Kind != history.OperationPay && other.Kind != history.OperationCapture {
			continue
		}
		var lastResponse response
		for _, attempt := range s.Attempts {
			if attempt.Operation == i && attempt.End > lastResponse.End {
				lastResponse = attempt
			}
		}
		if other.IsAbandoned || lastResponse.Class != history.Refused && lastResponse.Class != history.Mismatch {
			return true
		}
	}
	return false
}

// hasPossibleCompensation reports whether an unacknowledged refund could be the service's compensation of a duplicate.
func (s *simulatedService) hasPossibleCompensation(operationIndex int) bool {
	o := s.Operations[operationIndex]
	return slices.ContainsFunc(s.Operations, func(other history.Operation) bool {
		return other.Kind == history.OperationRefund && other.Order == o.Order && other.Amount == o.Amount && (other.IsAbandoned || s.Replay == replayAsConflict || s.Replay == replayAsDuplicate)
	})
}
