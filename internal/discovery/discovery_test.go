package discovery

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/executor"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

func parseTarget(t *testing.T) *target.Target {
	parsedTarget, err := target.ParseContent("test", ".", []byte(`
service: {url: "http://127.0.0.1:1"}
provider: {preset: stripe}
operations:
  pay: {request: POST /payments, json: {amount: "${amount}"}}
  refund: {request: "POST /payments/${id}/refunds", after: pay}
  declined: {as: pay, request: POST /declined, refused: true}
`))
	require.NoError(t, err)
	return parsedTarget
}

func TestSelectOperationsAddsAncestorsAndAProbeOperation(t *testing.T) {
	for name, expected := range map[string][]string{"pay": {"pay"}, "refund": {"pay", "refund"}, "declined": {"declined", "pay"}} {
		specs, err := SelectOperations(parseTarget(t), []string{name})
		require.NoError(t, err)
		var actual []string
		for _, spec := range specs {
			actual = append(actual, spec.Name)
		}
		assert.Equal(t, expected, actual)
	}
	_, err := SelectOperations(parseTarget(t), []string{"void"})
	assert.ErrorContains(t, err, `the target has no operation "void"; it has `)
}

func TestHasTransientFailureClassifiesFaultFreeRuns(t *testing.T) {
	chargeEffects := []history.Effect{{State: history.EffectDone, At: 2}}
	rejectedAttempts := []history.Attempt{{Start: 1, Class: history.Refused}}
	for _, testCase := range []struct {
		name                      string
		history                   history.History
		validatesTarget, expected bool
	}{
		{"success", history.History{Attempts: []history.Attempt{{Class: history.Succeeded}}, Effects: chargeEffects}, true, false},
		{"server error", history.History{Attempts: []history.Attempt{{Class: history.ServerError}}}, false, true},
		{"call without a response", history.History{Messages: []history.Message{{End: 1}}}, false, true},
		{"unfired fault", history.History{Faults: []history.InjectedFault{{}}}, false, true},
		{"rejection without an effect", history.History{Attempts: rejectedAttempts}, true, false},
		{"rejection despite an effect", history.History{Attempts: rejectedAttempts, Effects: chargeEffects}, true, true},
		{"rejection despite an effect, in a flow", history.History{Attempts: rejectedAttempts, Effects: chargeEffects}, false, false},
	} {
		assert.Equal(t, testCase.expected, hasTransientFailure(&testCase.history, testCase.validatesTarget), testCase.name)
	}
}

// newPaymentRun returns a run in which a payment of 2000 is charged at time 15 and receives its response at time 20.
func newPaymentRun(paymentID string) baselineRun {
	run := baselineRun{step: 1, trace: &executor.OperationTrace{Amount: 2000}}
	run.trace.FirstResponse.StatusCode = http.StatusCreated
	run.trace.FirstResponse.Doc = template.ParseDocument("application/json", fmt.Appendf(nil, `{"id": %q}`, paymentID))
	run.Snapshots = []executor.StateSnapshot{{At: 5}, {At: 25, RecordCount: 1, Balance: -2000}}
	run.History = &history.History{
		End:        50,
		Operations: []history.Operation{{ChangedField: "$.currency"}},
		Attempts:   []history.Attempt{{Step: 1, Start: 10, End: 20, Status: http.StatusCreated, Class: history.Succeeded}},
		Effects:    []history.Effect{{Call: history.Call{Kind: history.Charge, Amount: 2000}, State: history.EffectDone, At: 15, SettledAt: 15}},
	}
	return run
}

func TestInferBaseline(t *testing.T) {
	for _, testCase := range []struct {
		name        string
		modifyInput func(secondRun *baselineRun, expected *history.OperationBaseline)
	}{
		{"synchronous payment", func(*baselineRun, *history.OperationBaseline) {}},
		{"response before the effect", func(run *baselineRun, baseline *history.OperationBaseline) {
			run.History.Effects[0].SettledAt, baseline.IsAsync = 30, true
		}},
		{"ID that echoes the reference", func(run *baselineRun, baseline *history.OperationBaseline) {
			run.trace.OrderReference, baseline.CreatesResource = "payment-2", false
		}},
		{"compensating refund", func(run *baselineRun, _ *history.OperationBaseline) {
			run.History.Effects = append(run.History.Effects, history.Effect{Call: history.Call{Kind: history.Refund}, State: history.EffectDone, At: 16})
		}},
	} {
		parsedTarget := parseTarget(t)
		model, secondRun := newOperationModel(parsedTarget, parsedTarget.FindOperation("pay")), newPaymentRun("payment-2")
		expected := history.OperationBaseline{
			Effects: []history.EffectKind{history.Charge}, RecordCount: 1, CreatesResource: true, BalanceSign: -1,
			PeriodCount: model.Baseline.PeriodCount,
		}
		testCase.modifyInput(&secondRun, &expected)
		inferBaseline(&model, newPaymentRun("payment-1"), secondRun)
		assert.Equal(t, expected, model.Baseline, testCase.name)
	}
}

func TestValidateEffectsRejectsAPaymentWithoutACharge(t *testing.T) {
	parsedTarget := parseTarget(t)
	model, run := newOperationModel(parsedTarget, parsedTarget.FindOperation("pay")), newPaymentRun("payment-1")
	require.NoError(t, validateEffects(parsedTarget, &model, run, true))
	run.History.Effects = nil
	require.ErrorContains(t, validateEffects(parsedTarget, &model, run, false), "never called the mock provider")
	require.ErrorContains(t, validateEffects(parsedTarget, &model, run, true), "no call for its charge followed")
	run.History.Messages = []history.Message{{Start: 12, Name: "GET /v1/balance", Call: &history.Call{}}}
	assert.ErrorContains(t, validateEffects(parsedTarget, &model, run, true), "the mock provider made no charge")
}

func TestClassifyChange(t *testing.T) {
	baseline := history.OperationBaseline{Effects: []history.EffectKind{history.Charge}}
	for _, testCase := range []struct {
		name        string
		modifyInput func(*history.History)
		expected    changeOutcome
	}{
		{"same behaviour", func(*history.History) {}, changeEquivalent},
		{"rejection", func(h *history.History) { h.Attempts[0].Class = history.Refused }, changeRejected},
		{"failed effect", func(h *history.History) { h.Effects[0].State = history.EffectFailed }, changeRejected},
		{"missing effect", func(h *history.History) { h.Effects = nil }, changeDivergent},
		{"asynchronous response", func(h *history.History) { h.Attempts[0].Class = history.Accepted }, changeDivergent},
	} {
		run := newPaymentRun("payment-1")
		testCase.modifyInput(run.History)
		assert.Equal(t, testCase.expected, classifyChange(baseline, run.Result), testCase.name)
	}
}
