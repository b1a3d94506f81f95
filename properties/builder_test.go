package properties_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// basePrice is the price of the first order. Each further order costs 100 more.
const basePrice = 2000

// scenario builds a history. Each call advances the clock, so events occur in the order of the calls.
type scenario struct {
	*history.History
	// orderIndex is the order that the next calls apply to.
	orderIndex int
}

// newScenario returns a scenario with order A and a target that has a ledger.
func newScenario() *scenario {
	s := &scenario{History: &history.History{Format: history.FormatVersion, Settings: history.TargetSettings{HasLedger: true}}}
	s.addOrder()
	return s
}

func (s *scenario) advanceClock() history.Time {
	s.End++
	return s.End
}

func (s *scenario) addOrder() {
	s.orderIndex = len(s.Orders)
	name := fmt.Sprint(s.orderIndex)
	if s.orderIndex < 26 {
		name = string(rune('A' + s.orderIndex))
	}
	s.Orders = append(s.Orders, history.Order{Name: name, Ref: "ref-" + name, Currency: "EUR"})
}

// addOrderForOtherCaller adds the second caller's copy of the current order.
func (s *scenario) addOrderForOtherCaller() {
	orderCopy := s.Orders[s.orderIndex]
	orderCopy.Caller = 1
	s.orderIndex, s.Orders = len(s.Orders), append(s.Orders, orderCopy)
}

func (s *scenario) disableLedger() { s.Settings.HasLedger = false }

func buildWithoutLedger(buildScenario func(*scenario)) func(*scenario) {
	return func(s *scenario) {
		s.disableLedger()
		buildScenario(s)
	}
}

// useOrderRecord sets the current order's InitialRecordCount to 1, and sets IsOncePerOrder.
func (s *scenario) useOrderRecord() {
	s.Settings.IsOncePerOrder, s.Orders[s.orderIndex].InitialRecordCount = true, 1
}

func (s *scenario) getPrice() int64 {
	firstOffset := slices.IndexFunc(s.Orders[max(0, s.orderIndex-1):], func(o history.Order) bool { return o.Ref == s.Orders[s.orderIndex].Ref })
	return basePrice + 100*int64(max(0, s.orderIndex-1)+firstOffset)
}

// operationBuilder adds attempts to one operation of a scenario.
type operationBuilder struct {
	*scenario
	index int
}

func (s *scenario) addOperation(kind history.OperationKind, key string, amount int64, effects ...history.EffectKind) operationBuilder {
	o := history.Operation{Name: string(kind), Kind: kind, Order: s.orderIndex, Key: key, Amount: amount, Currency: "EUR", Route: "POST /" + string(kind)}
	o.Baseline = history.OperationBaseline{CreatesResource: kind != history.OperationCapture && kind != history.OperationVoid}
	if s.Settings.HasLedger {
		o.Baseline.Effects = effects
	}
	if kind == history.OperationCapture || kind == history.OperationVoid || kind == history.OperationRefund {
		o.Parent = "p1"
	} else if s.Orders[s.orderIndex].InitialRecordCount == 0 {
		o.Baseline.RecordCount = 1
	}
	s.Operations = append(s.Operations, o)
	return operationBuilder{s, len(s.Operations) - 1}
}

func (s *scenario) addPay(key string) operationBuilder {
	return s.addOperation(history.OperationPay, key, s.getPrice(), history.Charge)
}
func (s *scenario) addAuthorize(key string) operationBuilder {
	return s.addOperation(history.OperationAuthorize, key, s.getPrice(), history.Hold)
}
func (s *scenario) addVoid(key string) operationBuilder {
	return s.addOperation(history.OperationVoid, key, 0, history.Void)
}
func (s *scenario) addWrite(key string) operationBuilder {
	return s.addOperation(history.OperationWrite, key, s.getPrice())
}
func (s *scenario) addCapture(key string, amount int64) operationBuilder {
	return s.addOperation(history.OperationCapture, key, amount, history.Capture)
}
func (s *scenario) addRefund(key string, amount int64) operationBuilder {
	return s.addOperation(history.OperationRefund, key, amount, history.Refund)
}

// addSuccessfulPay and addSuccessfulAuthorize add a payment with key k0 and id p1.
func (s *scenario) addSuccessfulPay() operationBuilder {
	return s.addPay("k0").sendWithEffects().addResponses(newSuccess("p1"))
}
func (s *scenario) addSuccessfulAuthorize() operationBuilder {
	return s.addAuthorize("k0").sendWithEffects().addResponses(newSuccess("p1"))
}

