package link

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/link/mysqlwire"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/localdb/dbtest"
	"github.com/paytwice/paytwice/internal/testenv"
)

// mysqlTestDatabase is a link to a database with one table, and a direct connection that bypasses the link.
type mysqlTestDatabase struct {
	*testLink
	linkedDatabase localdb.MySQLDatabase
	directConn     *sql.Conn
}

func newMySQLTestDatabase(t *testing.T) *mysqlTestDatabase {
	database := dbtest.CreateMySQLDatabase(t)
	proxy := &mysqlTestDatabase{testLink: newTestLink(t, MySQL, database.DialContext), linkedDatabase: *database}
	proxy.linkedDatabase.Address = proxy.Addr().String()
	proxy.directConn = proxy.connectToDatabase(database)
	proxy.execSQL(proxy.directConn, "CREATE TABLE t (id int PRIMARY KEY, body longblob)")
	return proxy
}

func (d *mysqlTestDatabase) openConnection(options ...mysql.Option) *sql.Conn {
	return d.connectToDatabase(&d.linkedDatabase, options...)
}

func (d *mysqlTestDatabase) connectToDatabase(database *localdb.MySQLDatabase, options ...mysql.Option) *sql.Conn {
	pool, err := database.OpenPool(options...)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { pool.Close() })
	conn, err := pool.Conn(d.t.Context())
	require.NoError(d.t, err)
	d.t.Cleanup(func() { conn.Close() })
	return conn
}

func enableTextProtocol(config *mysql.Config) error {
	config.InterpolateParams, config.MultiStatements = true, true
	return nil
}

func (d *mysqlTestDatabase) execSQL(conn *sql.Conn, query string, args ...any) {
	d.t.Helper()
	require.Empty(d.t, d.tryExecSQL(conn, query, args...))
}

// tryExecSQL returns the error's number and SQLSTATE, "disconnected", or "" for success.
func (d *mysqlTestDatabase) tryExecSQL(conn *sql.Conn, query string, args ...any) string {
	ctx, cancel := context.WithTimeout(d.t.Context(), testTimeout)
	defer cancel()
	_, err := conn.ExecContext(ctx, query, args...)
	if serverErr, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return fmt.Sprintf("%d %s", serverErr.Number, serverErr.SQLState[:])
	} else if err != nil {
		return "disconnected"
	}
	return ""
}

// expectRows asserts that the committed rows have exactly the ids in the comma-separated list.
func (d *mysqlTestDatabase) expectRows(expectedIDs string) {
	d.t.Helper()
	var actualIDs string
	require.NoError(d.t, d.directConn.QueryRowContext(d.t.Context(), "SELECT COALESCE(GROUP_CONCAT(id ORDER BY id), '') FROM t").Scan(&actualIDs))
	require.Equal(d.t, expectedIDs, actualIDs)
}

// execMessage executes a query that must be one message, and returns its response.
func (d *mysqlTestDatabase) execMessage(conn *sql.Conn, query string, args ...any) *Response {
	d.tryExecSQL(conn, query, args...)
	return d.waitForMessage().response
}

func runWithBothProtocols(t *testing.T, runTest func(*testing.T, *mysqlTestDatabase, *sql.Conn)) {
	for name, options := range map[string][]mysql.Option{"prepared": nil, "text": {enableTextProtocol}} {
		t.Run(name, func(t *testing.T) {
			proxy := newMySQLTestDatabase(t)
			runTest(t, proxy, proxy.openConnection(options...))
		})
	}
}

