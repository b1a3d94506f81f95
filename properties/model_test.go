package properties_test

import (
	"fmt"
	"slices"

	"github.com/paytwice/paytwice/history"
)

// policy holds the choices in which correct services differ, and the observations that their target supports.
type policy struct {
	HasLedger, HasBalance                                 bool
	IsAsync, SavesErrors, OncePerOrder, HoldsThenCaptures bool
	// BlocksDuplicates is set if a concurrent duplicate blocks instead of receiving InFlightResponse.
	BlocksDuplicates bool
	// CompensatesByRefund selects a refund, instead of a reversal, to compensate a charge.
	CompensatesByRefund bool
	// RecordsDisputes is set if a dispute fails the record and debits the balance. Otherwise it only prevents refunds.
	RecordsDisputes bool
	ReportedBy      history.ReportChannel
	// ConvertsCurrency selects the provider amounts of declaredConversion, and DeductsFee the balance changes of declaredFee.
	ConvertsCurrency, DeductsFee bool
	Lookup                       lookupMode
	Replay                       replayMode
	// ConflictResponse rejects an operation whose precondition is false, and MismatchResponse a reused key.
	ConflictResponse, MismatchResponse, InFlightResponse response
}

type lookupMode string

const (
	noLookup            lookupMode = "none"
	lookupWithoutStatus lookupMode = "without status"
	lookupWithStatus    lookupMode = "with status"
)

type replayMode string

const (
	replayFirstResponse replayMode = "first response"
	replayCurrentState  replayMode = "current state"
	replayAsConflict    replayMode = "conflict"
	replayAsDuplicate   replayMode = "conflict without an id"
)

// fault is the failure that is injected into one attempt.
type fault string

const (
	noFault              fault = "none"
	droppedRequestFault  fault = "request dropped"
	lostResponseFault    fault = "response lost"
	providerDeclineFault fault = "provider declines"
	errorAfterCallFault  fault = "provider charges and returns an error"
	savedErrorFault      fault = "provider charges and saves an error under the key"
)

// maxProviderCalls is the contract's max-calls.
const maxProviderCalls = 3

const (
	conversionRate = 11
	fixedFee       = 30
)

var (
	declaredConversion = history.AmountRule{Steps: []history.AmountStep{{Rate: fmt.Sprint(conversionRate)}}, Currency: "SEK"}
	declaredFee        = history.AmountRule{Steps: []history.AmountStep{{Fixed: -fixedFee}}}
)

type payment struct {
	id, holdID, chargeID                   string
	orderIndex                             int
	state                                  history.RecordState
	amount, capturedAmount, refundedAmount int64
	// creditedAmount is the payment's change to the balance.
	creditedAmount int64
	isChargedBack  bool
}

type scopedKey struct {
	caller int
	key    string
}

type idempotencyRecord struct {
	operationIndex int
	isInFlight     bool
	response       response
}

// simulatedService implements the package's model, and records its behaviour as a history.
// It is correct, except for its flaw on the orders from firstFlawedOrder on.
type simulatedService struct {
	*scenario
	policy
	scheduler
	flaw               flaw
	payments           []*payment
	idempotencyRecords map[scopedKey]idempotencyRecord
	isOrderLocked      map[int]bool
	balance            int64
	// chargeByOperation maps the index of each operation that collected money to the index of its ledger entry.
	chargeByOperation map[int]int
}

// request is the input of the handler of one attempt. At each call of yield, other tasks may run.
type request struct {
	*history.Operation
	operationIndex int
	fault          fault
	flaw           flaw
	yield          func()
}

func (s *simulatedService) getPayment(id string) *payment {
	return s.payments[slices.IndexFunc(s.payments, func(p *payment) bool { return p.id == id })]
}

// handleRequest claims the key, executes the operation, and then saves the response or releases the key.
func (s *simulatedService) handleRequest(r request) response {
	key := scopedKey{s.Orders[r.Order].Caller, r.Key}
	switch r.flaw {
	case scopesKeyByPayload:
		key.key += fmt.Sprint("/", r.Amount)
	case sharesKeysBetweenCallers:
		key.caller = 0
	case deduplicatesByContent:
		key.key = fmt.Sprint(r.Name, r.Amount)
	case logsCardNumber:
		s.Leaks = append(s.Leaks, history.Leak{Order: r.Order, SecretName: "card number", Line: "card=****"})
	}
	for s.BlocksDuplicates && s.idempotencyRecords[key].isInFlight {
		r.yield()
	}
	if record, exists := s.idempotencyRecords[key]; exists && r.flaw != ignoresKey {
		return s.respondToReusedKey(r, record)
	}
	if r.flaw == checksThenInserts {
		r.yield()
	}
	s.idempotencyRecords[key] = idempotencyRecord{operationIndex: r.operationIndex, isInFlight: true}
	crashCount := s.crashCount
	if r.yield(); r.flaw == orphansClaimOnCrash && s.crashCount > crashCount {
		return noResponse
	}
	result := s.executeOperation(r)
	r.yield()
	delete(s.idempotencyRecords, key)
	if result.ID != "" || r.fault == savedErrorFault || s.SavesErrors && result.Class != history.ServerError && r.flaw != discardsDeclineResponse {
		s.idempotencyRecords[key] = idempotencyRecord{operationIndex: r.operationIndex, response: result}
	}
	return result
}

