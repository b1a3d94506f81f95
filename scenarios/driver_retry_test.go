package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

func TestSweepRepeatsAFaultOnlyAtACommandThatTheDriverRetries(t *testing.T) {
	const findKey, findPrice, insertPayment = "db.payments.find({key})", "db.prices.find({})", "db.payments.insert()"
	profile := newTestProfile()
	flow := profile.Flows[0]
	flow.DiscoverMessages([]*history.History{buildFaultFreeRun(1, 5,
		history.Message{Role: history.Store, Name: findPrice, IsReadOnly: true, RetryKey: "a"},
		history.Message{Role: history.Store, Name: findKey, IsReadOnly: true, RetryKey: "b"},
		history.Message{Role: history.Store, Name: insertPayment, IsInTransaction: true},
		history.Message{Role: history.Store, Name: "COMMIT after " + insertPayment, RetryKey: "c/1"},
		newStatement(updatePayment),
	)}, matchNoName)
	profile.Flows = []Flow{flow}
	labelsByName := map[string][]string{}
	for _, point := range profile.ListFaultPoints(Full) {
		if point.Fault.IsPersistent {
			labelsByName[point.Message.Name] = append(labelsByName[point.Message.Name], point.Label)
			requireRunnablePlan(t, profile, point.Plans[0])
		}
	}
	assert.Equal(t, map[string][]string{
		findKey:                         {"drop persistent"},
		"COMMIT after " + insertPayment: {"lose-reply reset persistent", "drop persistent", "error-before persistent"},
	}, labelsByName)
}
