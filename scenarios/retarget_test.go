package scenarios

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func TestRetargetStatementsFollowsOnlyAnUnambiguousChange(t *testing.T) {
	const oldStatement, newStatement = "UPDATE payments SET status = ?", "UPDATE payments SET status = ?, fee = ?"
	plan := newPlan("", Step{Faults: []Fault{{Fault: faults.Fault{Kind: faults.Drop, Link: history.Store, Message: oldStatement}}}})
	for _, testCase := range []struct {
		statements        []string
		expectedStatement string
	}{
		{[]string{"SELECT id FROM payments", newStatement, newStatement}, newStatement},
		{[]string{oldStatement}, oldStatement},
		{[]string{newStatement, "UPDATE payments SET note = ?"}, oldStatement},
		{[]string{"UPDATE refunds SET status = ?"}, oldStatement},
	} {
		h := &history.History{}
		for _, name := range testCase.statements {
			h.Messages = append(h.Messages, history.Message{Role: history.Store, Name: name, Step: 1})
		}
		actual, isChanged := plan.RetargetStatements(h)
		assert.Equal(t, testCase.expectedStatement, actual.ListFaults()[0].Message)
		assert.Equal(t, testCase.expectedStatement != oldStatement, isChanged)
	}
}
