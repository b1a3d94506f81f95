package link

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var defaultMySQLDialect = mysqlDialect{hasBackslashEscapes: true}

func formatMySQLName(query string) string {
	return formatBatchName(parseSQL(query, defaultMySQLDialect), "")
}

func TestMySQLNames(t *testing.T) {
	for query, expected := range map[string]string{
		"select `a``;'`, b from `s`.`t` # it's\nwhere /* a /* b */ x=? -- 7":        "select `a``;'`, b from `s`.`t` where x = ?",
		`UPDATE t SET a='it\'s; \\', b="a \" ""b", c=_binary'\0', d=_utf8mb4 'x'`:   "UPDATE t SET a = ?, b = ?, c = ?, d = ?",
		"UPDATE t SET a=x'1F', b=0x1F, c=N'x', d=b'1', e=-1.5e-3, f=`f`-1, g=@g-1":  "UPDATE t SET a = ?, b = ?, c = ?, d = ?, e = ?, f = `f` - ?, g = @g - ?",
		"UPDATE t SET a=a--1 WHERE b<=>NULL AND c->>'$.d'>=?":                       "UPDATE t SET a = a - ? WHERE b <=> ? AND c ->> ? >= ?",
		"INSERT IGNORE INTO t VALUES (1,'a'),(?,?) ON DUPLICATE KEY UPDATE a=a+1":   "INSERT IGNORE INTO t VALUES (?) ON DUPLICATE KEY UPDATE a = a + ?",
		"/*!40000 DELETE FROM t WHERE a = 'x' */":                                   "DELETE FROM t WHERE a = ?",
		"SELECT /*+ MAX_EXECUTION_TIME(5) */ a*/* 'b */2 FROM t":                    "SELECT a * ? FROM t",
		"SET STATEMENT max_statement_time=1 FOR DELETE FROM t":                      "DELETE FROM t",
		"START TRANSACTION; DELETE FROM a; SAVEPOINT s; ROLLBACK TO s; COMMIT WORK": "DELETE FROM a; COMMIT",
		"SET autocommit=0; DELETE FROM a; SET @@session.autocommit = ON":            "DELETE FROM a; COMMIT",
		"CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET @a = 1; END":    "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW BEGIN SET @a = ? ; END",
		"BEGIN NOT ATOMIC DELETE FROM a; END":                                       "BEGIN NOT ATOMIC DELETE FROM a ; END",
		"SELECT GET_LOCK('order-1', 5)":                                             "SELECT GET_LOCK(?)",
		"SET @id = claim_job()":                                                     "SET @id = claim_job()",
		"SET @balance = (SELECT balance FROM t)":                                    "SET @balance = (SELECT balance FROM t)",
		"XA START 'a'; DELETE FROM t; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a'":    "DELETE FROM t; XA PREPARE ?; XA COMMIT ?",
	} {
		assert.Equal(t, expected, formatMySQLName(query), query)
	}
	assert.Equal(t, `SELECT "a" FROM "t" WHERE b = ? OR c = ?`, parseSQL(`SELECT "a" FROM "t" WHERE b = '\' OR c = 'x'`, mysqlDialect{hasANSIQuotes: true})[0].name)
}

func TestMySQLSessionSetupHasNoName(t *testing.T) {
	for _, query := range []string{
		"", "/* ping */ SELECT 1", "DO 1", "SELECT 1 FROM DUAL", "SELECT 1+1 AS result", "use `shop`", "SHOW WARNINGS", "/*!40101 SET NAMES utf8 */",
		"select @@version_comment limit 1", "SELECT @@session.auto_increment_increment AS a, @@character_set_client AS b", "SELECT DATABASE()",
		"SELECT VERSION(), @@sql_mode, CONVERT_TZ('2001-01-01', 'UTC', 'UTC') IS NOT NULL", "SELECT CAST('a' AS CHAR(60)) AS b",
		"SET NAMES utf8mb4 COLLATE 'utf8mb4_bin', @@SESSION.sql_mode = CONCAT(REPLACE(@@sql_mode, 'a', ''), ',b')", "SET autocommit=1",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION READ ONLY", "SELECT RELEASE_LOCK('a')", "UNLOCK TABLES",
	} {
		assert.Empty(t, formatMySQLName(query), query)
	}
}

