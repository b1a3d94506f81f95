package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

const (
	selectKey, selectTotal = "SELECT id FROM keys", "SELECT sum(amount) FROM payments"
	insertAudit, commit    = "INSERT INTO audit", "COMMIT after INSERT INTO audit"
)

// newLargeProfile describes a payment that reads catalogCount tables which nothing writes, both before and after its provider call.
func newLargeProfile(catalogCount int) *ServiceProfile {
	newRead := func(name string) history.Message {
		return history.Message{Role: history.Store, Name: name, IsReadOnly: true}
	}
	newTransactionWrite := func(name string) history.Message {
		return history.Message{Role: history.Store, Name: name, IsInTransaction: true}
	}
	listCatalogReads := func(column string) (reads []history.Message) {
		for i := range catalogCount {
			reads = append(reads, newRead(fmt.Sprintf("SELECT %s FROM catalog_%d", column, i)))
		}
		return reads
	}
	messages := slices.Concat([]history.Message{newRead(selectKey)}, listCatalogReads("price"), []history.Message{newRead(selectTotal), newStatement(insertKey), chargeCall},
		listCatalogReads("text"), []history.Message{newTransactionWrite(updatePayment), newTransactionWrite(insertAudit), newStatement(commit)})
	profile := newTestProfile()
	flow := profile.Flows[0]
	flow.DiscoverMessages([]*history.History{buildFaultFreeRun(1, len(messages), messages...)}, matchNoName)
	profile.Flows, profile.IsStateBehindLinks = []Flow{flow}, true
	return profile
}

func TestOneStatementRepresentsEachClass(t *testing.T) {
	commitKinds := []faults.Kind{"drop", "error-before", "freeze", "hang-up", "kill", "lose-reply", "pause", "timeout"}
	kinds := listKindsByMessage(newLargeProfile(20).ListFaultPoints(Full), "pay")
	delete(kinds, "the client's request")
	delete(kinds, "provider "+postCharges)
	assert.Equal(t, map[string][]faults.Kind{
		"store " + selectKey:                {"drop", "kill", "pause"},
		"store " + selectTotal:              {"drop", "freeze", "pause"},
		"store " + insertKey:                commitKinds,
		"store SELECT text FROM catalog_19": {"freeze"},
		"store " + updatePayment:            {"drop", "pause"},
		"store " + insertAudit:              {"drop", "freeze"},
		"store " + commit:                   slices.Delete(slices.Clone(commitKinds), 6, 7),
	}, kinds)
}

func TestRepresentedPointsAreCountedAndDeepRunsThemAll(t *testing.T) {
	countPoints := func(catalogCount int, profile Profile) (pointCount, representedCount int) {
		points := newLargeProfile(catalogCount).ListFaultPoints(profile)
		for _, point := range points {
			representedCount += point.RepresentedCount
		}
		return len(points), representedCount
	}
	smallCount, smallRepresentedCount := countPoints(1, Full)
	largeCount, largeRepresentedCount := countPoints(21, Full)
	assert.Equal(t, smallCount, largeCount)
	assert.Equal(t, 40*9, largeRepresentedCount-smallRepresentedCount, "each read has seven failures and two concurrent requests")

	deepCount, deepRepresentedCount := countPoints(21, Deep)
	assert.GreaterOrEqual(t, deepCount, largeCount+largeRepresentedCount)
	assert.Zero(t, deepRepresentedCount)
}

func TestFunctionThatMayWriteMakesEveryTableMutable(t *testing.T) {
	profile := newLargeProfile(2)
	profile.Flows[0].Messages = append(profile.Flows[0].Messages, MessageRef{Role: history.Store, Name: "SELECT post_entry(?)", Occurrence: 1})
	assert.Contains(t, listKindsByMessage(profile.ListFaultPoints(Full), "pay")["store SELECT price FROM catalog_1"], faults.Drop)
}
