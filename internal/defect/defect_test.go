package defect

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/properties"
	"github.com/paytwice/paytwice/scenarios"
)

const (
	serverErrorText = "server-error at provider POST /charges"
	noResponseText  = "no-response at provider POST /charges"
)

var (
	doubleCharge   = Symptom{properties.NoDoubleCapture, "charge", "pay"}
	unstableReplay = Symptom{properties.StableReplay, "ids", "pay"}
	loggedCard     = Symptom{properties.NoSecretsLogged, "logged", "pay"}
)

func newOccurrence(symptom Symptom, conditions string, relatedSymptoms ...Symptom) Occurrence {
	return Occurrence{Symptom: symptom, Conditions: ParseTrigger(conditions), RelatedSymptoms: relatedSymptoms}
}

func markRandom(o Occurrence, isMinimal bool) Occurrence {
	o.IsRandom, o.IsMinimal = true, isMinimal
	return o
}

func TestDefectExplainsAndKnowsOccurrences(t *testing.T) {
	d := NewDefect(newOccurrence(doubleCharge, serverErrorText))
	for name, testCase := range map[string]struct {
		occurrence       Occurrence
		expectedRelation Relation
		isKnown          bool
	}{
		"its trigger among others":       {newOccurrence(doubleCharge, "abandon + race + "+serverErrorText), SameSymptom, true},
		"its event on the whole link":    {newOccurrence(doubleCharge, "server-error at provider"), SameSymptom, true},
		"another failure":                {newOccurrence(doubleCharge, noResponseText), SameSymptom, false},
		"a race":                         {newOccurrence(doubleCharge, "race"), Unrelated, false},
		"a plain retry":                  {newOccurrence(doubleCharge, emptyTriggerText), Unrelated, false},
		"another operation":              {newOccurrence(Symptom{properties.NoDoubleCapture, "charge", "capture"}, "server-error at provider POST /captures"), SameEvents, false},
		"another symptom":                {newOccurrence(unstableReplay, noResponseText), Unrelated, false},
		"another symptom of its trigger": {newOccurrence(unstableReplay, serverErrorText), Consequence, false},
		"another symptom beside its own": {newOccurrence(unstableReplay, serverErrorText, doubleCharge), Consequence, false},
		"the same in a random plan":      {markRandom(newOccurrence(unstableReplay, serverErrorText, doubleCharge), false), Consequence, true},
		"a random plan with its trigger": {markRandom(newOccurrence(unstableReplay, serverErrorText), false), Unrelated, false},
		"a random plan that needs it":    {markRandom(newOccurrence(unstableReplay, serverErrorText), true), Consequence, true},
		"a leak that needs the same one": {markRandom(newOccurrence(loggedCard, serverErrorText), true), Unrelated, false},
	} {
		assert.Equal(t, testCase.expectedRelation, d.GetRelation(testCase.occurrence), name)
		assert.Equal(t, testCase.isKnown, d.IsKnown(testCase.occurrence), name)
	}
}

func TestTwoIDsAndTwoRecordsAreOneKnownSymptom(t *testing.T) {
	twoIDs, twoRecords := doubleCharge, doubleCharge
	twoIDs.Rule, twoRecords.Rule = properties.RuleIDs, properties.RuleRecords
	d := NewDefect(newOccurrence(twoIDs, "race at pay"))
	assert.True(t, d.IsKnown(newOccurrence(twoRecords, "race at pay")))
	assert.False(t, d.IsKnown(newOccurrence(twoRecords, serverErrorText)))
	assert.False(t, d.IsKnown(newOccurrence(doubleCharge, "race at pay")))
}

func TestDefectWithoutAFaultExplainsNoOtherStagedSymptom(t *testing.T) {
	d := NewDefect(newOccurrence(doubleCharge, emptyTriggerText))
	assert.Equal(t, Unrelated, d.GetRelation(newOccurrence(unstableReplay, noResponseText, doubleCharge)))
	assert.False(t, d.IsKnown(markRandom(newOccurrence(unstableReplay, noResponseText), true)))
}

