package verdict

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/properties"
)

const testedProperty = properties.NoDoubleCapture

var (
	dropPoint             = Point{Flow: "pay", Link: history.Provider, Message: "POST /charges", Occurrence: 2, Fault: "drop"}
	acceptedPayViolations = []target.AcceptedViolation{{Property: testedProperty, Operation: "pay", Reason: "known defect"}}
)

func newFindings(firmness properties.Firmness, operation string) []properties.Finding {
	return []properties.Finding{{Property: testedProperty, Firmness: firmness, Operation: operation, Summary: "charged twice"}}
}

// newInput returns the input of a check whose only plan has record and findings.
func newInput(record PlanRecord, findings []properties.Finding) Input {
	record.Point = &dropPoint
	evaluation := properties.Evaluation{Findings: findings, TestedProperties: []string{testedProperty}}
	return Input{
		Plans: []PlanSummary{SummarizePlan(record, evaluation, acceptedPayViolations)}, Points: []Point{dropPoint}, PropertyNames: properties.ListNames(),
		LoadHistory: func(int) (*history.History, error) { return record.History, nil },
	}
}

func TestDecideCheckCombinesFindingsAndCoverage(t *testing.T) {
	historyWithoutTimeout := &history.History{}
	historyWithTimeout := &history.History{Settings: history.TargetSettings{SettleTimeout: time.Second}}
	firedRecord := PlanRecord{History: historyWithTimeout, HasFired: true}
	unconfirmedRecord := PlanRecord{History: historyWithTimeout, HasFired: true, IsUnconfirmed: true}
	for _, testCase := range []struct {
		name            string
		record          PlanRecord
		findings        []properties.Finding
		expectedVerdict Verdict
		expectedStatus  Status
		expectedState   PointState
	}{
		{"no finding", firedRecord, nil, Pass, StatusHeld, PointFired},
		{"tolerated finding", firedRecord, newFindings(properties.Tolerated, "renew"), Pass, StatusHeld, PointFired},
		{"permanent finding", firedRecord, newFindings(properties.Permanent, "renew"), Fail, StatusViolated, PointFiredWithViolation},
		{"accepted finding", firedRecord, newFindings(properties.Permanent, "pay"), Pass, StatusHeld, PointFiredWithViolation},
		{"indeterminate finding", firedRecord, newFindings(properties.Indeterminate, "renew"), Inconclusive, StatusInconclusive, PointFired},
		{"unfinished after the settle timeout", firedRecord, newFindings(properties.Unfinished, "renew"), Fail, StatusViolated, PointFiredWithViolation},
		{"unfinished and not reproduced", unconfirmedRecord, newFindings(properties.Unfinished, "renew"), Inconclusive, StatusInconclusive, PointFired},
		{"permanent and not reproduced", unconfirmedRecord, newFindings(properties.Permanent, "renew"), Fail, StatusViolated, PointFiredWithViolation},
		{"unfinished without a settle timeout", PlanRecord{History: historyWithoutTimeout, HasFired: true},
			newFindings(properties.Unfinished, "renew"), Inconclusive, StatusInconclusive, PointFired},
		{"unfired fault", PlanRecord{History: historyWithTimeout}, nil, Inconclusive, StatusHeld, PointUnfired},
		{"unexercised timeout", PlanRecord{IsUnexercised: true}, nil, Pass, StatusHeld, PointUnexercised},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			decision, err := DecideCheck(newInput(testCase.record, testCase.findings))
			require.NoError(t, err)
			assert.Equal(t, testCase.expectedVerdict, decision.Verdict, decision.Reasons)
			assert.Equal(t, testCase.expectedStatus, decision.Statuses[testedProperty])
			assert.Equal(t, []PointResult{{Point: dropPoint, State: testCase.expectedState}}, decision.Sweep.Map)
		})
	}
}

func TestDecideCheckIsInconclusiveIfNoPlanRan(t *testing.T) {
	decision, err := DecideCheck(Input{Points: []Point{dropPoint}, PropertyNames: properties.ListNames(), RunReasons: []string{"budget"}})
	require.NoError(t, err)
	assert.Equal(t, Inconclusive, decision.Verdict)
	assert.Equal(t, []ReasonKind{ReasonRun, ReasonNothingChecked}, []ReasonKind{decision.Reasons[0].Kind, decision.Reasons[1].Kind})
	assert.Equal(t, "the check ended before any plan tested it", decision.EnableHints[testedProperty])
	assert.Equal(t, 1, decision.Sweep.CountSkipped())
}

func TestUnfinishedWorkProposesASettleTimeoutOnlyIfTheTargetHasNone(t *testing.T) {
	for settleTimeout, expectedFix := range map[time.Duration]string{0: "Add `service.settle:`", time.Second: "No second run confirmed this"} {
		record := PlanRecord{History: &history.History{Settings: history.TargetSettings{SettleTimeout: settleTimeout}}, HasFired: true, IsUnconfirmed: true}
		decision, err := DecideCheck(newInput(record, newFindings(properties.Unfinished, "renew")))
		require.NoError(t, err)
		assert.Contains(t, decision.Reasons[0].Fix, expectedFix)
	}
}

func TestAnInterruptedCheckHasOneReasonAndProposesNoChange(t *testing.T) {
	decision, err := DecideCheck(Input{
		PropertyNames: properties.ListNames(), RunReasons: []string{"budget"}, WasInterrupted: true, EnableHints: map[string]string{testedProperty: "add it"},
	})
	require.NoError(t, err)
	assert.Equal(t, []Reason{{Kind: ReasonRun, Text: "budget"}}, decision.Reasons)
	assert.Equal(t, "the check ended before any plan tested it", decision.EnableHints[testedProperty])
}

func TestDecideCheckReturnsLoadHistoryError(t *testing.T) {
	input := newInput(PlanRecord{History: &history.History{}}, newFindings(properties.Permanent, "renew"))
	expectedError := errors.New("read error")
	input.LoadHistory = func(int) (*history.History, error) { return nil, expectedError }
	_, err := DecideCheck(input)
	assert.ErrorIs(t, err, expectedError)
}

func TestDecideReplayRequiresEveryFaultToFire(t *testing.T) {
	unfiredHistory := &history.History{Faults: []history.InjectedFault{{Fault: "drop"}}}
	assert.Equal(t, Pass, DecideReplay(&history.History{}, nil).Verdict)
	assert.Equal(t, Inconclusive, DecideReplay(unfiredHistory, nil).Verdict)
	assert.Contains(t, DecideReplay(unfiredHistory, nil).Reasons[0].Fix, "remove the plan")
	assert.Equal(t, Fail, DecideReplay(unfiredHistory, newFindings(properties.Permanent, "pay")).Verdict)
}
