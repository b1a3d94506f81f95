package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/historytest"
)

func TestOnlyCommittedInsertsAreCounted(t *testing.T) {
	b := historytest.NewBuilder()
	attempt := b.StartAttempt(b.AddPayment("k1"))
	for _, endResponse := range []string{"COMMIT", "ROLLBACK", "", "COMMIT"} {
		i := b.AddMessage(history.Store, "INSERT INTO shipments VALUES (?)")
		b.Messages[i].IsInTransaction, b.Messages[i].Response = true, "INSERT 0 1"
		i = b.AddMessage(history.Store, "COMMIT")
		b.Messages[i].Response = endResponse
	}
	b.FinishAttempt(attempt, 201, "p1")
	assert.Equal(t, map[string]int{"shipments": 2}, countCommittedInserts(b.History, "pay"))
}

func TestOnlyACommittedNewRowCountsAsAnInsert(t *testing.T) {
	newStatement := func(name, response string, isInTransaction bool) history.Message {
		return history.Message{Role: history.Store, Name: name, Response: response, IsInTransaction: isInTransaction, Start: 2}
	}
	const insert = "INSERT INTO shipments (order_id) VALUES (?)"
	autocommitInsert, openInsert := newStatement(insert, "INSERT 0 1", false), newStatement(insert, "INSERT 0 1", true)
	for name, testCase := range map[string]struct {
		messages      []history.Message
		expectedCount int
	}{
		"autocommit":                     {[]history.Message{autocommitInsert, autocommitInsert}, 2},
		"committed":                      {[]history.Message{openInsert, newStatement("COMMIT after "+insert, "COMMIT", false)}, 1},
		"rolled back":                    {[]history.Message{openInsert, newStatement("ROLLBACK after "+insert, "ROLLBACK", false)}, 0},
		"open during a concurrent write": {[]history.Message{openInsert, newStatement("UPDATE jobs SET run_at = ?", "UPDATE 1", false)}, 0},
		"failed":                         {[]history.Message{newStatement(insert, "ERROR 23505", false)}, 0},
		"an upsert":                      {[]history.Message{newStatement(insert+" ON CONFLICT (order_id) DO UPDATE SET n = ?", "INSERT 0 1", false)}, 0},
	} {
		h := &history.History{End: 3, Operations: []history.Operation{{Name: "pay"}}, Attempts: []history.Attempt{{Start: 1}}, Messages: testCase.messages}
		assert.Equal(t, testCase.expectedCount, countCommittedInserts(h, "pay")["shipments"], name)
	}
}
