package link

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func TestFaultsAtEachPhaseOfATwoPhaseCommit(t *testing.T) {
	const prepareName, commitPreparedName = "PREPARE TRANSACTION ?", "COMMIT PREPARED ?"
	proxy := newTestDatabase(t)
	gid := "'" + proxy.directConn.Config().Database + "'"
	prepareInsert := func(db *pgx.Conn) (sqlState string) {
		proxy.execSQL(db, "BEGIN")
		proxy.execSQL(db, insertSQL, 1)
		proxy.expectMessages(insertName + " => INSERT 0 1")
		return proxy.tryExecSQL(db, "PREPARE TRANSACTION "+gid)
	}

	db := proxy.openConnection()
	proxy.queueScripts(prepareName, rejectRequest)
	require.Equal(t, serializationFailureCode, prepareInsert(db))
	require.EqualValues(t, 'I', db.PgConn().TxStatus(), "a failed PREPARE TRANSACTION ends the transaction")
	proxy.expectMessages(prepareName + " => none")

	require.Empty(t, prepareInsert(db))
	response := proxy.waitForMessage().response
	require.False(t, response.IsReadOnly || response.IsEmpty || response.IsInTransaction, "%+v", response)

	codes := make(chan string, 1)
	proxy.queueScripts(commitPreparedName, func(exchange Exchange) {
		codes <- exchange.GetRetryableError()
		rejectRequest(exchange)
	}, loseResponse)
	require.Equal(t, adminShutdownCode, proxy.tryExecSQL(db, "COMMIT PREPARED "+gid))
	require.Equal(t, adminShutdownCode, <-codes)
	proxy.expectMessages(commitPreparedName + " => none")
	proxy.expectRows()

	db = proxy.openConnection()
	require.Equal(t, "disconnected", proxy.tryExecSQL(db, "COMMIT PREPARED "+gid))
	proxy.expectMessages(commitPreparedName + " => COMMIT PREPARED")
	proxy.expectRows(1)
	waitForSignal(t, db.PgConn().CleanupDone())
}
