package properties_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// firstFlawedOrder is the number of orders that the random workload uses.
const firstFlawedOrder = 2

func drawChoice[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func drawPolicy(t *rapid.T) policy {
	drawBool := func(label string) bool { return rapid.Bool().Draw(t, label) }
	return policy{
		HasLedger: drawBool("ledger"), HasBalance: drawBool("balance"), IsAsync: drawBool("async"),
		SavesErrors: drawBool("saves errors"), OncePerOrder: drawBool("once per order"), HoldsThenCaptures: drawBool("holds then captures"),
		BlocksDuplicates: drawBool("blocks duplicates"), CompensatesByRefund: drawBool("compensates by refund"),
		ConvertsCurrency: drawBool("converts currency"), DeductsFee: drawBool("deducts fee"),
		RecordsDisputes: drawBool("records disputes"), ReportedBy: drawChoice(t, "reported by", history.ByWebhook, history.ByStatement, ""),
		Lookup:           drawChoice(t, "lookup", lookupWithStatus, lookupWithoutStatus, noLookup),
		Replay:           drawChoice(t, "replay", replayFirstResponse, replayCurrentState, replayAsConflict, replayAsDuplicate),
		ConflictResponse: drawChoice(t, "conflict", conflictResponse, newRefusal(400), mismatchResponse),
		MismatchResponse: drawChoice(t, "mismatch", mismatchResponse, newRefusal(400), conflictResponse),
		InFlightResponse: drawChoice(t, "in flight", conflictResponse, newRefusal(412), throttledResponse),
	}
}

func newSimulatedService(p policy, f flaw) *simulatedService {
	s := &simulatedService{
		scenario: newScenario(), policy: p, flaw: f,
		idempotencyRecords: map[scopedKey]idempotencyRecord{}, isOrderLocked: map[int]bool{}, chargeByOperation: map[int]int{},
	}
	s.Settings = history.TargetSettings{
		HasLedger: p.HasLedger, IsOncePerOrder: p.OncePerOrder, AreErrorsSaved: &p.SavesErrors,
		HasIdenticalReplay: p.Replay == replayFirstResponse, MaxCallCount: maxProviderCalls,
		DeclaresInFlight: p.InFlightResponse.Class == history.Busy,
	}
	for len(s.Orders) < firstFlawedOrder {
		s.addOrder()
	}
	return s
}

// applyPolicy sets o's baseline to the result of a fault-free run of this service.
func (s *simulatedService) applyPolicy(o operationBuilder) operationBuilder {
	o.getOperation().Baseline.IsAsync = s.IsAsync
	if s.ConvertsCurrency {
		o.applyOptions(declareProviderRule(declaredConversion))
	}
	if s.DeductsFee {
		o.applyOptions(declareBalanceRule(declaredFee))
	}
	if o.getOperation().Kind == history.OperationPay && s.HoldsThenCaptures && s.HasLedger {
		o.applyOptions(expectHoldAndCapture)
	}
	if o.getOperation().Kind == history.OperationPay && s.HasBalance {
		o.applyOptions(expectBalanceCredit)
	}
	return o
}

func (s *simulatedService) setParent(o operationBuilder, paymentID string) operationBuilder {
	o.getOperation().Parent = paymentID
	o.getOperation().Route += paymentID
	return s.applyPolicy(o)
}

// drawOperation adds a payment, a follow-up, or an operation that reuses a key with another amount.
func (s *simulatedService) drawOperation(t *rapid.T) operationBuilder {
	key := fmt.Sprint("k", len(s.Operations))
	// A client can only act on a payment whose id it has received.
	knownPayments := slices.DeleteFunc(slices.Clone(s.payments), func(p *payment) bool {
		return !slices.ContainsFunc(s.Attempts, func(r response) bool { return r.ID == p.id })
	})
	switch choice := drawChoice(t, "operation", "follow-up", "follow-up", "payment", "reused key"); {
	case choice == "follow-up" && len(knownPayments) > 0:
		return s.drawFollowUp(t, drawChoice(t, "payment", knownPayments...), key)
	case choice == "reused key" && len(s.Operations) > 0:
		changedOperation := drawChoice(t, "reused", s.Operations...)
		changedOperation.Amount, changedOperation.ChangedField = max(0, changedOperation.Amount-int64(len(s.Operations))), "$.note"
		s.Operations = append(s.Operations, changedOperation)
		return operationBuilder{s.scenario, len(s.Operations) - 1}
	}
	s.orderIndex = rapid.IntRange(0, firstFlawedOrder-1).Draw(t, "order")
	if rapid.Bool().Draw(t, "authorize") {
		return s.applyPolicy(s.addAuthorize(key))
	}
	return s.applyPolicy(s.addPay(key))
}

func (s *simulatedService) drawFollowUp(t *rapid.T, p *payment, key string) operationBuilder {
	s.orderIndex = p.orderIndex
	amount := p.amount * drawChoice[int64](t, "percent", 100, 60, 30, 110) / 100
	switch kind := drawChoice(t, "kind", history.OperationCapture, history.OperationRefund, history.OperationVoid); {
	case kind == history.OperationRefund || p.holdID == "":
		return s.setParent(s.addRefund(key, amount), p.id)
	case kind == history.OperationCapture:
		return s.setParent(s.addCapture(key, amount), p.id)
	default:
		return s.setParent(s.addVoid(key), p.id)
	}
}

// runWorkload sends random operations and retries, and interleaves their handlers with timeouts, crashes and lookups.
func (s *simulatedService) runWorkload(t *rapid.T) {
	for range rapid.IntRange(4, 14).Draw(t, "request count") {
		var o operationBuilder
		if len(s.Operations) > 0 && rapid.Bool().Draw(t, "retry") {
			o = operationBuilder{s.scenario, rapid.IntRange(0, len(s.Operations)-1).Draw(t, "retried")}
		} else {
			o = s.drawOperation(t)
		}
		o.getOperation().IsAbandoned = drawChoice(t, "abandoned", false, false, true)
		f := drawChoice(t, "fault", noFault, noFault, lostResponseFault, droppedRequestFault, providerDeclineFault, errorAfterCallFault, partialApprovalFault)
		if s.startRequest(o, f); f == providerDeclineFault && !s.HasLedger && s.Lookup == lookupWithoutStatus {
			// The model assumes that a decline is observable, and here only the response can report the decline.
			s.finishTasks()
		}
		for range rapid.IntRange(0, 8).Draw(t, "step count") {
			if len(s.tasks) > 0 {
				s.stepTask(s.tasks[rapid.IntRange(0, len(s.tasks)-1).Draw(t, "task")])
			}
		}
		switch drawChoice(t, "event", "finish", "none", "finish", "none", "lookup", "timeout", "crash", "late outcome") {
		case "late outcome":
			s.finishTasks()
			s.drawLateOutcome(t)
		case "finish":
			s.finishTasks()
			s.observeState()
		case "lookup":
			s.observeState()
		case "timeout":
			if len(s.tasks) > 0 {
				s.tasks[0].deliverResponse(noResponse)
			}
		case "crash":
			s.crashProcess()
		}
	}
	s.finishTasks()
}

// settleHistory runs the recovery phase of a plan: it retries the operations that the oracle selects.
func (s *simulatedService) settleHistory() {
	for range 3 {
		s.observeState()
		for _, i := range properties.EvaluateHistory(s.History).OperationsToRetry {
			s.completeRequest(operationBuilder{s.scenario, i}, noFault)
		}
	}
	s.observeState()
}

func simulateCorrectService(t *rapid.T, p policy) *simulatedService {
	s := newSimulatedService(p, noFlaw)
	s.runWorkload(t)
	s.settleHistory()
	return s
}

// String describes the history, for the message of a failed assertion.
func (s *simulatedService) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%+v, lookup %s\n", s.Settings, s.Lookup)
	for i, o := range s.Operations {
		fmt.Fprintf(&text, "%s %d of order %d, key %s, parent %q, abandoned %t:", o.Name, o.Amount, o.Order, o.Key, o.Parent, o.IsAbandoned)
		for _, attempt := range s.Attempts {
			if attempt.Operation == i {
				fmt.Fprintf(&text, " [%d to %d: %d %s]", attempt.Start, attempt.End, attempt.Status, attempt.ID)
			}
		}
		text.WriteString("\n")
	}
	for _, e := range s.Effects {
		fmt.Fprintf(&text, "at %d: %s %s %d of order %d, parent %q, %s, approved %d, late outcome at %d\n",
			e.At, e.ID, e.Kind, e.Amount, e.Order, e.Parent, e.State, e.ApprovedAmount, e.LateOutcomeAt)
	}
	for _, f := range properties.EvaluateHistory(s.History).Findings {
		fmt.Fprintln(&text, f.GetSignature(), f.Summary)
	}
	return text.String()
}

func TestCorrectServiceHasNoFinding(t *testing.T) {
	overlapCount := 0
	rapid.Check(t, func(t *rapid.T) {
		s := simulateCorrectService(t, drawPolicy(t))
		require.Empty(t, listFindings(s.History), s)
		for i, attempt := range s.Attempts[1:] {
			if attempt.Start < s.Attempts[i].End {
				overlapCount++
			}
		}
	})
	assert.Greater(t, overlapCount, 1000)
}