func (s *simulatedService) respondToReusedKey(r request, record idempotencyRecord) response {
	comparesPayload := !slices.Contains([]flaw{ignoresPayload, sharesKeysBetweenCallers, deduplicatesByContent}, r.flaw)
	isMismatch := comparesPayload && record.operationIndex != r.operationIndex || r.flaw == hasUnstableFingerprint
	switch {
	case isMismatch && r.flaw == failsOnMismatch:
		return serverErrorResponse
	case isMismatch:
		return s.MismatchResponse
	case record.isInFlight && r.flaw == refusesDuplicateInFlight:
		return newRefusal(400)
	case record.isInFlight:
		return s.InFlightResponse
	case record.response.ID != "" && s.Replay == replayAsConflict:
		return newConflictWithID(record.response.ID)
	case s.Replay == replayAsDuplicate && record.response.Class == history.Succeeded:
		return duplicateResponse
	case s.Replay == replayCurrentState:
		return setBody(fmt.Sprint(s.End), record.response)
	default:
		return record.response
	}
}

// lockOrder serializes the operations on one order.
func (s *simulatedService) lockOrder(r request) (unlock func()) {
	for s.isOrderLocked[r.Order] && r.flaw != omitsOrderLock {
		r.yield()
	}
	s.isOrderLocked[r.Order] = true
	return func() { s.isOrderLocked[r.Order] = false }
}

func (s *simulatedService) executeOperation(r request) response {
	defer s.lockOrder(r)()
	p := &payment{id: fmt.Sprint(len(s.payments) + 1), orderIndex: r.Order, state: history.RecordPending, amount: r.Amount}
	if r.Parent != "" {
		p = s.getPayment(r.Parent)
	}
	switch {
	case !s.meetsPrecondition(r, p):
		return s.ConflictResponse
	case r.fault == errorAfterCallFault && r.Kind == history.OperationPay:
		return s.handleProviderError(r)
	case r.fault == savedErrorFault:
		return s.handleSavedError(r, p)
	case r.Parent == "":
		s.payments = append(s.payments, p)
	}
	id := p.id
	if r.Kind == history.OperationRefund {
		id = fmt.Sprint("r", s.advanceClock())
	}
	if s.IsAsync {
		s.enqueueJob(r, p)
		return newAcceptance(id)
	}
	if !s.applyOperation(r, p) {
		return declinedResponse
	}
	return setBody(r.Name+id, newSuccess(id))
}

func (s *simulatedService) enqueueJob(r request, p *payment) {
	crashCount := s.crashCount
	s.startTask(r.Order, func(yield func()) {
		r.yield = yield
		defer s.lockOrder(r)()
		isLost := r.flaw == queuesInMemory && s.crashCount > crashCount
		if !isLost && (r.Parent == "" || s.meetsPrecondition(r, p)) {
			s.applyOperation(r, p)
		}
	})
}

func (s *simulatedService) meetsPrecondition(r request, p *payment) bool {
	switch r.Kind {
	case history.OperationCapture:
		return (p.state == history.RecordHeld || r.flaw == capturesAfterVoid) && r.Amount <= p.amount
	case history.OperationVoid:
		return p.state == history.RecordHeld
	case history.OperationRefund:
		return p.refundedAmount+r.Amount <= p.capturedAmount && !p.isChargedBack
	default:
		return !s.OncePerOrder || r.flaw == ignoresPaidOrder || !slices.ContainsFunc(s.payments, func(other *payment) bool {
			return other.orderIndex == r.Order && other.state != history.RecordFailed && other.state != history.RecordVoided
		})
	}
}

// handleProviderError compensates a charge whose call returned an error, so that a retry may charge again.
func (s *simulatedService) handleProviderError(r request) response {
	s.injectFault("error-after", history.Provider)
	chargeID := s.collectMoney(r)
	r.yield()
	switch {
	case r.flaw == treatsErrorAsDecline:
		return declinedResponse
	case r.flaw == releasesKeyOnError:
	case s.CompensatesByRefund:
		s.callProvider(history.Refund, r.Amount, chargeID)
	case s.HasLedger:
		s.reverseEffect(r.Baseline.Effects[len(r.Baseline.Effects)-1])
	}
	return serverErrorResponse
}