func TestMySQLMessagesHaveNamesAndSummaries(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, proxy *mysqlTestDatabase, conn *sql.Conn) {
		require.NoError(t, conn.PingContext(t.Context()))
		for _, ignoredSQL := range []string{"SET NAMES utf8mb4", "SELECT @@max_allowed_packet", "DO 1", "BEGIN", "COMMIT", "ROLLBACK"} {
			proxy.execSQL(conn, ignoredSQL)
		}
		proxy.execSQL(conn, insertName, -1)
		proxy.tryExecSQL(conn, insertName, -1)
		proxy.execSQL(conn, "SELECT * FROM t WHERE id IN (?, ?)", -1, 0)
		proxy.execSQL(conn, "START TRANSACTION")
		proxy.execSQL(conn, "DELETE FROM t WHERE body = ?", []byte("it's"))
		proxy.execSQL(conn, "commit")
		proxy.expectMessages(
			insertName+" => INSERT 1", insertName+" => ERROR 1062", "SELECT * FROM t WHERE id IN (?) => SELECT 1",
			"DELETE FROM t WHERE body = ? => DELETE 0 (empty)", "COMMIT after DELETE FROM t WHERE body = ? => COMMIT (empty)",
		)
	})
}

func TestMySQLTransactionStateFollowsTheServer(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection()
	assert.False(t, proxy.execMessage(conn, insertName, 1).IsInTransaction)
	assert.Equal(t, Response{Summary: "SELECT 1", IsReadOnly: true}, *proxy.execMessage(conn, "SELECT id FROM t"))

	proxy.execSQL(conn, "SET autocommit = 0")
	assert.True(t, proxy.execMessage(conn, insertName, 1).IsInTransaction, "an error leaves the transaction open")
	assert.True(t, proxy.execMessage(conn, insertName, 2).IsInTransaction)
	commitResponse := proxy.execMessage(conn, "COMMIT")
	assert.False(t, commitResponse.IsInTransaction || commitResponse.IsReadOnly)
	assert.True(t, proxy.execMessage(conn, "SELECT id FROM t").IsInTransaction)
	assert.True(t, proxy.execMessage(conn, "COMMIT").IsReadOnly)

	for i, committingSQL := range []string{"BEGIN", "SET autocommit = 1"} {
		proxy.execSQL(conn, insertName, 3+i)
		proxy.execSQL(conn, committingSQL)
		proxy.expectMessages(insertName+" => INSERT 1", commitName+" => COMMIT")
	}
	proxy.expectRows("1,2,3,4")
}

func TestMySQLDeadlockRollsBackTheTransaction(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, proxy *mysqlTestDatabase, conn *sql.Conn) {
		proxy.queueScripts(insertName, forwardMessage, rejectRequest)
		proxy.execSQL(conn, "BEGIN")
		proxy.execSQL(conn, insertName, 1)
		require.Equal(t, "1213 40001", proxy.tryExecSQL(conn, insertName, 2))
		// As after a real deadlock, the next statement commits by itself.
		proxy.execSQL(conn, insertName, 3)
		proxy.execSQL(conn, "ROLLBACK")
		proxy.expectRows("3")
		proxy.expectMessages(insertName+" => INSERT 1", insertName+" => none", insertName+" => INSERT 1")

		proxy.queueScripts(commitName, rejectRequest, loseResponse)
		for id, expectedError := range []string{"1213 40001", "disconnected"} {
			proxy.execSQL(conn, "BEGIN")
			proxy.execSQL(conn, insertName, id)
			require.Equal(t, expectedError, proxy.tryExecSQL(conn, "COMMIT"))
		}
		proxy.expectRows("1,3")
	})
}

func TestMySQLRealDeadlockEndsTheTransaction(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection()
	// The server rolls back the smaller transaction, whichever closes the cycle.
	proxy.execSQL(proxy.directConn, "BEGIN")
	proxy.execSQL(proxy.directConn, "INSERT INTO t (id) VALUES (1), (3), (4), (5), (6), (7), (8), (9)")
	proxy.execSQL(conn, "BEGIN")
	require.True(t, proxy.execMessage(conn, insertName, 2).IsInTransaction)
	directError := make(chan string)
	go func() { directError <- proxy.tryExecSQL(proxy.directConn, insertName, 2) }()
	assert.Equal(t, Response{Summary: "ERROR 1213"}, *proxy.execMessage(conn, insertName, 1))
	require.Empty(t, waitForSignal(t, directError))
	proxy.execSQL(conn, "ROLLBACK")
	proxy.expectMessages()
}

