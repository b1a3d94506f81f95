package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// A client that loses its response never sends the customer to the checkout, so an outcome that is forced after that would not fire.
func TestOutcomeAfterTheCustomerGetsNoClientFaults(t *testing.T) {
	visit := history.Message{Role: history.Customer, Name: "pay the checkout", Call: &history.Call{}}
	hasClientFault := func(messages ...history.Message) bool {
		profile := &ServiceProfile{Families: faults.ListFamilies(), Operations: []Operation{{Name: "pay", Kind: history.OperationPay}}}
		runs := []*history.History{buildFaultFreeRun(1, 0, messages...)}
		defaultFlow := profile.BuildDefaultFlow(&profile.Operations[0], matchNoName)
		defaultFlow.DiscoverMessages(runs, matchNoName)
		declinedFlow := defaultFlow.BuildOutcomeFlows(func(string, string) (bool, bool) { return true, false })[0]
		declinedFlow.DiscoverMessages(runs, matchNoName)
		return len(profile.listFailurePoints(&declinedFlow, declinedFlow.Messages[0], Deep)) > 0
	}
	assert.False(t, hasClientFault(visit, chargeCall))
	assert.True(t, hasClientFault(chargeCall, visit))
}
