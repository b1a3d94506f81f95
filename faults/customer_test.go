package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

func TestFaultWithoutAMessageMatchesAVisitThatMovesNoMoney(t *testing.T) {
	for role, isExpected := range map[history.Role]bool{history.Customer: true, history.Provider: false} {
		rule := &Rule{isArmed: true}
		rule.Fault = Fault{Kind: Pause, Link: role}
		assert.Equal(t, isExpected, rule.matchesMessage(&history.Message{Role: role, Name: "approve", Call: &history.Call{}}), role)
	}
}
