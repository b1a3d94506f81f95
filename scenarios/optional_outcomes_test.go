package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
)

func TestOptionalOutcomeIsSweptAtEachOccurrenceThatSupportsIt(t *testing.T) {
	profile := newTestProfile()
	disputableCall := chargeCall
	disputableCall.Call = &history.Call{Kind: history.Charge, Features: history.CanBeDisputed}
	flow := &profile.Flows[0]
	flow.DiscoverMessages([]*history.History{buildFaultFreeRun(1, 3, disputableCall, chargeCall, disputableCall)}, matchNoName)

	var planNames []string
	for _, message := range flow.Messages {
		for _, point := range profile.listOutcomePoints(flow, message) {
			for _, plan := range point.Plans {
				requireRunnablePlan(t, profile, plan)
				planNames = append(planNames, plan.Name)
			}
		}
	}
	const first, third = "pay: dispute at provider POST /charges", "pay: dispute at provider POST /charges (3)"
	assert.Equal(t, []string{
		first, first + ", then its events again", first + ", then refund", third, third + ", then its events again", third + ", then refund",
	}, planNames)

	lateFlows := flow.BuildLateOutcomeFlows()
	require.Len(t, lateFlows, 1)
	event := history.Message{Role: history.Webhook, Name: "POST /events"}
	run := buildFaultFreeRun(1, 1, disputableCall, event, event)
	run.Effects = []history.Effect{{LateOutcomeAt: run.Messages[2].Start}}
	lateFlows[0].DiscoverMessages([]*history.History{run}, matchNoName)
	assert.Equal(t, []string{"webhook POST /events (2)"}, formatMessages(lateFlows[0].Messages[1:]), "the default flow has the earlier messages")
}
