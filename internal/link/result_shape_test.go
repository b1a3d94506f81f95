package link

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadOnlyStatements(t *testing.T) {
	for query, expected := range map[string]bool{
		"SELECT count(*), coalesce(max(a), 0)::numeric(9, 2) FROM t WHERE a IN (1, 2) AND NOT (b OR c)": true,
		"SELECT a FROM t FOR UPDATE SKIP LOCKED":                                                        true,
		"SELECT a FROM t FOR NO KEY UPDATE":                                                             true,
		"WITH w (a) AS (SELECT a FROM unnest($1) AS u (a)) SELECT * FROM w":                             true,
		"SELECT pg_catalog.now(), 'claim()' FROM t -- claim()":                                          true,
		"SELECT * FROM claim_job()":                                                                     false,
		`SELECT queue."Claim"($1)`:                                                                      false,
		"SELECT coalesce(transfer (1, 2), 0)":                                                           false,
		"SELECT nextval('s')":                                                                           false,
		"SELECT * INTO u FROM t":                                                                        false,
		"WITH w AS (UPDATE t SET a = 1 RETURNING a) SELECT * FROM w":                                    false,
		"WITH w AS (DELETE FROM t RETURNING a) SELECT * FROM w":                                         false,
		"CALL claim_job()":                                                                              false,
	} {
		assert.Equal(t, expected, parseSQL(query, postgresDialect{})[0].isReadOnly, query)
	}
}

func TestResultShapeOmitsOnlyVariableValues(t *testing.T) {
	computeShape := func(value string) (shape ResultShape) {
		shape.addValue([]byte(value))
		return shape
	}
	for _, pair := range [][2]string{
		{"7", "1024"}, {"2026-01-02 03:04:05.678+00", "2026-11-12 13:14:15+00"},
		{`{"id":"0b1c-abcd-77"}`, `{"id":"ffe2-1234-ab"}`}, {"\x00\x00\x00\x07", "\x00\x00\x04\x00"},
	} {
		assert.Equal(t, computeShape(pair[0]), computeShape(pair[1]), "%q", pair)
	}
	for _, pair := range [][2]string{
		{"0", "1"}, {"-1", "1"}, {"f", "t"}, {"none", "job-7"}, {"(,,)", "(7,a,b)"}, {`{"job":null}`, `{"job":7}`}, {"[]", "[7]"},
		{"\x00\x00\x00\x00", "\x00\x00\x00\x07"}, {"\xff\xff\xff\xff", "\x00\x00\x00\x07"}, {"\x00", "\x01"},
	} {
		assert.NotEqual(t, computeShape(pair[0]), computeShape(pair[1]), "%q", pair)
	}
}

func TestClaimFunctionAndItsCommitHaveAnotherShapeWithWork(t *testing.T) {
	proxy := newTestDatabase(t)
	proxy.execSQL(proxy.directConn, `CREATE FUNCTION claim() RETURNS t LANGUAGE sql AS 'DELETE FROM t RETURNING *'`)
	for _, mode := range []pgx.QueryExecMode{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeSimpleProtocol} {
		db := proxy.connectToURL(proxy.url, mode)
		runTransaction := func(query string) (statementResponse, commitResponse *Response) {
			proxy.execSQL(db, "BEGIN")
			rows, err := db.Query(t.Context(), query)
			require.NoError(t, err)
			rows.Close()
			proxy.execSQL(db, "COMMIT")
			return proxy.waitForMessage().response, proxy.waitForMessage().response
		}
		const claimSQL = "SELECT *, clock_timestamp() FROM claim()"
		idleClaim, idleCommit := runTransaction(claimSQL)
		secondIdleClaim, secondIdleCommit := runTransaction(claimSQL)
		proxy.execSQL(proxy.directConn, insertSQL, 7)
		claim, commit := runTransaction(claimSQL)
		assert.Equal(t, []*Response{idleClaim, idleCommit}, []*Response{secondIdleClaim, secondIdleCommit})
		assert.Greater(t, claim.Shape.VariableCount, idleClaim.Shape.VariableCount)
		assert.NotEqual(t, idleCommit.Shape, commit.Shape)
		assert.False(t, claim.IsReadOnly || commit.IsReadOnly)

		query, queryCommit := runTransaction("SELECT count(*) FROM t")
		assert.Equal(t, &Response{Summary: "SELECT 1", IsReadOnly: true, IsInTransaction: true}, query)
		assert.Equal(t, &Response{Summary: "COMMIT", IsReadOnly: true}, queryCommit)
	}
}

func TestClaimScriptHasAnotherShapeWithWork(t *testing.T) {
	runWithEachRESPVersion(t, func(t *testing.T, proxy *testLink, client *redis.Client) {
		sendCommand := func(arguments ...any) *Response {
			require.NoError(t, client.Do(t.Context(), arguments...).Err())
			return proxy.waitForMessage().response
		}
		claimJob := func() *Response {
			return sendCommand("EVAL", "return {redis.call('RPOP', KEYS[1]) or 0, 0, 0, 0}", 1, "jobs")
		}
		idleResponse := claimJob()
		assert.False(t, sendCommand("LPUSH", "jobs", "job-7").IsReadOnly)
		assert.True(t, sendCommand("LLEN", "jobs").IsReadOnly)
		assert.NotEqual(t, idleResponse.Shape, claimJob().Shape)
		assert.Equal(t, idleResponse, claimJob())
	})
}
