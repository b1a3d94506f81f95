package timeline_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/report/historytest"
	"github.com/paytwice/paytwice/internal/report/timeline"
	"github.com/paytwice/paytwice/properties"
)

func TestAbbreviateStatementKeepsTheTableAndTheClauses(t *testing.T) {
	columns := strings.Repeat(`"shop_payment"."amount", `, 20) + `"shop_payment"."status"`
	for statement, expected := range map[string]string{
		`SELECT "id" FROM "payments"`: `SELECT "id" FROM "payments"`,
		`SELECT ` + columns + ` FROM "shop_payment" WHERE "shop_payment"."id" = ? FOR UPDATE`:       "SELECT amount, amount, amount, … FROM shop_payment WHERE id = ? FOR UPDATE",
		`SELECT extract(epoch FROM at), ` + columns + ` FROM t FOR SHARE`:                           "SELECT extract(epoch FROM at), amount, … FROM t FOR SHARE",
		`INSERT INTO t (` + columns + `) VALUES (?) ON CONFLICT DO NOTHING RETURNING ` + columns:    "INSERT INTO t (amount, amount, …) VALUES (?) ON CONFLICT DO NOTHING RETURNING amount, amount, amount, …",
		`UPDATE t SET ` + strings.Repeat("status = ?, ", 20) + `a = ? WHERE id = ? AND version = ?`: "UPDATE t SET status = ?, status = ?, … WHERE id = ? AND version = ?",
	} {
		assert.Equal(t, expected, timeline.AbbreviateStatement(statement))
	}
	longCondition := timeline.AbbreviateStatement("SELECT id FROM t WHERE " + strings.Repeat("a = ? AND ", 100) + "b = ? FOR UPDATE")
	assert.Regexp(t, `^SELECT id FROM t WHERE .{1,200} FOR UPDATE$`, longCondition)
}

func TestBalanceRowsAddUpOverAllOrders(t *testing.T) {
	b := historytest.NewBuilder()
	b.Settings.HasLedger, b.Balance = false, &history.Balance{Before: 10_000, After: 14_000}
	b.FinishAttempt(b.StartAttempt(b.AddPayment("k1")), 201, "pay_0000001")
	b.AddOrder()
	b.FinishAttempt(b.StartAttempt(b.AddPayment("k2")), 500, "")
	for i := range b.Operations {
		b.Operations[i].Baseline.Effects, b.Operations[i].Baseline.BalanceSign = nil, 1
	}
	findings := properties.EvaluateHistory(b.History).Findings
	require.NotEmpty(t, findings)
	assert.Equal(t, []timeline.Row{
		{Subject: "before", Outcome: "100.00 EUR"},
		{Subject: "pay A, key k1", Outcome: "+20.00"},
		{Subject: "pay B, key k2", Outcome: "0.00 or +21.00"},
		{Subject: "expected", Outcome: "120.00 EUR or 141.00 EUR"},
		{Subject: "after", Outcome: "140.00 EUR, a difference of -1.00"},
	}, timeline.BuildBalanceRows(b.History, findings[0]))
}

func TestAFindingAboutAmountsShowsEachAmountAndCurrency(t *testing.T) {
	b := historytest.NewBuilder()
	attempt := b.StartAttempt(b.AddPayment("k1"))
	b.AddCallWithEffect(history.Charge, "")
	b.Effects[0].Currency, b.Messages[0].Call.Currency = "USD", "USD"
	b.FinishAttempt(attempt, 201, "")
	b.AddLookup(history.RecordDone)
	b.Lookups[0].Records[0].CapturedAmount = new(int64(4000))
	assert.Equal(t, []string{
		"client > service | pay A 20.00 EUR, key k1 |",
		"service > provider | charge 20.00 USD | money moved",
		"service > client | 201 |",
		"service > client | lookup A: r1 done, captured 40.00 |",
	}, formatTimeline(b, properties.Finding{Property: properties.BooksAgree}))
}

func TestExcerptsHaveTheRequestLineAndTheKey(t *testing.T) {
	b := historytest.NewBuilder()
	attempt := b.StartAttempt(b.AddPayment("k1"))
	b.Attempts[attempt].Request, b.Operations[0].KeyValue = "POST /payments {}", "client-key"
	m := &b.Messages[b.AddCall(history.Charge, "provider-key")]
	m.RequestLine, m.Request = "POST /charges/ch_1/refunds", "amount=1"
	lines := timeline.BuildLines(b.History, properties.Finding{})
	assert.Equal(t, "POST /payments {}\nkey: client-key", lines[0].RequestExcerpt)
	assert.Equal(t, "POST /charges/ch_1/refunds\nkey: provider-key\namount=1", lines[len(lines)-1].RequestExcerpt)
}

func TestACitedMessageIsNeverOmitted(t *testing.T) {
	for name, addMessage := range map[string]func(b *historytest.Builder, i int){
		"collapsed": func(b *historytest.Builder, _ int) { b.AddCall(history.Charge, "") },
		"truncated": func(b *historytest.Builder, i int) { b.AddCall(history.Charge, fmt.Sprint(i)) },
		"filtered":  func(b *historytest.Builder, _ int) { b.AddMessage(history.Store, "SELECT 1") },
	} {
		b := historytest.NewBuilder()
		for i := range 200 {
			addMessage(b, i)
		}
		reference := timeline.Reference{Kind: timeline.MessageRequest, Index: 100}
		assert.Zero(t, timeline.FindLineNumber(timeline.BuildLines(b.History, properties.Finding{}), reference), name)
		assert.NotZero(t, timeline.FindLineNumber(timeline.BuildLines(b.History, properties.Finding{}, reference), reference), name)
	}
}