func (o operationBuilder) getOperation() *history.Operation { return &o.Operations[o.index] }

func (o operationBuilder) applyOptions(options ...func(*history.Operation)) operationBuilder {
	for _, applyOption := range options {
		applyOption(o.getOperation())
	}
	return o
}

func markAsync(o *history.Operation)           { o.Baseline.IsAsync = true }
func markAbandoned(o *history.Operation)       { o.IsAbandoned = true }
func markProbe(o *history.Operation)           { o.IsProbe, o.IsAbandoned = true, true }
func expectBalanceCredit(o *history.Operation) { o.Baseline.BalanceSign = 1 }
func changeCurrency(o *history.Operation)      { o.ChangedField = "$.currency" }
func lowerAmount(o *history.Operation)         { o.Amount, o.ChangedField = o.Amount*9/10, "amount" }
func setThreePeriods(o *history.Operation)     { o.Baseline.PeriodCount, o.Baseline.IsAsync = 3, true }
func expectPosting(o *history.Operation) {
	o.Baseline.Effects = append(o.Baseline.Effects, history.Post)
}
func expectHoldAndCapture(o *history.Operation) {
	o.Baseline.Effects = []history.EffectKind{history.Hold, history.Capture}
}

type response = history.Attempt

func newSuccess(id string) response    { return response{Status: 201, Class: history.Succeeded, ID: id} }
func newAcceptance(id string) response { return response{Status: 202, Class: history.Accepted, ID: id} }
func newFailure(id string) response    { return response{Status: 200, Class: history.Failed, ID: id} }
func newRefusal(status int) response   { return response{Status: status, Class: history.Refused} }

// newConflictWithID returns a replay in the form of a 409.
func newConflictWithID(id string) response {
	return response{Status: 409, Class: history.Duplicate, ID: id, IsReplayed: true}
}

func markReplayed(attemptResponse response) response {
	attemptResponse.IsReplayed = true
	return attemptResponse
}

func setBody(body string, attemptResponse response) response {
	attemptResponse.Digest = body
	return attemptResponse
}

var (
	noResponse          = response{Class: history.NoResponse}
	declinedResponse    = newRefusal(402)
	conflictResponse    = response{Status: 409, Class: history.Busy}
	duplicateResponse   = response{Status: 409, Class: history.Duplicate}
	throttledResponse   = response{Status: 429, Class: history.Busy}
	mismatchResponse    = response{Status: 422, Class: history.Mismatch}
	serverErrorResponse = response{Status: 500, Class: history.ServerError}
)

// startAttempt starts an attempt, and returns the function that ends it.
func (o operationBuilder) startAttempt() func(response) {
	i := len(o.Attempts)
	now := o.advanceClock()
	o.Attempts = append(o.Attempts, response{Operation: o.index, Start: now, End: now, Class: history.NoResponse})
	return func(attemptResponse response) {
		attemptResponse.Operation, attemptResponse.Start, attemptResponse.End = o.index, now, o.advanceClock()
		if attemptResponse.Class != history.NoResponse {
			attemptResponse.Digest = cmp.Or(attemptResponse.Digest, fmt.Sprint(attemptResponse.Status, attemptResponse.ID))
		}
		o.Attempts[i] = attemptResponse
	}
}

// addResponses adds one attempt for each response, none of which has an effect.
func (o operationBuilder) addResponses(responses ...response) operationBuilder {
	for _, attemptResponse := range responses {
		o.startAttempt()(attemptResponse)
	}
	return o
}

// inFlightAttempt is an attempt that has no response yet.
type inFlightAttempt struct {
	operationBuilder
	endAttempt func(response)
}

// sendWithEffects starts an attempt that produces the effects of the operation's baseline.
func (o operationBuilder) sendWithEffects() inFlightAttempt {
	attempt := o.sendRequest()
	for _, kind := range o.getOperation().Baseline.Effects {
		o.addEffect(kind, o.getOperation().Amount)
	}
	return attempt
}

func (o operationBuilder) sendRequest() inFlightAttempt { return inFlightAttempt{o, o.startAttempt()} }

// addResponses ends the attempt with firstResponse, and adds one attempt for each of retries.
func (attempt inFlightAttempt) addResponses(firstResponse response, retries ...response) operationBuilder {
	attempt.endAttempt(firstResponse)
	return attempt.operationBuilder.addResponses(retries...)
}

