package scenarios

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

// discoverPaymentMessages returns a profile whose only flow is a payment that sends messages.
func discoverPaymentMessages(messages ...history.Message) *ServiceProfile {
	profile := &ServiceProfile{Operations: []Operation{{Name: "pay", Kind: history.OperationPay, HasKey: true}}, Families: faults.ListFamilies()}
	flow, run := profile.BuildDefaultFlow(&profile.Operations[0], matchNoName), buildFaultFreeRun(1, len(messages), messages...)
	flow.DiscoverMessages([]*history.History{run, run, run}, matchNoName)
	profile.Flows = []Flow{flow}
	return profile
}

func TestSweepInjectsTheFaultsOfANetworkAtAPeer(t *testing.T) {
	profile := discoverPaymentMessages(history.Message{Role: history.Peer, Link: "ledger", Name: "POST /accounts/{id}/debits"})
	var labels []string
	for _, point := range profile.ListFaultPoints(Full) {
		if point.Message.Role == history.Peer {
			labels = append(labels, point.Label)
			requireRunnablePlan(t, profile, point.Plans[0])
			require.True(t, point.Plans[0].NeedsExclusiveStack(), point.Label)
		}
	}
	assert.Subset(t, labels, []string{
		"drop reset", "lose-reply", "lose-reply reset persistent", "timeout", "error-before 503", "error-after 500", "late", "late settled", "duplicate",
		"kill before", "kill after", "pause before, concurrent: the same request", "pause after, concurrent: the same request",
	})
	assert.NotContains(t, labels, "key-in-use")
}

func TestRollbackIsAMessageOnlyIfItsTransactionWasPrepared(t *testing.T) {
	profile := discoverPaymentMessages(newStatement("ROLLBACK after SELECT a FROM b"), newStatement("ROLLBACK PREPARED ?"))
	assert.Equal(t, []string{"the client's request", "store ROLLBACK PREPARED ?"}, []string{profile.Flows[0].Messages[0].String(), profile.Flows[0].Messages[1].String()})
}

func TestOnlyAServiceWithAReplicaHasPlansWithALag(t *testing.T) {
	profile := discoverPaymentMessages(newStatement("INSERT INTO payments VALUES (?)"))
	listLagPlans := func() (names []string) {
		for _, plan := range profile.BuildNamedPlans() {
			if slices.ContainsFunc(plan.ListFaults(), func(f Fault) bool { return f.HasTrait(faults.DelaysReplica) }) {
				requireRunnablePlan(t, profile, plan)
				names = append(names, plan.Name)
			}
		}
		return names
	}
	assert.Empty(t, listLagPlans())
	profile.Links = []faults.LinkID{{Role: history.Store, Name: "postgres"}, {Role: history.Store, Name: "postgres.replica"}}
	assert.Equal(t, []string{"pay: replica lag, then the same request", "pay: replica lag, lose-reply at store INSERT INTO payments VALUES (?)"}, listLagPlans())
}