// applyOperation calls the provider and then updates p. It returns false if the provider declined.
func (s *simulatedService) applyOperation(r request, p *payment) bool {
	r.yield()
	s.sendProviderCalls(r)
	updatedPayment, firstEffectIndex := *p, len(s.Effects)
	switch {
	case r.fault == providerDeclineFault && r.Kind != history.OperationVoid:
		return s.handleDecline(r, p)
	case r.Kind == history.OperationPay:
		updatedPayment.state, updatedPayment.capturedAmount, updatedPayment.chargeID = history.RecordDone, r.Amount, s.collectMoney(r)
	case r.Kind == history.OperationAuthorize:
		updatedPayment.state, updatedPayment.holdID = history.RecordHeld, s.callProvider(history.Hold, r.Amount, "")
	case r.Kind == history.OperationCapture:
		updatedPayment.state, updatedPayment.capturedAmount, updatedPayment.chargeID = history.RecordDone, r.Amount, s.callProvider(history.Capture, r.Amount, p.holdID)
	case r.Kind == history.OperationVoid:
		s.callProvider(history.Void, p.amount, p.holdID)
		updatedPayment.state = history.RecordVoided
	default:
		s.callProvider(history.Refund, r.Amount, p.chargeID)
		updatedPayment.refundedAmount += r.Amount
	}
	if r.Kind == history.OperationPay || r.Kind == history.OperationCapture {
		s.chargeByOperation[r.operationIndex] = len(s.Effects) - 1
	}
	recordedAmount := s.applyPartialApproval(r, firstEffectIndex)
	if r.Parent == "" {
		updatedPayment.amount, updatedPayment.capturedAmount = recordedAmount, min(recordedAmount, updatedPayment.capturedAmount)
		updatedPayment.creditedAmount = r.Baseline.BalanceSign * s.deductFee(recordedAmount)
	}
	r.yield()
	*p = updatedPayment
	s.balance += r.Baseline.BalanceSign * s.deductFee(recordedAmount)
	return true
}

func (s *simulatedService) handleDecline(r request, p *payment) (reportsSuccess bool) {
	s.injectFault("decline", history.Provider)
	if r.flaw == keepsHoldAfterDecline {
		s.callProvider(history.Hold, r.Amount, "")
	}
	if s.HasLedger {
		s.addEffect(r.Baseline.Effects[0], r.Amount).State = history.EffectFailed
	}
	if r.Parent == "" {
		p.state = history.RecordFailed
	}
	return r.flaw == treatsDeclineAsSuccess
}

// sendProviderCalls records a call that uses its whole retry budget.
func (s *simulatedService) sendProviderCalls(r request) {
	providerKey := fmt.Sprint("provider-key-", s.advanceClock())
	callCount, body := maxProviderCalls, "body"
	if r.flaw == exceedsRetryBudget {
		// The contract allows a new budget for each restart.
		callCount = maxProviderCalls*(1+s.crashCount) + 1
	}
	for range callCount {
		if s.addProviderCall(providerKey, body); r.flaw == changesBodyOnRetry {
			body += " changed"
		}
	}
}

func (s *simulatedService) collectMoney(r request) (chargeID string) {
	if !s.HoldsThenCaptures {
		return s.callProvider(history.Charge, r.Amount, "")
	}
	holdID := s.callProvider(history.Hold, r.Amount, "")
	r.yield()
	return s.callProvider(history.Capture, r.Amount, holdID)
}

func (s *simulatedService) callProvider(kind history.EffectKind, amount int64, parentID string) (effectID string) {
	if !s.HasLedger {
		return ""
	}
	e := s.addEffect(kind, amount)
	e.Parent = parentID
	if s.ConvertsCurrency {
		e.Amount, e.Currency = conversionRate*amount, "SEK"
	}
	if s.flaw == usesOtherCurrency && s.orderIndex >= firstFlawedOrder {
		e.Currency = "USD"
	}
	return e.ID
}

func (s *simulatedService) deductFee(amount int64) int64 {
	if s.DeductsFee {
		return amount - fixedFee
	}
	return amount
}

// redeliverEvent delivers an event that the service has already processed. A correct service ignores it.
func (s *simulatedService) redeliverEvent(p *payment) {
	switch s.flaw {
	case appliesEventTwice:
		s.balance += s.deductFee(p.amount)
	case appliesStaleEvent:
		p.state = history.RecordPending
	}
}

// observeState records a lookup of each order, and the balance.
func (s *simulatedService) observeState() {
	if s.HasBalance {
		s.setBalanceChange(s.balance)
	}
	if s.Lookup == noLookup {
		return
	}
	for s.orderIndex = range s.Orders {
		var records []history.Record
		for _, p := range s.payments {
			record := newRecordWithAmounts(p.amount, p.capturedAmount, p.refundedAmount)
			if record.ID, record.State, record.Status = p.id, p.state, string(p.state); s.Lookup == lookupWithoutStatus {
				record = recordWithoutStatus
			}
			if p.orderIndex == s.orderIndex {
				records = append(records, record)
			}
		}
		s.addLookup(records...)
	}
}