func TestTriggerHasARetryOnlyWithoutAFailure(t *testing.T) {
	assert.Equal(t, "no-double-capture/charge of pay, with "+serverErrorText, NewDefect(newOccurrence(doubleCharge, "retry at pay + "+serverErrorText)).GetName())
	d := NewDefect(newOccurrence(unstableReplay, "retry at pay"))
	assert.Equal(t, Consequence, d.GetRelation(newOccurrence(Symptom{properties.StableReplay, "refused-later", "pay"}, "retry at pay + "+noResponseText)))
	assert.Equal(t, Unrelated, d.GetRelation(newOccurrence(doubleCharge, "retry at pay + "+noResponseText)), "a more severe symptom gets its own violation")
}

func TestListRelatedSymptomsOmitsOtherOrdersAndLeaks(t *testing.T) {
	newFinding := func(s Symptom, order int) properties.Finding {
		return properties.Finding{Property: s.Property, Rule: s.Rule, Operation: s.Operation, Orders: []int{order}}
	}
	findings := []properties.Finding{newFinding(doubleCharge, 0), newFinding(unstableReplay, 0), newFinding(loggedCard, 0), newFinding(Symptom{Property: properties.BooksAgree}, 1)}
	assert.Equal(t, []Symptom{unstableReplay}, ListRelatedSymptoms(findings[0], findings))
	assert.Empty(t, ListRelatedSymptoms(findings[2], findings))
	assert.Empty(t, ListRelatedSymptoms(newFinding(Symptom{Property: properties.PoliteRetries}, 0), findings))
	changedBody := Symptom{Property: properties.PoliteRetries, Rule: properties.RuleChangedBody}
	assert.Equal(t, []Symptom{doubleCharge, unstableReplay}, ListRelatedSymptoms(newFinding(changedBody, 0), findings))
}

func TestListConditionsDescribesWhatTheServiceObserved(t *testing.T) {
	const chargeRoute = "POST /charges"
	for _, testCase := range []struct {
		fault, detail string
		role          history.Role
		name          string
		status        int
		expected      string
	}{
		{"lose-reply", "", history.Provider, chargeRoute, 0, noResponseText},
		{"truncate", "answer persistent", history.Provider, chargeRoute, 0, noResponseText + " + persistent"},
		{"error-after", "503", history.Provider, chargeRoute, 503, serverErrorText},
		{"error-after", "garbage", history.Provider, chargeRoute, 200, "invalid-response at provider POST /charges"},
		{"error-before", "429", history.Provider, chargeRoute, 429, "client-error at provider POST /charges"},
		{"outage", "", history.Provider, chargeRoute, 200, "no-response at provider + persistent"},
		{"kill", "after", history.Provider, chargeRoute, 0, "kill at provider POST /charges"},
		{"pause", "before", history.Provider, chargeRoute, 200, "race at pay"},
		{"pause", "before", history.Provider, chargeRoute, 0, noResponseText + " + race at pay"},
		{"hang-up", "", history.Provider, chargeRoute, 200, "hang-up at provider POST /charges"},
		{"hang-up", "", history.Provider, chargeRoute, 0, "hang-up at provider POST /charges + " + noResponseText},
		{"drop", "", history.Store, "UPDATE payments SET status = ?", 0, "no-response at store UPDATE payments"},
	} {
		h := &history.History{
			Operations: []history.Operation{{Name: "pay"}}, Attempts: []history.Attempt{{}},
			Messages: []history.Message{{Role: testCase.role, Name: testCase.name, Status: testCase.status, End: 1}},
			Faults: []history.InjectedFault{
				{Fault: testCase.fault, Detail: testCase.detail, Role: testCase.role, Activations: []history.FaultActivation{{}}},
				{Fault: "decline", Role: history.Provider},
			},
		}
		conditions := ListConditions(scenarios.Plan{}, h)
		assert.Equal(t, testCase.expected, conditions.String())
		assert.Equal(t, conditions, ParseTrigger(testCase.expected))
	}
	plan := scenarios.Plan{Steps: []scenarios.Step{
		{Request: scenarios.Request{Send: "pay", Order: "A", Key: "k1"}}, {Idle: 1}, {Request: scenarios.Request{Send: "pay", Order: "B", Key: "k1", Change: "amount"}},
	}}
	assert.Equal(t, "changed amount at pay + idle + reused-key on another order at pay", ListConditions(plan, &history.History{}).String())
}