func TestMySQLMultipleResultsAreOneMessage(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection(enableTextProtocol)
	proxy.execSQL(conn, "CREATE PROCEDURE p(n int) BEGIN SELECT id FROM t; SELECT n; INSERT INTO t (id) VALUES (n); END")
	proxy.waitForMessage()
	proxy.execSQL(conn, "BEGIN; INSERT INTO t (id) VALUES (1); SELECT id FROM t; COMMIT;")
	proxy.execSQL(conn, "CALL p(2); DELETE FROM t WHERE id < 3")
	require.Equal(t, "1062 23000", proxy.tryExecSQL(conn, "INSERT INTO t (id) VALUES (3); INSERT INTO t (id) VALUES (3); DELETE FROM t"))
	proxy.queueScripts("CALL p(?)", loseResponse)
	require.Equal(t, "disconnected", proxy.tryExecSQL(proxy.openConnection(), "CALL p(?)", 4))
	proxy.expectRows("3,4")
	proxy.expectMessages(
		insertName+"; SELECT id FROM t; COMMIT => COMMIT", "CALL p(?); DELETE FROM t WHERE id < ? => DELETE 2",
		insertName+"; DELETE FROM t => ERROR 1062", "CALL p(?) => CALL 1",
	)
}

func TestMySQLShapeDistinguishesAnIdleClaim(t *testing.T) {
	runWithBothProtocols(t, func(t *testing.T, proxy *mysqlTestDatabase, conn *sql.Conn) {
		proxy.execSQL(proxy.directConn, "CREATE PROCEDURE claim(n bigint) SELECT 'job', NULLIF(n, 0), n")
		getShape := func(id int) ResultShape { return proxy.execMessage(conn, "CALL claim(?)", id).Shape }
		assert.Equal(t, getShape(7), getShape(1234))
		assert.NotEqual(t, getShape(0), getShape(7))
	})
}

func TestMySQLPayloadsSpanPackets(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection(enableTextProtocol)
	// The request fills its packet exactly, so an empty packet follows, and the error must have the sequence id 2.
	const prefix, suffix = "INSERT INTO t VALUES (1, '", "')"
	query := prefix + strings.Repeat("x", mysqlwire.MaxPayloadBytes-1-len(prefix+suffix)) + suffix
	proxy.queueScripts("INSERT INTO t VALUES (?)", rejectRequest)
	require.Equal(t, "1213 40001", proxy.tryExecSQL(conn, query))
	// This row starts with the byte of an EOF packet, and its second packet with that of an error.
	proxy.execSQL(conn, insertName, 1)
	var value []byte
	require.NoError(t, conn.QueryRowContext(t.Context(), "SELECT REPEAT(x'FFFFFFFF', 1 << 22) FROM t").Scan(&value))
	require.Len(t, value, 1<<24)
	proxy.expectMessages("INSERT INTO t VALUES (?) => none", insertName+" => INSERT 1", "SELECT REPEAT(?, ? << ?) FROM t => SELECT 1")
}

func TestMySQLRejectionDiscardsLongData(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection(func(config *mysql.Config) error {
		config.MaxAllowedPacket = 1024 // The driver then sends a longer parameter with COM_STMT_SEND_LONG_DATA.
		return nil
	})
	insert, err := conn.PrepareContext(t.Context(), "INSERT INTO t VALUES (1, ?)")
	require.NoError(t, err)
	defer insert.Close()
	proxy.queueScripts("INSERT INTO t VALUES (?)", rejectRequest)
	body := strings.Repeat("x", 3000)
	_, err = insert.Exec(body)
	require.ErrorContains(t, err, "Deadlock found when trying to get lock")
	_, err = insert.Exec(body)
	require.NoError(t, err)
	var length int
	require.NoError(t, proxy.directConn.QueryRowContext(t.Context(), "SELECT LENGTH(body) FROM t").Scan(&length))
	require.Equal(t, len(body), length)
}

