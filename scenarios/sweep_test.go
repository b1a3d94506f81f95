package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// listKindsByMessage returns the kinds of fault at each message of a flow.
func listKindsByMessage(points []FaultPoint, flow string) map[string][]faults.Kind {
	kinds := map[string][]faults.Kind{}
	for _, point := range points {
		if message := point.Message.String(); point.Flow.Name == flow && !slices.Contains(kinds[message], point.Fault.Kind) {
			kinds[message] = append(kinds[message], point.Fault.Kind)
			slices.Sort(kinds[message])
		}
	}
	return kinds
}

func TestSweepInjectsEachFaultAtEachMessage(t *testing.T) {
	storeKinds := []faults.Kind{"drop", "error-before", "freeze", "hang-up", "kill", "lose-reply", "pause", "timeout"}
	expected := map[string][]faults.Kind{
		"the client's request":    {"drop", "duplicate", "kill", "late", "lose-reply", "truncate"},
		"store " + insertKey:      storeKinds,
		"provider " + postCharges: {"drop", "error-after", "error-before", "freeze", "hang-up", "kill", "late", "lose-reply", "pause", "retry-after", "timeout", "truncate"},
		"store " + updatePayment:  storeKinds,
	}
	points := newTestProfile().ListFaultPoints(Full)
	assert.Equal(t, expected, listKindsByMessage(points, "pay"))
	assert.Equal(t, expected, listKindsByMessage(points, "refund"))
	assert.Contains(t, listKindsByMessage(points, "pay, replayed"), "store "+insertKey)
	declinedFlowKinds := listKindsByMessage(points, "pay, charge declined")
	assert.NotContains(t, declinedFlowKinds["store "+insertKey], faults.Drop, "the default flow covers the messages before the decline")
	assert.Contains(t, declinedFlowKinds["store "+updatePayment], faults.LoseReply)
	assert.Equal(t, storeKinds, listKindsByMessage(newTestProfile().ListFaultPoints(Deep), "pay, charge declined")["store "+updatePayment])
}

func TestEveryPointTargetsItsMessageAndCanBeSaved(t *testing.T) {
	profile := newTestProfile()
	isListed := map[string]bool{}
	for _, point := range profile.ListFaultPoints(Full) {
		name := fmt.Sprint(point.Flow.Name, point.Message, point.Label)
		require.False(t, isListed[name], "%s is listed twice", name)
		isListed[name] = true
		require.Equal(t, point.Message.Name, point.Fault.Message)
		for _, plan := range point.Plans {
			requireRunnablePlan(t, profile, plan)
			require.Contains(t, plan.Steps[len(point.Flow.SetupSteps)].Faults, point.Fault)
		}
	}
	for _, plan := range profile.BuildNamedPlans() {
		requireRunnablePlan(t, profile, plan)
	}
}

func TestSweepIsDeterministic(t *testing.T) {
	profile := newTestProfile()
	expected := profile.ListFaultPoints(Full)
	assert.Equal(t, expected, profile.ListFaultPoints(Full))
	assert.Equal(t, expected, newTestProfile().ListFaultPoints(Full))
	assert.Equal(t, newTestProfile(), profile, "the sweep does not modify its receiver")
	assert.Equal(t, profile.BuildNamedPlans(), newTestProfile().BuildNamedPlans())
}

func TestQuickSweepHasNoStoreFaults(t *testing.T) {
	kinds := listKindsByMessage(newTestProfile().ListFaultPoints(Quick), "pay")
	assert.Len(t, kinds, 2)
	assert.Contains(t, kinds["provider "+postCharges], faults.Kill)
	assert.NotContains(t, kinds["the client's request"], faults.Kill)
}

func TestPairsInjectIntoTheRecovery(t *testing.T) {
	profile := newTestProfile()
	points := profile.ListFaultPoints(Full)
	firstPlan, ok := points[slices.IndexFunc(points, func(point FaultPoint) bool { return point.Fault.Kind == faults.LoseReply })].BuildFirstFaultPlan(Full)
	require.True(t, ok)
	h := buildFaultFreeRun(1, 3, newStatement(insertKey), chargeCall, chargeCall, newStatement(updatePayment))
	assert.Empty(t, profile.BuildPairPlans(firstPlan, h, matchNoName, Full), "the first fault was not activated")

	h.Faults = []history.InjectedFault{{Step: 1, Activations: []history.FaultActivation{{Index: 1}}}}
	pairs := profile.BuildPairPlans(firstPlan, h, matchNoName, Full)
	assert.Len(t, pairs, 5)
	assert.Len(t, profile.BuildPairPlans(firstPlan, h, matchNoName, Deep), 8, "deep includes the store")
	for _, plan := range pairs {
		requireRunnablePlan(t, profile, plan)
		secondFault := plan.ListFaults()[1]
		assert.Equal(t, postCharges, secondFault.Message)
		assert.Zero(t, secondFault.Occurrence, "the resend is the first message that the first fault leaves unclaimed")
	}
}

func TestFullProfileStartsPairsOnlyAfterACallWithAnEffect(t *testing.T) {
	var firstFaults []string
	for _, point := range newTestProfile().ListFaultPoints(Full) {
		if _, ok := point.BuildFirstFaultPlan(Full); ok && point.Flow.Name == "pay" {
			firstFaults = append(firstFaults, fmt.Sprint(point.Fault.Kind, " ", point.Message.Name))
		}
		_, ok := point.BuildFirstFaultPlan(Quick)
		assert.False(t, ok)
	}
	assert.ElementsMatch(t, []string{"lose-reply " + postCharges, "kill " + postCharges, "error-after " + postCharges}, firstFaults)
}

func TestRefundWithUnknownOutcomePrecedesARefundAboveTheLimit(t *testing.T) {
	points := newTestProfile().ListFaultPoints(Full)
	point := points[slices.IndexFunc(points, func(point FaultPoint) bool {
		return point.Flow.Name == "refund" && point.Fault.Kind == faults.LoseReply && point.Message.Effect != ""
	})]
	steps := point.Plans[len(point.Plans)-1].Steps
	require.Len(t, steps, 3)
	assert.NotEqual(t, steps[1].Key, steps[2].Key)
	assert.Greater(t, steps[1].Percent+steps[2].Percent, 100)
}

func TestNewFaultPrecedesARepeatedFault(t *testing.T) {
	points := newTestProfile().ListFaultPoints(Full)
	findIndex := func(flow, label string) int {
		i := slices.IndexFunc(points, func(point FaultPoint) bool {
			return point.Flow.Name == flow && point.Label == label && point.Message.Name == postCharges
		})
		require.GreaterOrEqual(t, i, 0, label)
		return i
	}
	assert.Less(t, findIndex("pay", "lose-reply"), findIndex("pay", "drop reset"))
	assert.Less(t, findIndex("pay", "drop reset"), findIndex("refund", "lose-reply"))
}
