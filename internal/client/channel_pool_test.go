package client

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConnectionsAreReusedOnlyIfTheServerKeepsOneOpen(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	openChannel := func(idleSince time.Time, isClosedByServer bool) *httpChannel {
		conn, err := net.Dial("tcp", listener.Addr().String())
		require.NoError(t, err)
		serverConn, err := listener.Accept()
		require.NoError(t, err)
		t.Cleanup(func() { serverConn.Close() })
		if isClosedByServer {
			serverConn.Close()
			_, _ = io.ReadAll(conn)
		}
		return &httpChannel{conn: conn, idleSince: idleSince}
	}
	// A time in the future never exceeds idleTimeout.
	past, future := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for _, closesIdleConnections := range []bool{true, false} {
		var pool channelPool
		pool.addChannel(openChannel(past, closesIdleConnections))
		assert.Nil(t, pool.takeChannel(nil, 0))
		pool.addChannel(openChannel(future, false))
		pool.addChannel(openChannel(future, true))
		reusedChannel := pool.takeChannel(nil, 0)
		if assert.Equal(t, closesIdleConnections, reusedChannel == nil) && reusedChannel != nil {
			assert.True(t, isConnectionOpen(reusedChannel.conn))
			reusedChannel.conn.Close()
		}
		pool.closeChannels()
	}
}
