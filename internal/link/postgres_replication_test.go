package link

import (
	"encoding/binary"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"
)

// receiveUntil reads frames until one has the type T and satisfies isExpected.
func receiveUntil[T pgproto3.BackendMessage](t *testing.T, conn *pgconn.PgConn, isExpected func(T) bool) {
	t.Helper()
	for {
		frame, err := conn.ReceiveMessage(t.Context())
		require.NoError(t, err)
		require.IsNotType(t, &pgproto3.ErrorResponse{}, frame, "%+v", frame)
		if typedFrame, ok := frame.(T); ok && isExpected(typedFrame) {
			return
		}
	}
}

func TestLogicalReplicationStreamsInBothDirectionsAndHasNoMessages(t *testing.T) {
	// XLogData has a type, two positions and a time before its pgoutput message. A status update has three positions, a time and a flag.
	const xLogDataHeaderBytes, statusUpdateBytes = 25, 34
	proxy := newTestDatabase(t)
	slotName := proxy.directConn.Config().Database
	proxy.execSQL(proxy.directConn, "CREATE PUBLICATION outbox FOR TABLE t")
	conn, err := pgconn.Connect(t.Context(), proxy.url+"&replication=database")
	require.NoError(t, err)
	defer conn.Close(t.Context())
	sendFrame := func(frame pgproto3.FrontendMessage) {
		conn.Frontend().Send(frame)
		require.NoError(t, conn.Frontend().Flush())
	}
	require.NoError(t, conn.Exec(t.Context(), "IDENTIFY_SYSTEM").Close())
	require.NoError(t, conn.Exec(t.Context(), "CREATE_REPLICATION_SLOT "+slotName+" LOGICAL pgoutput").Close())
	sendFrame(&pgproto3.Query{String: "START_REPLICATION SLOT " + slotName + " LOGICAL 0/0 (proto_version '1', publication_names 'outbox')"})
	receiveUntil(t, conn, func(*pgproto3.CopyBothResponse) bool { return true })

	proxy.execSQL(proxy.directConn, insertSQL, 1)
	statusUpdate := append([]byte{'r'}, make([]byte, statusUpdateBytes-1)...)
	receiveUntil(t, conn, func(frame *pgproto3.CopyData) bool {
		copy(statusUpdate[9:17], frame.Data[1:])
		return frame.Data[0] == 'w' && frame.Data[xLogDataHeaderBytes] == 'C'
	})
	sendFrame(&pgproto3.CopyData{Data: statusUpdate})
	sendFrame(&pgproto3.CopyDone{})
	receiveUntil(t, conn, func(*pgproto3.ReadyForQuery) bool { return true })

	var confirmedPosition uint64
	require.NoError(t, proxy.directConn.QueryRow(t.Context(), "SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = $1", slotName).Scan(&confirmedPosition))
	require.Equal(t, binary.BigEndian.Uint64(statusUpdate[9:]), confirmedPosition)
	require.NoError(t, conn.Exec(t.Context(), "DROP_REPLICATION_SLOT "+slotName).Close())
	proxy.expectMessages()
}
