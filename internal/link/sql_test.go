package link

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func formatSQLName(query string) string {
	return formatBatchName(parseSQL(query, postgresDialect{}), "")
}

func TestSQLNames(t *testing.T) {
	for query, expected := range map[string]string{
		"select  a,b\n\tfrom t -- trace 81\nwhere /* a /* nested */ one */ x=$1;":     "select a, b from t where x = ?",
		`UPDATE t SET a='it''s; --', b=E'\'', c=$x$ $$; $x$, d=x'1F' WHERE e=-1`:      "UPDATE t SET a = ?, b = ?, c = ?, d = ? WHERE e = ?",
		`SELECT "a ""1""; b", t2.c3, 1.5e-3, .5, 0x1F FROM s.t2`:                      `SELECT "a ""1""; b", t2.c3, ?, ?, ? FROM s.t2`,
		"SELECT a - 1, $1 - 2, f(-3), b->>'c' FROM t":                                 "SELECT a - ?, ? - ?, f(?), b ->> ? FROM t",
		"UPDATE t SET a = NULL, b = true WHERE c IS NULL AND d IS NOT NULL":           "UPDATE t SET a = ?, b = ? WHERE c IS NULL AND d IS NOT NULL",
		"DELETE FROM t WHERE a IN (1, -2, null) OR b = ANY(ARRAY[$1::int,$2::int])":   "DELETE FROM t WHERE a IN (?) OR b = ANY(ARRAY[?::int])",
		"INSERT INTO t VALUES ($1,$2,now()), ($3,$4,now()),($5,$6,now()) RETURNING a": "INSERT INTO t VALUES (?, now()) RETURNING a",
		"SELECT * FROM (VALUES (1, 'a'), (2, 'b'), (3, 'c')) v":                       "SELECT * FROM (VALUES (?)) v",
		"SELECT a FROM t WHERE (a, a) IN ((1, 2), (3, 4), (5, 6))":                    "SELECT a FROM t WHERE (a, a) IN ((?))",
		"BEGIN; DELETE FROM a; DELETE FROM b; DELETE FROM a; END":                     "DELETE FROM a; DELETE FROM b; COMMIT",
		"SELECT 1 FROM t":                 "SELECT ? FROM t",
		"SELECT pg_advisory_xact_lock(7)": "SELECT pg_advisory_xact_lock(?)",
		"COMMIT PREPARED 'a'":             "COMMIT PREPARED ?",
		"PREPARE TRANSACTION 'a'":         "PREPARE TRANSACTION ?",
	} {
		require.Equal(t, expected, formatSQLName(query), query)
	}
}

func TestIgnoredSQLHasNoName(t *testing.T) {
	for _, query := range []string{
		"", ";", "-- ping", "select 1", "SELECT 1 AS ok", "SELECT version()", "SELECT pg_backend_pid()", "SELECT pg_catalog.set_config('a', 'b', false)",
		"BEGIN ISOLATION LEVEL SERIALIZABLE", "START TRANSACTION; SET LOCAL lock_timeout = 5", "DEALLOCATE ALL", "DISCARD ALL",
		"SAVEPOINT s17", "RELEASE s17", "ROLLBACK TO SAVEPOINT s17", "PREPARE a AS DELETE FROM t", "BEGIN; COMMIT",
		"DELETE FROM t; COPY t FROM STDIN",
	} {
		require.Empty(t, formatSQLName(query), query)
	}
}

func TestSQLNameIsBounded(t *testing.T) {
	statements := parseSQL("SELECT (a"+strings.Repeat(" + a", 10*maxNameTokens)+"); COMMIT", postgresDialect{})
	require.Len(t, statements, 2)
	require.Less(t, len(statements[0].name), 3*maxNameTokens)
}

func TestStatementCacheIsBounded(t *testing.T) {
	var cache statementCache
	for i := range 3 * maxCachedQueries {
		require.Equal(t, "DELETE FROM t WHERE a = ?", cache.parseQuery(fmt.Append(nil, "DELETE FROM t WHERE a = ", i), postgresDialect{})[0].name)
	}
	require.LessOrEqual(t, len(cache.statementsByQuery), maxCachedQueries)
	query := []byte("DELETE FROM t")
	require.Zero(t, testing.AllocsPerRun(100, func() { cache.parseQuery(query, postgresDialect{}) }))
}
