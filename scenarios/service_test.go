package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

const insertKey, postCharges, updatePayment, selectJobs = "INSERT INTO keys", "POST /charges", "UPDATE payments", "SELECT FROM jobs"

func newStatement(name string) history.Message {
	return history.Message{Role: history.Store, Name: name, IsReadOnly: name == selectJobs}
}

func newEmptyStatement(name string) history.Message {
	return history.Message{Role: history.Store, Name: name, IsEmpty: true}
}

var chargeCall = history.Message{Role: history.Provider, Name: postCharges, Call: &history.Call{Kind: history.Charge}}

// buildFaultFreeRun returns a history of one step, whose client receives its response after precedingCount messages.
func buildFaultFreeRun(step, precedingCount int, messages ...history.Message) *history.History {
	h := &history.History{Attempts: []history.Attempt{{Step: step, Start: 1, End: history.Time(10*precedingCount + 5)}}}
	for i, m := range messages {
		m.Step, m.Start, m.End = step, history.Time(10*i+10), history.Time(10*i+11)
		h.Messages = append(h.Messages, m)
	}
	return h
}

func matchNoName(string) bool { return false }

// newTestProfile describes a service that pays and refunds, each with an INSERT, a provider call and an UPDATE.
func newTestProfile() *ServiceProfile {
	profile := &ServiceProfile{Families: faults.ListFamilies(), CallerCount: 2, InstanceCount: 2, CanSuspendInstance: true, Operations: []Operation{
		{Name: "pay", Kind: history.OperationPay, HasKey: true, Changes: []string{ChangeAmount, "$.currency"}},
		{Name: "refund", Kind: history.OperationRefund, ParentName: "pay", HasKey: true, IsDivisible: true, Changes: []string{ChangeAmount}},
	}}
	addFlow := func(f Flow, messages ...history.Message) Flow {
		f.DiscoverMessages([]*history.History{buildFaultFreeRun(len(f.SetupSteps)+1, len(messages), messages...)}, matchNoName)
		profile.Flows = append(profile.Flows, f)
		return f
	}
	for i := range profile.Operations {
		defaultFlow := addFlow(profile.BuildDefaultFlow(&profile.Operations[i], matchNoName), newStatement(insertKey), chargeCall, newStatement(updatePayment))
		addFlow(defaultFlow.BuildReplayFlow(false), newEmptyStatement(insertKey))
		for _, outcomeFlow := range defaultFlow.BuildOutcomeFlows(func(string, string) (bool, bool) { return true, false }) {
			addFlow(outcomeFlow, newStatement(insertKey), chargeCall, newStatement(updatePayment))
		}
	}
	return profile
}

// requireRunnablePlan checks that a plan is valid for its target, and is unchanged by saving and loading.
func requireRunnablePlan(t *testing.T, profile *ServiceProfile, plan Plan) {
	t.Helper()
	data, err := plan.EncodeYAML()
	require.NoError(t, err)
	loadedPlan, err := ParsePlan(plan.Name, data)
	require.NoError(t, err, "%s", data)
	loadedPlan, err = profile.ResolvePlan(loadedPlan)
	require.NoError(t, err)
	require.Equal(t, plan, loadedPlan)
	require.True(t, profile.AllowsPlan(plan), "%s", data)
}

func formatMessages(messages []MessageRef) (descriptions []string) {
	for _, message := range messages {
		descriptions = append(descriptions, message.String())
	}
	return descriptions
}

