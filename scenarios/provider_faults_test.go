package scenarios

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

const getSearch = "GET /search"

var (
	keyedChargeCall = history.Message{Role: history.Provider, Name: postCharges, Call: &history.Call{
		Kind: history.Charge, Features: history.RejectsDuplicates | history.SavesErrors | history.ReportsStatus,
	}}
	searchCall = history.Message{Role: history.Provider, Name: getSearch, Call: &history.Call{Features: history.QueriesState | history.LagsBehindWrites}}
)

// newBatchProfile describes a service whose payment is two charges and a search.
func newBatchProfile() *ServiceProfile {
	profile := newTestProfile()
	profile.Flows = profile.Flows[:1]
	profile.Flows[0].DiscoverMessages([]*history.History{buildFaultFreeRun(1, 3, keyedChargeCall, keyedChargeCall, searchCall)}, matchNoName)
	return profile
}

func TestProviderFaultsAreSweptAtEachCallThatSupportsThem(t *testing.T) {
	kindsByMessage := listKindsByMessage(newBatchProfile().ListFaultPoints(Full), "pay")
	effectKinds, queryKinds := []faults.Kind{faults.KeyInUse, faults.SavedError, faults.UnknownStatus}, []faults.Kind{faults.FailedQuery, faults.StaleQuery}
	for message, expected := range map[string][]faults.Kind{postCharges: effectKinds, postCharges + " (2)": effectKinds, getSearch: queryKinds} {
		actual := slices.DeleteFunc(kindsByMessage["provider "+message], func(kind faults.Kind) bool { return !slices.Contains(slices.Concat(effectKinds, queryKinds), kind) })
		assert.Equal(t, expected, actual, message)
	}
}

func TestEachOccurrenceOfACallHasItsOutcomeFlows(t *testing.T) {
	occurrenceByFlow := map[string]int{}
	for _, flow := range newBatchProfile().Flows[0].BuildOutcomeFlows(func(string, string) (bool, bool) { return true, false }) {
		occurrenceByFlow[flow.Name] = flow.Step.Faults[0].Occurrence
	}
	assert.Equal(t, map[string]int{"pay, charge declined": 0, "pay, charge (2) declined": 2}, occurrenceByFlow)
}

func TestAnErrorResponseIsPairedOnlyWithFaultsAtQueries(t *testing.T) {
	profile := newBatchProfile()
	points := profile.ListFaultPoints(Full)
	firstPlan, startsPair := points[slices.IndexFunc(points, func(point FaultPoint) bool { return point.Fault.Kind == faults.SavedError })].BuildFirstFaultPlan(Full)
	assert.True(t, startsPair)
	h := buildFaultFreeRun(1, 3, keyedChargeCall, keyedChargeCall, searchCall)
	h.Faults = []history.InjectedFault{{Fault: string(faults.SavedError), Role: history.Provider, Step: 1, Activations: []history.FaultActivation{{}}}}
	var secondKinds []faults.Kind
	for _, plan := range profile.BuildPairPlans(firstPlan, h, matchNoName, Full) {
		requireRunnablePlan(t, profile, plan)
		assert.Equal(t, getSearch, plan.ListFaults()[1].Message)
		secondKinds = append(secondKinds, plan.ListFaults()[1].Kind)
	}
	assert.Subset(t, secondKinds, []faults.Kind{faults.FailedQuery, faults.StaleQuery})
}