// addEffect adds a ledger entry. A capture or void references the order's latest hold.
func (s *scenario) addEffect(kind history.EffectKind, amount int64) *history.Effect {
	e := history.Effect{ID: fmt.Sprint("e", len(s.Effects)), State: history.EffectDone, Order: s.orderIndex, At: s.advanceClock(), SettledAt: s.End}
	e.Call = history.Call{Kind: kind, Amount: amount, Currency: "EUR"}
	if kind == history.Capture || kind == history.Void {
		if hold := s.findLatestEffect(history.Hold); hold != nil {
			e.Parent = hold.ID
		}
	}
	s.Effects = append(s.Effects, e)
	return &s.Effects[len(s.Effects)-1]
}

func (s *scenario) findLatestEffect(kind history.EffectKind) *history.Effect {
	for i, e := range slices.Backward(s.Effects) {
		if e.Kind == kind && e.Order == s.orderIndex {
			return &s.Effects[i]
		}
	}
	return nil
}

func (s *scenario) addCharge() *history.Effect { return s.addEffect(history.Charge, s.getPrice()) }
func (s *scenario) addDecline()                { s.addCharge().State = history.EffectFailed }

// reverseEffect reverses the latest effect of a kind.
func (s *scenario) reverseEffect(kind history.EffectKind) {
	original := s.findLatestEffect(kind)
	original.State = history.EffectReversed
	s.addEffect(history.Reverse, original.Amount).Parent = original.ID
}

// addProviderCall adds a call to the provider.
func (s *scenario) addProviderCall(key, payload string) {
	s.Messages = append(s.Messages, history.Message{
		Role: history.Provider, Name: "POST /charges", Order: s.orderIndex, Start: s.advanceClock(),
		Call: &history.Call{Kind: history.Charge, Key: key, PayloadDigest: payload},
	})
}

func (s *scenario) injectFault(fault string, link history.Role) {
	s.Faults = append(s.Faults, history.InjectedFault{Fault: fault, Role: link, Activations: []history.FaultActivation{{At: s.advanceClock()}}})
}

func newRecord(id string, state history.RecordState) history.Record {
	return history.Record{ID: id, State: state, Status: string(state)}
}

func newDoneRecord(id string) history.Record { return newRecord(id, history.RecordDone) }

func newDoneRecordWithStatus(id, status string) history.Record {
	return history.Record{ID: id, State: history.RecordDone, Status: status}
}

// recordWithoutStatus is a record from a lookup that returns neither id nor status.
var recordWithoutStatus = history.Record{State: history.RecordListed}

func newRecordWithAmounts(amount, capturedAmount, refundedAmount int64) history.Record {
	r := newDoneRecord("p1")
	r.Amount, r.CapturedAmount, r.RefundedAmount = &amount, &capturedAmount, &refundedAmount
	return r
}

// addLookup adds a lookup of the current order.
func (s *scenario) addLookup(records ...history.Record) *history.LookupResult {
	s.Settings.HasLookup = true
	s.Lookups = append(s.Lookups, history.LookupResult{Order: s.orderIndex, Start: s.advanceClock(), End: s.advanceClock(), Records: records})
	return &s.Lookups[len(s.Lookups)-1]
}

func (s *scenario) setBalanceChange(change int64) {
	s.Balance = &history.Balance{Before: 50, After: 50 + change}
}

var firmnessNames = []string{"permanent", "standing", "unfinished", "indeterminate"}

// listFindings returns the findings of h that are not Tolerated, each as "property/rule firmness".
func listFindings(h *history.History) (findings []string) {
	for _, f := range properties.EvaluateHistory(h).Findings {
		if f.Firmness != properties.Tolerated {
			findings = append(findings, f.GetSignature()+" "+firmnessNames[f.Firmness])
		}
	}
	return findings
}

// assertFinding checks that the scenario's first finding, which a report shows first, equals expected.
func assertFinding(t *testing.T, name, expected string, buildScenario func(*scenario)) {
	t.Helper()
	s := newScenario()
	buildScenario(s)
	if actual := listFindings(s.History); assert.NotEmpty(t, actual, "false negative: %s", name) {
		assert.Equal(t, expected, actual[0], "%s: %v", name, actual)
	}
}

func assertNoFinding(t *testing.T, name string, buildScenario func(*scenario)) {
	t.Helper()
	s := newScenario()
	buildScenario(s)
	assert.Empty(t, listFindings(s.History), "false positive: %s", name)
}
