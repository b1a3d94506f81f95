package runner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/verdict"
	"github.com/paytwice/paytwice/scenarios"
)

func TestOnlyADefaultWriteThatAppearsToMoveMoneyIsAGap(t *testing.T) {
	parsedTarget, err := target.ParseContent("test", ".", []byte(`
service: {url: "http://127.0.0.1:1"}
operations:
  withdraw: POST /jobs
  cash: POST /withdrawals
  send: {request: POST /jobs, json: {value: "${amount}"}}
  create: {request: POST /intents, json: {amount: "${amount}"}}
  confirm: {as: pay, after: create, request: "POST /intents/${id}/confirm"}
  quote: {as: write, request: POST /quotes, json: {amount: "${amount}"}}
  write: POST /refunds
  note: {after: confirm, request: "POST /payments/${id}/notes"}
`))
	require.NoError(t, err)
	var gapNames []string
	for _, operation := range parsedTarget.Operations {
		if gap, exists := findOperationGap(parsedTarget, &operation); exists {
			gapNames = append(gapNames, gap.Name)
		}
	}
	assert.Equal(t, []string{"withdraw", "cash", "send"}, gapNames)
}

func TestARareMessageDoesNotShowThatAStoreIsUsed(t *testing.T) {
	for _, isRare := range []bool{false, true} {
		profile := &scenarios.ServiceProfile{Flows: []scenarios.Flow{{Messages: []scenarios.MessageRef{{Role: history.Store, IsIntermittent: true, IsRare: isRare}}}}}
		assert.Equal(t, !isRare, hasFlowMessage(profile, faults.LinkID{Role: history.Store}))
	}
}

func TestAnUnsweptCallThatMovesMoneyIsAGapOrIsNamed(t *testing.T) {
	message := scenarios.UnstableMessage{FlowName: "pay, replayed", MessageRef: scenarios.MessageRef{Role: history.Provider, Name: "POST /charges", Effect: history.Charge}}
	for _, testCase := range []struct {
		sweptFlow                                string
		isInFlow, expectedIsGap, expectedIsNamed bool
	}{
		{"pay", true, true, true},
		{"pay", false, false, false},
		{"renew", false, false, true},
	} {
		check := &checkRun{target: &target.Target{}}
		check.scope.Points = []verdict.Point{{Flow: testCase.sweptFlow, Link: message.Role, Message: message.Name}}
		check.addUnstableMessage(message, testCase.isInFlow)
		assert.Equal(t, []string{"pay, replayed: provider POST /charges"}, check.scope.Unstable)
		assert.Equal(t, testCase.expectedIsGap, len(check.scope.Gaps) == 1, testCase)
		assert.Equal(t, testCase.expectedIsNamed, strings.Contains(strings.Join(check.scope.Limitations, "\n"), message.Name), testCase)
	}
}
