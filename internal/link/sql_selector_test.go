package link

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAbbreviateStatementsKeepsTheVerbAndTheTable(t *testing.T) {
	for name, expected := range map[string]string{
		`SELECT "shop_payment"."id", "shop_payment"."fee" FROM "shop_payment" WHERE "shop_payment"."id" = ? FOR UPDATE`: "SELECT shop_payment",
		`insert into public.payments (id) values (?) on conflict (id) do update set id = ?`:                             "INSERT payments",
		`SELECT (SELECT count(*) FROM refunds), extract(epoch FROM at), a IS DISTINCT FROM b FROM payments`:             "SELECT payments",
		`WITH job AS (SELECT id FROM jobs FOR UPDATE) UPDATE ONLY jobs SET owner = ?`:                                   "UPDATE jobs",
		`WITH moved AS (DELETE FROM outbox RETURNING id) SELECT id FROM moved`:                                          "DELETE outbox",
		`INSERT INTO a (x) VALUES (?); INSERT INTO a (y) VALUES (?); COMMIT`:                                            "INSERT a; COMMIT",
		`COMMIT after UPDATE payments SET status = ?`:                                                                   "COMMIT after UPDATE payments",
		`SELECT EXISTS(SELECT ? FROM keys)`:                                                                             "SELECT keys",
		`SELECT pg_advisory_xact_lock(?)`:                                                                               "SELECT pg_advisory_xact_lock",
		`SET key:* NX`:                                                                                                  "SET key:* NX",
		`SELECT`:                                                                                                        "SELECT",
		``:                                                                                                              "",
	} {
		assert.Equal(t, expected, AbbreviateStatements(name))
		assert.Equal(t, expected, AbbreviateStatements(expected), "an abbreviation must be its own abbreviation")
	}
}
