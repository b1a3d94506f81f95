package scenarios

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func TestEachCopyHasItsOwnOrderKeyAndForcedOutcome(t *testing.T) {
	decline, drop := buildLinkFault(history.Provider, faults.Decline, "")[0], buildLinkFault(history.Store, faults.Drop, "")[0]
	step := Step{Request: Request{Send: "pay", Order: "A", Key: "k1.last"}, CopyCount: 2, Faults: []Fault{decline, drop}}
	assert.Equal(t, []Request{step.Request, {Send: "pay", Order: "A-2", Key: "k1-2.last"}}, step.ListCopiedRequests())
	assert.Equal(t, []Fault{decline, decline, drop}, step.ListCopiedFaults())
}

func TestBacklogEndsWithAnOrderThatOnlyAWorkerCompletes(t *testing.T) {
	profile := newTestProfile()
	getLastStep := func() Step {
		plan := requireNamedPlan(t, profile, "refund: after a backlog of declines")
		assert.Equal(t, []int{backlogSize, backlogSize}, []int{plan.Steps[0].CopyCount, plan.Steps[1].CopyCount})
		return plan.Steps[len(plan.Steps)-1]
	}
	assert.True(t, getLastStep().IsAbandoned)
	assert.Equal(t, faults.LoseReply, getLastStep().Faults[0].Kind)
	profile.FindOperation("refund").Baseline.IsAsync = true
	assert.Equal(t, newSendStep(Request{Send: "refund", Order: "B", Key: "k2", Percent: 30}), getLastStep())
}

func TestOperationsOfOneHandlerShareOneBurst(t *testing.T) {
	profile := newTestProfile()
	profile.Operations = append(profile.Operations,
		Operation{Name: "pay-usd", Kind: history.OperationPay}, Operation{Name: "invoice", Kind: history.OperationPay, Route: "POST /invoices"})
	var operationNames []string
	for _, plan := range profile.BuildNamedPlans() {
		if lastStep := plan.Steps[len(plan.Steps)-1]; lastStep.CopyCount == burstSize {
			operationNames = append(operationNames, lastStep.Race[0].Send)
		}
	}
	assert.Equal(t, []string{"pay", "refund", "invoice"}, operationNames)
}

func TestNewKeyFollowsEachKindOfFailure(t *testing.T) {
	profile := newTestProfile()
	profile.Operations = append(profile.Operations, Operation{Name: "declined", Kind: history.OperationPay, Baseline: history.OperationBaseline{ExpectsRefusal: true}})
	for _, name := range []string{"pay, charge declined: then a new key", "pay: after declined"} {
		steps := requireNamedPlan(t, profile, name).Steps
		assert.True(t, slices.ContainsFunc(steps, func(step Step) bool { return step.Request == Request{Send: "pay", Order: "A", Key: "k2"} }), name)
		assert.Equal(t, Step{Webhook: "A"}, steps[len(steps)-1], name)
	}
}
