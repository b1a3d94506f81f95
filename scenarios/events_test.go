package scenarios

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
)

// buildEventRun returns a run of step 1 in which a webhook is in flight until the last message, and the last fault ends after it.
func buildEventRun(precedingCount int, messages ...history.Message) []*history.History {
	h := buildFaultFreeRun(1, precedingCount, messages...)
	endTime := h.Messages[len(messages)-1].End
	for i := range h.Messages {
		if m := &h.Messages[i]; m.Role == history.Webhook {
			m.End = endTime
		} else if m.Role == history.Provider {
			m.Link, m.Effect = "bank", "ch_1"
		}
	}
	h.Faults = []history.InjectedFault{{Activations: []history.FaultActivation{{ReleasedAt: endTime}}}}
	return []*history.History{h}
}

func listConcurrentWork(t *testing.T, profile *ServiceProfile) (descriptions []string) {
	for _, point := range profile.ListFaultPoints(Full) {
		for _, plan := range point.Plans {
			requireRunnablePlan(t, profile, plan)
		}
		if point.Flow.Name == "pay" {
			descriptions = append(descriptions, strings.TrimPrefix(point.Label, "pause ")+" at "+point.Message.Name)
		}
	}
	return descriptions
}

func TestSweepStagesTheEventsOfAFlow(t *testing.T) {
	event := history.Message{Role: history.Webhook, Name: "POST /webhooks", Call: &history.Call{Parent: "ch_1"}}
	profile := newTestProfile()
	profile.EventOrigins = map[string][]history.EventOrigin{"bank": {history.ForgedEvent}}
	flow := &profile.Flows[0]
	flow.DiscoverMessages(buildEventRun(2, chargeCall, newStatement(updatePayment), event, newStatement("SELECT status")), matchNoName)
	stagings := profile.ListEventStagings(flow)
	require.Len(t, stagings, 2)
	stagings[0].DiscoverMessages(buildEventRun(2, chargeCall, newStatement(updatePayment)), matchNoName)
	stagings[1].DiscoverMessages(buildEventRun(3, chargeCall, event, newStatement("UPDATE balances")), matchNoName)

	descriptions := listConcurrentWork(t, profile)
	assert.Subset(t, descriptions, []string{
		"before, concurrent: the events again at SELECT status",
		"before, concurrent: the same request at SELECT status",
		"before, concurrent: refund at SELECT status",
		"after, concurrent: the events at " + postCharges,
		"before, concurrent: the events at " + updatePayment,
		"before, concurrent: the response and the events again at UPDATE balances",
		"before, concurrent: the response and refund at UPDATE balances",
		"extra-event forged at " + postCharges,
		"withhold reversed after refund at " + postCharges,
	})
	assert.NotContains(t, descriptions, "extra-event foreign at "+postCharges)
	assert.NotContains(t, strings.Join(descriptions, "\n"), "the workers", "a handler is not background work")
}

func TestSweepRunsTheWorkersDuringACommitAndDuringBackgroundWork(t *testing.T) {
	profile := newTestProfile()
	assert.NotContains(t, strings.Join(listConcurrentWork(t, profile), "\n"), "the workers")
	profile.Flows[0].DiscoverMessages(buildEventRun(2, newStatement(insertKey), newStatement("COMMIT"), newStatement(selectJobs), chargeCall),
		func(name string) bool { return name == selectJobs })
	descriptions := listConcurrentWork(t, profile)
	assert.Subset(t, descriptions, []string{
		"before, concurrent: the workers at COMMIT", "after, concurrent: the workers at " + selectJobs, "before, concurrent: the workers at " + postCharges,
	})
	assert.NotContains(t, descriptions, "before, concurrent: the workers at "+insertKey)
}

func TestEventFaultsRejectInvalidPlans(t *testing.T) {
	for faultYAML, expected := range map[string]string{
		"{fault: drop, link: store, events: all}":             "`events` and `workers` apply only to pause",
		"{fault: pause, link: store, events: old}":            `events: expected all or new, got "old"`,
		"{fault: extra-event, link: provider}":                "pass it ${provider.secret}",
		"{fault: extra-event, with: foreign, link: provider}": "`shared-account: true`",
	} {
		plan, err := ParsePlan("plan.yaml", []byte("steps: [{send: pay, order: A, key: k1, faults: ["+faultYAML+"]}]"))
		if err == nil {
			profile := newTestProfile()
			profile.EventOrigins = map[string][]history.EventOrigin{"bank": nil}
			_, err = profile.ResolvePlan(plan)
		}
		assert.ErrorContains(t, err, expected)
	}
	_, err := newTestProfile().ResolvePlan(newPlan("", newSendStep(Request{Send: "pay"}, Fault{ConcurrentEvents: AllEvents, Fault: MessageRef{Role: history.Store}.buildPause().Fault})))
	assert.ErrorContains(t, err, "needs a provider with a `webhook`")
}

func TestSweepDoesNotWithholdTheEventThatTriggersACall(t *testing.T) {
	event := history.Message{Role: history.Webhook, Name: "POST /webhooks", Call: &history.Call{Parent: "ch_1"}}
	profile := newTestProfile()
	flow := &profile.Flows[0]
	flow.earlyHandlerMessages = []MessageRef{{Role: history.Store, Name: "UPDATE of another flow"}}
	flow.DiscoverMessages(buildEventRun(0, event, chargeCall), matchNoName)
	profile.EventOrigins = map[string][]history.EventOrigin{"bank": {history.ForgedEvent}}
	assert.Empty(t, profile.ListEventStagings(flow))
	assert.Empty(t, flow.earlyHandlerMessages)
	descriptions := listConcurrentWork(t, profile)
	assert.Contains(t, descriptions, "after, concurrent: the events again at "+postCharges)
	assert.NotContains(t, descriptions, "after, concurrent: the events at "+postCharges)
}
