package report

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// buildStuckHistory returns a history in which every retry receives status 409 until the settle timeout.
func buildStuckHistory(settleTimeout time.Duration) *history.History {
	b := historytest.NewBuilder()
	b.Settings.SettleTimeout = settleTimeout
	paymentIndex := b.AddPayment("k1")
	firstAttempt := b.StartAttempt(paymentIndex)
	callIndex := b.AddCall(history.Charge, "first-key")
	b.Messages[callIndex].Status = 0
	b.InjectFault(callIndex, "kill", "before")
	b.FinishAttempt(firstAttempt, 0, "")
	for range 16 {
		b.FinishAttempt(b.StartAttempt(paymentIndex), 409, "")
	}
	return b.History
}

func addAcceptedViolation(c *checkFixture) {
	c.acceptedViolations = []target.AcceptedViolation{{Property: properties.NoDoubleCapture, Operation: "pay", Reason: "fixed next quarter"}}
	c.records[1].History, c.runResult.Violations = buildDoubleCapture(), []verdict.Violation{newViolation(buildDoubleCapture())}
	c.runResult.Violations[0].Accepted = verdict.GetAcceptReason(c.acceptedViolations, c.runResult.Violations[0].Finding)
}

func TestVerdict(t *testing.T) {
	const noDoubleCapture, noLostOperation = properties.NoDoubleCapture, properties.NoLostOperation
	for _, testCase := range []struct {
		name               string
		changeFixture      func(*checkFixture)
		expectedExitStatus int
		property           string
		expectedStatus     verdict.Status
	}{
		{"every fault point fired", func(*checkFixture) {}, 0, noDoubleCapture, verdict.StatusHeld},
		{"an untested property", func(*checkFixture) {}, 0, properties.NoSecretsLogged, verdict.StatusUnchecked},
		{"a violation", func(c *checkFixture) { *c = *newFailingCheck(buildDoubleCapture()) }, 1, noDoubleCapture, verdict.StatusViolated},
		{"a violation's other property", func(c *checkFixture) { *c = *newFailingCheck(historytest.BuildRace().History) }, 1, properties.StableReplay, verdict.StatusViolated},
		{"a violation overrides an inconclusive reason", func(c *checkFixture) {
			*c = *newFailingCheck(buildDoubleCapture())
			c.runResult.InconclusiveReasons = []string{"budget"}
		}, 1, noDoubleCapture, verdict.StatusViolated},
		{"a violating history that the shrinker didn't report", func(c *checkFixture) { c.records[3].History = buildDoubleCapture() }, 1, noDoubleCapture, verdict.StatusViolated},
		{"an accepted violation", addAcceptedViolation, 0, noDoubleCapture, verdict.StatusViolated},
		{"accepted for another operation only", func(c *checkFixture) {
			addAcceptedViolation(c)
			c.records[2].History = buildDoubleCapture()
			c.records[2].History.Operations[0].Name = "renew"
		}, 1, noDoubleCapture, verdict.StatusViolated},
		{"an inconclusive reason", func(c *checkFixture) { c.runResult.InconclusiveReasons = []string{"the budget ended"} }, 3, noDoubleCapture, verdict.StatusHeld},
		{"a point that didn't fire", func(c *checkFixture) { c.records[2].HasFired = false }, 3, noDoubleCapture, verdict.StatusHeld},
		{"one of a point's two plans didn't fire", func(c *checkFixture) { c.records[2].Point, c.records[2].HasFired = c.records[3].Point, false }, 3, noDoubleCapture, verdict.StatusHeld},
		{"an unexercised timeout", func(c *checkFixture) {
			c.records[2] = verdict.PlanRecord{ID: 2, Point: c.records[2].Point, IsUnexercised: true}
		}, 0, noDoubleCapture, verdict.StatusHeld},
		{"an unresolved operation without a settle timeout", func(c *checkFixture) { c.records[2].History = buildStuckHistory(0) }, 3, noLostOperation, verdict.StatusInconclusive},
		{"an unconfirmed finding after the settle timeout", func(c *checkFixture) {
			c.records[2].History, c.records[2].IsUnconfirmed = buildStuckHistory(time.Second), true
		}, 3, noLostOperation, verdict.StatusInconclusive},
		{"no plans", func(c *checkFixture) { c.records = nil }, 3, noDoubleCapture, verdict.StatusUnchecked},
		{"a later record replaces an earlier record with the same ID", func(c *checkFixture) {
			c.records = append(c.records, c.records[2])
			c.records[2].HasFired = false
		}, 0, noDoubleCapture, verdict.StatusHeld},
	} {
		t.Run(testCase.name, func(t *testing.T) {
			c := newPassingCheck(8)
			testCase.changeFixture(c)
			directory := t.TempDir()
			r := c.buildReport(t, directory)
			assert.Equal(t, testCase.expectedExitStatus, r.ExitStatus(), r.InconclusiveReasons)
			assert.Equal(t, testCase.expectedStatus, r.Properties[testCase.property])
			assert.Equal(t, testCase.expectedExitStatus != 0, hasJUnitFailure(t, directory))

			reevaluatedReport, err := MergeReports([]string{directory}, directory)
			require.NoError(t, err)
			assert.Equal(t, r.Verdict, reevaluatedReport.Verdict)
			assert.Equal(t, r.Properties, reevaluatedReport.Properties)
			assert.Equal(t, r.Sweep, reevaluatedReport.Sweep)
			assert.Len(t, reevaluatedReport.Violations, len(r.Violations))
		})
	}
}

func TestSweepCountsPointsAndNotPlans(t *testing.T) {
	c := newPassingCheck(8)
	c.records[0] = verdict.PlanRecord{ID: 0, Point: c.records[0].Point, IsUnexercised: true}
	c.records[1].Point = c.records[2].Point
	r := c.buildReport(t, "")
	r.Sweep.Map = nil
	assert.Equal(t, verdict.Sweep{Points: 7, Fired: 6, Unexercised: 1, Messages: 2}, r.Sweep)
	assert.Equal(t, map[string]int{"sweep": 7}, r.Sources)
}

func TestBalanceThatCannotBeComparedIsALimitation(t *testing.T) {
	c := newPassingCheck(2)
	assert.Empty(t, c.buildReport(t, "").Scope.Limitations)
	for _, record := range c.records {
		record.History.Balance, record.History.Operations[0].Baseline.Expectation.Balance.IsUnchecked = &history.Balance{}, true
	}
	assert.Equal(t, []string{uncheckedBalanceNote}, c.buildReport(t, "").Scope.Limitations)
}