func TestFlowOmitsMessagesThatOnlyOneRunHas(t *testing.T) {
	f := Flow{Name: "pay"}
	unstableMessages := f.DiscoverMessages([]*history.History{
		buildFaultFreeRun(1, 3, newStatement("SET timezone"), newStatement(insertKey), chargeCall, newStatement(updatePayment), newStatement(updatePayment), newStatement("ROLLBACK")),
		buildFaultFreeRun(1, 2, newStatement(insertKey), chargeCall, newStatement(updatePayment), newStatement(updatePayment), newStatement("ROLLBACK")),
		buildFaultFreeRun(1, 2, newStatement(insertKey), chargeCall, newStatement(updatePayment), newStatement(updatePayment), newStatement("ROLLBACK"), chargeCall),
	}, matchNoName)

	require.Len(t, unstableMessages, 2)
	assert.Equal(t, []string{"pay: store SET timezone", "pay: provider " + postCharges}, []string{unstableMessages[0].Describe(), unstableMessages[1].Describe()})
	assert.Equal(t, []MessageRef{
		{Role: history.Client, Occurrence: 1, isBeforeResponse: true},
		{Role: history.Store, Name: insertKey, Occurrence: 1, roleOccurrence: 1, isWrite: true, isBeforeResponse: true},
		{Role: history.Provider, Name: postCharges, Occurrence: 1, roleOccurrence: 1, Effect: history.Charge, isWrite: true, isBeforeResponse: true},
		{Role: history.Store, Name: updatePayment, Occurrence: 1, roleOccurrence: 1, isWrite: true},
		{Role: history.Store, Name: updatePayment, Occurrence: 2, roleOccurrence: 2, isWrite: true},
	}, f.Messages)
}

func TestPollBelongsToAFlowOnlyWithANonEmptyResult(t *testing.T) {
	runWithOneEmptyPoll := buildFaultFreeRun(1, 0, newEmptyStatement(selectJobs), newStatement(selectJobs))
	runWithTwoEmptyPolls := buildFaultFreeRun(1, 0, newEmptyStatement(selectJobs), newEmptyStatement(selectJobs), newStatement(selectJobs))
	expectedMessages := []MessageRef{{Role: history.Store, Name: selectJobs, Occurrence: 1, roleOccurrence: 1, isPoll: true, isReadOnly: true}}

	var f Flow
	assert.Empty(t, f.DiscoverMessages([]*history.History{runWithOneEmptyPoll, runWithOneEmptyPoll}, func(name string) bool { return name == selectJobs }))
	assert.Equal(t, expectedMessages, f.Messages[1:], "observed on an idle stack")

	assert.Empty(t, f.DiscoverMessages([]*history.History{runWithOneEmptyPoll, runWithTwoEmptyPolls}, matchNoName))
	assert.Equal(t, expectedMessages, f.Messages[1:], "recognized by its varying count")

	f.DiscoverMessages([]*history.History{runWithOneEmptyPoll, runWithOneEmptyPoll}, matchNoName)
	assert.Equal(t, []string{"store " + selectJobs, "store " + selectJobs + " (2)"}, formatMessages(f.Messages[1:]), "an empty result with a constant count is not a poll")
}

func TestSynchronousWriteWithAnEmptyRepetitionIsNotAPoll(t *testing.T) {
	runs := []*history.History{
		buildFaultFreeRun(1, 1, newStatement(updatePayment)),
		buildFaultFreeRun(1, 1, newStatement(updatePayment), newEmptyStatement(updatePayment)),
	}
	assert.False(t, findSlowPolls(runs, 1)[updatePayment])
}

func TestFlowOmitsOtherStepsAndBoundsLoops(t *testing.T) {
	h := buildFaultFreeRun(1, 0, newStatement(insertKey))
	for range 50 {
		h.Messages = append(h.Messages, history.Message{Role: history.Store, Name: updatePayment, Step: 2})
	}
	f := Flow{SetupSteps: make([]Step, 1)}
	f.DiscoverMessages([]*history.History{h}, matchNoName)
	assert.Len(t, f.Messages, 1+maxOccurrences)
	assert.NotContains(t, formatMessages(f.Messages), "store "+insertKey)
}

func TestPlanMustMatchItsTarget(t *testing.T) {
	for expected, r := range map[string]Request{
		`step 1: the target has no operation "capture"`: {Send: "capture"},
		"step 1: the target has no caller 3":            {Send: "pay", Caller: 3},
		`step 1: pay has no field "$.note"`:             {Send: "pay", Change: "$.note"},
	} {
		_, err := newTestProfile().ResolvePlan(newPlan("", newSendStep(r)))
		assert.ErrorContains(t, err, expected)
	}
}
