package scenarios

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

const deliverJob, ackJob = "basic.deliver jobs", "basic.ack jobs"

// newConsumerProfile describes a consumer that acknowledges its message, charges and updates, all before the publisher has its confirm.
func newConsumerProfile() *ServiceProfile {
	baseline := history.OperationBaseline{IsAsync: true, IsPublished: true}
	profile := &ServiceProfile{
		Families: faults.ListFamilies(), CallerCount: 2, InstanceCount: 2, IsStateBehindLinks: true,
		Operations: []Operation{{Name: "pay", Kind: history.OperationPay, HasKey: true, Baseline: baseline}},
	}
	delivery, ack := newStatement(deliverJob), newStatement(ackJob)
	delivery.IsOneWay, delivery.IsDelivery, ack.IsOneWay = true, true, true
	run := buildFaultFreeRun(1, 4, delivery, ack, chargeCall, newStatement(updatePayment))
	run.Operations = []history.Operation{{Baseline: baseline}}
	flow := profile.BuildDefaultFlow(&profile.Operations[0], matchNoName)
	flow.DiscoverMessages([]*history.History{run}, matchNoName)
	profile.Flows = []Flow{flow}
	return profile
}

func TestOneWayMessageGetsNoFaultThatNeedsAResponse(t *testing.T) {
	kinds := listKindsByMessage(newConsumerProfile().ListFaultPoints(Full), "pay")
	for _, name := range []string{deliverJob, ackJob} {
		assert.Equal(t, []faults.Kind{faults.Drop, faults.Kill, faults.LoseReply, faults.Pause}, kinds["store "+name])
	}
	assert.NotContains(t, kinds["provider "+postCharges], faults.HangUp, "a publisher doesn't wait for the consumer")
}

func TestSweepRedeliversAtEachWriteAndKillsAfterTheAck(t *testing.T) {
	profile := newConsumerProfile()
	var pausedNames []string
	points := profile.ListFaultPoints(Full)
	for _, point := range points {
		if planFaults := point.Plans[0].ListFaults(); len(planFaults) == 2 {
			requireRunnablePlan(t, profile, point.Plans[0])
			assert.Equal(t, faults.Fault{Kind: faults.LoseReply, Link: history.Store, Message: deliverJob}, planFaults[0].Fault)
			assert.True(t, planFaults[1].AwaitsWorkers)
			pausedNames = append(pausedNames, planFaults[1].Message)
		}
	}
	assert.ElementsMatch(t, []string{postCharges, updatePayment}, pausedNames)
	assert.True(t, slices.ContainsFunc(points, func(point FaultPoint) bool { return point.Message.Name == postCharges && point.Label == "kill before" }))
}

func TestMessageIsNotSentAsAnotherCaller(t *testing.T) {
	for _, plan := range newConsumerProfile().BuildNamedPlans() {
		assert.NotContains(t, plan.Name, "another caller")
	}
}
