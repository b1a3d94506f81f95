package report

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/properties"
)

// checkFixture holds the inputs that a check passes to a Recorder.
type checkFixture struct {
	scope              Scope
	records            []verdict.PlanRecord
	runResult          RunResult
	acceptedViolations []target.AcceptedViolation
}

var (
	storeGap          = verdict.Gap{GapID: verdict.GapID{Kind: target.GapStore, Name: "redis"}, Text: "no operation sends a message to the store redis", Fix: "Remove it."}
	acceptedStoreGaps = []target.AcceptedGap{{Kind: target.GapStore, Reason: "Only the admin pages use it."}}
)

func buildRecoveredHistory() *history.History {
	return historytest.BuildLostResponse("first-key").History
}

func buildDoubleCapture() *history.History {
	return historytest.BuildLostResponse("second-key").History
}

// newPassingCheck returns a check in which every fault point fired.
func newPassingCheck(pointCount int) *checkFixture {
	c := &checkFixture{
		scope:     Scope{Target: "paytwice.yaml", Seed: 7, Profile: "full", Faults: []string{"client", "provider"}},
		runResult: RunResult{Seconds: 12.3, Orders: pointCount, Prefix: "pt7-"},
	}
	faultNames := []string{"drop", "lose-reply", "kill before", "kill after"}
	for i := range pointCount {
		p := verdict.Point{Flow: fmt.Sprint("pay ", i/100), Link: history.Provider, Message: fmt.Sprint("POST /charges/", i/4%25), Occurrence: 1, Fault: faultNames[i%4]}
		c.scope.Points = append(c.scope.Points, p)
		c.records = append(c.records, verdict.PlanRecord{ID: i, Source: "sweep", History: buildRecoveredHistory(), Point: &p, HasFired: true})
	}
	return c
}

func newViolation(h *history.History) verdict.Violation {
	const planPath = "paytwice-out/failures/no-double-capture-1.yaml"
	return verdict.Violation{
		Finding: properties.EvaluateHistory(h).Findings[0], History: h, Plan: planPath, Replay: "paytwice replay " + planPath,
		Steps: 2, Faults: 1, From: verdict.PlanSize{Steps: 23, Faults: 6}, Replays: verdict.ReplayCounts{Failed: 10, Of: 10},
		Control: verdict.ReplayCounts{Of: 10}, Hits: 1,
	}
}

// newFailingCheck returns a check whose second fault point has the violation in h.
func newFailingCheck(h *history.History) *checkFixture {
	c := newPassingCheck(12)
	c.records[1].History = h
	v := newViolation(h)
	for _, f := range properties.EvaluateHistory(h).Findings {
		if !v.HasProperty(f.Property) {
			v.Also = append(v.Also, f.Property)
		}
	}
	c.runResult.Violations = []verdict.Violation{v}
	return c
}

func (c *checkFixture) buildReport(t testing.TB, directory string) *Report {
	recorder, err := NewRecorder(directory, c.acceptedViolations)
	require.NoError(t, err)
	for _, record := range c.records {
		var evaluation properties.Evaluation
		if record.History != nil {
			evaluation = properties.EvaluateHistory(record.History)
		}
		require.NoError(t, recorder.AddRecord(record, evaluation))
	}
	r, err := recorder.FinishReport(c.scope, c.runResult)
	require.NoError(t, err)
	require.NoError(t, recorder.Close())
	return r
}

// saveReport writes the report to a new directory, and returns its path.
func (c *checkFixture) saveReport(t *testing.T) string {
	directory := t.TempDir()
	c.buildReport(t, directory)
	return directory
}

func readFile(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

const injectionText = "<script>document.title='run'</script><img src=x>\x1b[2J\x1b]0;x\x07\u009b\u202e\r\n```` ![](x) ]]>"

// newInjectionCheck returns a failing check with injectionText in every field that a service can control.
func newInjectionCheck() *checkFixture {
	b := historytest.BuildRace()
	b.AddLookup(history.RecordDone)
	b.Plan, b.Lookups[0].Records[0].Status = injectionText, injectionText
	for i := range b.Attempts {
		b.Attempts[i].Response, b.Attempts[i].ID = injectionText, fmt.Sprint("\x1b<", i)
	}
	for i := range b.Messages {
		b.Messages[i].Name, b.Messages[i].Link, b.Messages[i].Response = injectionText, "<b>\x1b", injectionText
	}
	c := newFailingCheck(b.History)
	c.runResult.Violations[0].Summary += injectionText
	c.runResult.Violations[0].Why += injectionText
	c.runResult.InconclusiveReasons, c.runResult.Notes, c.scope.Unstable = []string{injectionText}, []string{injectionText}, []string{injectionText}
	c.scope.Limitations, c.scope.Gaps = []string{injectionText}, []verdict.Gap{{GapID: verdict.GapID{Kind: target.GapStub, Name: injectionText}, Text: injectionText}}
	c.records[0].Point.Message, c.records[0].HasFired = `"><script>`+injectionText, false
	return c
}
