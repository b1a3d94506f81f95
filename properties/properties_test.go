package properties_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
)

// TestMain seeds rapid. Command-line flags override these values.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// Histories are evaluated while they are being recorded, and again from their files.
func TestAnyPrefixOfAHistoryCanBeEvaluated(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := simulateCorrectService(t, drawPolicy(t)).History
		h.Attempts = h.Attempts[:rapid.IntRange(0, len(h.Attempts)).Draw(t, "attempts")]
		h.Effects = h.Effects[:rapid.IntRange(0, len(h.Effects)).Draw(t, "effects")]
		h.Lookups = h.Lookups[:rapid.IntRange(0, len(h.Lookups)).Draw(t, "lookups")]
		h.Settings.CorrelatesByTime = rapid.Bool().Draw(t, "by time")
		data, err := json.Marshal(h)
		require.NoError(t, err)
		var decodedHistory history.History
		require.NoError(t, json.Unmarshal(data, &decodedHistory))
		require.Equal(t, properties.EvaluateHistory(h), properties.EvaluateHistory(&decodedHistory))
	})
}

func TestFindingStatesAmountsAndIndexesEvidence(t *testing.T) {
	s := newScenario()
	s.addSuccessfulPay()
	s.addOrder()
	s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse).sendWithEffects().addResponses(newSuccess("p2"))
	assert.Equal(t, []properties.Finding{{
		Property: properties.NoDoubleCapture, Rule: "charge", Firmness: properties.Standing, Operation: "pay",
		Summary: "order B was charged 42.00 EUR instead of 21.00 EUR",
		Why:     "pay B, key k1 is one operation, and the ledger holds 2 charges for it.",
		Orders:  []int{1}, Attempts: []int{1, 2}, Effects: []int{1, 2},
	}}, properties.EvaluateHistory(s.History).Findings)
}

func TestMismatchFindingNamesTheChangedField(t *testing.T) {
	for expected, changePayload := range map[string]func(*history.Operation){
		"with another amount":   lowerAmount,
		"with another currency": changeCurrency,
		"for order B":           func(o *history.Operation) { o.Order = 1 },
	} {
		s := newScenario()
		s.addSuccessfulPay()
		s.addPay("k0").applyOptions(changePayload).addResponses(newSuccess("p1"))
		s.addOrder()
		assert.Equal(t, "key k0 was reused "+expected+" and got the old 201", properties.EvaluateHistory(s.History).Findings[0].Summary)
	}
}

func TestOnlyViolablePropertiesCountAsTested(t *testing.T) {
	s := newScenario()
	s.disableLedger()
	pay := s.addPay("k1").applyOptions(func(o *history.Operation) { o.Baseline = history.OperationBaseline{} }).addResponses(newSuccess(""))
	assert.Equal(t, []string{properties.NoLostOperation}, properties.EvaluateHistory(s.History).TestedProperties)

	pay.applyOptions(func(o *history.Operation) { o.Baseline.CreatesResource = true }).addResponses(newSuccess(""))
	assert.Equal(t, []string{properties.NoDoubleCapture, properties.NoLostOperation, properties.StableReplay}, properties.EvaluateHistory(s.History).TestedProperties)
}

func TestRetriesAndOutcomeCounts(t *testing.T) {
	s := newScenario()
	recoveredPay := s.addPay("k1").sendWithEffects().addResponses(serverErrorResponse)
	s.reverseEffect(history.Charge)
	recoveredPay.sendWithEffects().addResponses(newSuccess("p1"))
	s.addOrder()
	unresolvedPay := s.addPay("k2").addResponses(noResponse)
	s.addOrder()
	s.addPay("k3").applyOptions(markAbandoned).addResponses(noResponse)
	s.addOrder()
	s.addPay("k4").addResponses(declinedResponse)
	s.addOrder()
	ambiguousPay := s.addPay("k5").sendWithEffects().addResponses(noResponse, newRefusal(412))

	evaluation := properties.EvaluateHistory(s.History)
	assert.Equal(t, []int{unresolvedPay.index, ambiguousPay.index}, evaluation.OperationsToRetry)
	assert.Equal(t, properties.OutcomeCounts{Operations: 5, Recovered: 2, Compensated: 1}, evaluation.Counts)
}

func TestContradictoryBalanceRetriesAmbiguousRefusalsOfEveryOrder(t *testing.T) {
	s := newScenario()
	s.disableLedger()
	s.addSuccessfulPay().applyOptions(expectBalanceCredit)
	s.addOrder()
	inFlightPay := s.addPay("k1").applyOptions(expectBalanceCredit).addResponses(noResponse, newRefusal(412))
	s.setBalanceChange(basePrice)
	assert.Empty(t, properties.EvaluateHistory(s.History).OperationsToRetry)
	s.setBalanceChange(basePrice + s.getPrice())
	assert.Equal(t, []int{inFlightPay.index}, properties.EvaluateHistory(s.History).OperationsToRetry)
}

func TestUnfinishedFindingRequiresADeclaredSettleTimeout(t *testing.T) {
	unfinishedFinding, settingsWithTimeout := properties.Finding{Firmness: properties.Unfinished}, history.TargetSettings{SettleTimeout: time.Second}
	assert.True(t, unfinishedFinding.IsInconclusive(history.TargetSettings{}))
	assert.True(t, unfinishedFinding.IsViolation(settingsWithTimeout))
	assert.True(t, unfinishedFinding.RequiresReproduction(settingsWithTimeout))
	toleratedFinding := properties.Finding{Firmness: properties.Tolerated}
	assert.False(t, toleratedFinding.IsViolation(settingsWithTimeout) || toleratedFinding.IsInconclusive(settingsWithTimeout))
}

func TestCustomProperty(t *testing.T) {
	evaluation := properties.EvaluateHistory(newScenario().History, properties.Property{Name: "mine", Check: func(*history.History) []properties.Finding {
		return []properties.Finding{{Summary: "no"}}
	}})
	assert.Equal(t, []properties.Finding{{Property: "mine", Summary: "no"}}, evaluation.Findings)
	assert.Contains(t, evaluation.TestedProperties, "mine")
}

// BenchmarkEvaluateHistory reports the time per order, which is constant if evaluation is linear.
func BenchmarkEvaluateHistory(b *testing.B) {
	for _, orderCount := range []int{100, 1000, 10000} {
		s := newScenario()
		for i := range orderCount {
			key, id := fmt.Sprint("k", i), fmt.Sprint("p", i)
			s.injectFault("lose-reply", history.Client)
			s.addPay(key).applyOptions(expectBalanceCredit).sendWithEffects().addResponses(noResponse, newSuccess(id))
			s.addProviderCall(key, "body")
			s.addRefund("r"+key, 600).sendWithEffects().addResponses(newSuccess("r" + id))
			s.addLookup(newDoneRecord(id))
			s.addOrder()
		}
		s.setBalanceChange(int64(orderCount) * (basePrice + 50*int64(orderCount-1)))
		require.Empty(b, listFindings(s.History))
		b.Run(fmt.Sprint(orderCount, " orders"), func(b *testing.B) {
			for b.Loop() {
				properties.EvaluateHistory(s.History)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*orderCount), "ns/order")
		})
	}
}