func TestMySQLStatementsHaveSelectorsAndTableAccess(t *testing.T) {
	for _, test := range []struct {
		query, selector, tables string
		takesLock, isReadOnly   bool
	}{
		{"select ifnull(sum(`p`.`a`), 0) from `shop`.`Payments` p force index (k) join `r` using (id)", "SELECT Payments", "payments r", false, true},
		{"SELECT a FROM `t` LOCK IN SHARE MODE", "SELECT t", "t", true, true},
		{"SELECT REPLACE(a, 'b', 'c') FROM t FOR UPDATE SKIP LOCKED", "SELECT t", "t", true, true},
		{"SELECT GET_LOCK('a', 1)", "SELECT GET_LOCK", "", true, false},
		{"SELECT `claim_job`(1)", "SELECT claim_job", "", false, false},
		{"insert ignore into `keys` (a) values (1)", "INSERT keys", "keys", false, false},
		{"INSERT t SET a = 1 ON DUPLICATE KEY UPDATE a = VALUES(a), b = 2", "INSERT t", "t", false, false},
		{"REPLACE LOW_PRIORITY INTO t SELECT a FROM u", "REPLACE t", "t u", false, false},
		{"UPDATE IGNORE a JOIN b USING (x, y), c SET c.x = 1, y = 2", "UPDATE a", "a b c", false, false},
		{"DELETE QUICK p FROM payments p JOIN r ON p.id = r.id", "DELETE payments", "payments r", false, false},
	} {
		s := parseSQL(test.query, defaultMySQLDialect)[0]
		access := GetTableAccess(s.name)
		assert.Equal(t, test.selector, AbbreviateStatements(s.name))
		assert.Equal(t, test.selector, AbbreviateStatements(test.selector))
		assert.Equal(t, test.tables, strings.Join(access.Tables, " "), test.query)
		assert.Equal(t, test.takesLock, access.TakesLock, test.query)
		assert.Equal(t, test.isReadOnly, s.isReadOnly, test.query)
	}
}

func TestStatementCacheDistinguishesDialects(t *testing.T) {
	var cache statementCache
	query := []byte(`DELETE FROM t WHERE a = "b"`)
	require.Equal(t, string(query), cache.parseQuery(query, postgresDialect{})[0].name)
	require.Equal(t, "DELETE FROM t WHERE a = ?", cache.parseQuery(query, defaultMySQLDialect)[0].name)
}

// FuzzMySQLName checks that any text can be parsed as a query, and that it doesn't appear in a name when it is a value.
func FuzzMySQLName(f *testing.F) {
	for _, seed := range []string{`it's \`, "\"`; COMMIT # /*! */", "SET STATEMENT FOR", "SET autocommit=", "DELETE; UPDATE IGNORE; (; CREATE EVENT BEGIN;", "_a ", "@;--"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range parseSQL(text, defaultMySQLDialect) {
			require.NotEmpty(t, AbbreviateStatements(s.name))
			GetTableAccess(s.name)
		}
		const expected = "INSERT INTO t VALUES (?)"
		escapedText := strings.NewReplacer(`\`, `\\`, `'`, `\'`, `"`, `\"`).Replace(text)
		require.Equal(t, expected, formatMySQLName(fmt.Sprintf(`INSERT INTO t VALUES ('%[1]s', "%[1]s", _binary'%[1]s', x'%[2]x', 0x0%[2]x)`, escapedText, text)))
		require.Equal(t, expected, parseSQL(fmt.Sprintf("INSERT INTO t VALUES ('%[1]s', '%[1]s')", strings.ReplaceAll(text, "'", "''")), mysqlDialect{})[0].name)
	})
}
