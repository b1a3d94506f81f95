package scenarios

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

func TestAMessageIsSelectedByItsFrequency(t *testing.T) {
	for _, testCase := range []struct {
		name                                   string
		statement                              string
		presenceByRun                          string
		expectedSelection, expectedIsUndecided bool
	}{
		{"one disturbed run of three", updatePayment, "-++", true, true},
		{"one disturbed run of five", updatePayment, "-++++", true, false},
		{"write of a cold service", updatePayment, "+----", false, false},
		{"write of a race", updatePayment, "+-+----", true, false},
		{"read of a race", selectJobs, "+-+----", false, false},
	} {
		var runs []*history.History
		for _, presence := range testCase.presenceByRun {
			messages := []history.Message{newStatement(insertKey), newStatement(testCase.statement), chargeCall}
			if presence == '-' {
				messages = slices.Delete(messages, 1, 2)
			}
			runs = append(runs, buildFaultFreeRun(1, len(messages), messages...))
		}
		var f Flow
		unstableMessages := f.DiscoverMessages(runs, matchNoName)
		if assert.Len(t, unstableMessages, 1, testCase.name) {
			assert.Equal(t, testCase.expectedIsUndecided, unstableMessages[0].IsUndecided, testCase.name)
		}
		assert.Equal(t, testCase.expectedSelection, slices.ContainsFunc(f.Messages, func(m MessageRef) bool { return m.Name == testCase.statement && m.IsIntermittent }), testCase.name)
	}
}

func TestADisturbedFirstRunDoesNotChangeTheOrderOfMessages(t *testing.T) {
	typicalRun := buildFaultFreeRun(1, 3, newStatement(insertKey), newStatement(updatePayment), chargeCall)
	var f Flow
	f.DiscoverMessages([]*history.History{buildFaultFreeRun(1, 2, newStatement(insertKey), chargeCall), typicalRun, typicalRun}, matchNoName)
	assert.Equal(t, []string{"store " + insertKey, "store " + updatePayment, "provider " + postCharges}, formatMessages(f.Messages[1:]))
}