func TestMySQLFileUploadIsNoMessage(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection(func(config *mysql.Config) error {
		config.MaxAllowedPacket = 128 // More than 256 packets make the sequence id wrap to that of a command.
		return nil
	})
	mysql.RegisterReaderHandler("rows", func() io.Reader { return strings.NewReader("1\t" + strings.Repeat("\x03", 1<<16) + "\n") })
	defer mysql.DeregisterReaderHandler("rows")
	proxy.execSQL(conn, "LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE t")
	proxy.execSQL(conn, "SELECT id FROM t")
	proxy.expectMessages("SELECT id FROM t => SELECT 1")
}

func TestMySQLNamesFollowTheSQLMode(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection(enableTextProtocol)
	proxy.execSQL(conn, "SET sql_mode = 'NO_BACKSLASH_ESCAPES'")
	proxy.execSQL(conn, "DELETE FROM t WHERE body = ? OR body = ?", `\`, "secret")
	proxy.expectMessages("DELETE FROM t WHERE body = ? OR body = ? => DELETE 0 (empty)")
}

func TestMySQLLinkOffersNeitherTLSNorCompression(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	conn := proxy.openConnection(mysql.EnableCompression(true), func(config *mysql.Config) error {
		config.TLSConfig = "preferred"
		return nil
	})
	proxy.execSQL(conn, insertName, 1)
	proxy.expectMessages(insertName + " => INSERT 1")
}

func TestMySQLAuthenticationErrorReachesTheClient(t *testing.T) {
	proxy := newMySQLTestDatabase(t)
	// On MySQL, this password causes the exchange with the server's RSA key.
	proxy.linkedDatabase.Password = "incorrect"
	pool, err := proxy.linkedDatabase.OpenPool()
	require.NoError(t, err)
	defer pool.Close()
	require.ErrorContains(t, pool.PingContext(t.Context()), "Error 1045")
}

// TestMySQLDrivers runs one script per driver. Each has an insert rejected, retries its transaction and loses the response to the commit.
func TestMySQLDrivers(t *testing.T) {
	runPHP := func(t *testing.T, args ...string) []string {
		output, err := exec.CommandContext(t.Context(), testenv.RequireProgram(t, "php"), args...).CombinedOutput()
		if strings.Contains(string(output), "could not find driver") {
			testenv.SkipOrFail(t, "PHP's pdo_mysql is not installed")
		}
		require.NoError(t, err, string(output))
		return strings.Fields(string(output))
	}
	for _, driver := range []struct {
		name, script string
		runScript    func(*testing.T, ...string) []string
	}{{"mysql2", "mysql.js", runNode}, {"PDO", "testdata/php/mysql.php", runPHP}} {
		for _, protocol := range []string{"text", "prepared"} {
			t.Run(driver.name+"/"+protocol, func(t *testing.T) {
				proxy := newMySQLTestDatabase(t)
				proxy.queueScripts(insertName, forwardMessage, rejectRequest)
				proxy.queueScripts(commitName, loseResponse)
				db := proxy.linkedDatabase
				require.Equal(t, []string{"ok", "1213", "ok", "disconnected", `[{"id":3}]`},
					driver.runScript(t, driver.script, protocol, fmt.Sprint(proxy.Addr().Port), db.User, db.Password, db.Name))
				proxy.expectMessages(insertName+" => INSERT 1", insertName+" => none", insertName+" => INSERT 1", commitName+" => COMMIT",
					"SELECT id FROM t WHERE id > ? => SELECT 1")
			})
		}
	}
}
