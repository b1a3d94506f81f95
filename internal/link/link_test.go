package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListenReportsInvalidConfig(t *testing.T) {
	_, err := Listen(Config{Protocol: "mysql"})
	require.ErrorContains(t, err, `unknown protocol "mysql"; use one of [amqp http postgres redis tcp]`)
	_, err = Listen(Config{Protocol: TCP})
	require.ErrorContains(t, err, "Dial is missing")
	proxy := newTestLink(t, TCP, startTCPServer(t, echoBytes))
	require.True(t, proxy.Addr().IP.IsLoopback())
	_, err = Listen(Config{Protocol: TCP, Dial: proxy.config.Dial, ListenAddress: proxy.Addr().String()})
	require.ErrorIs(t, err, syscall.EADDRINUSE)
}

// requireReset asserts that a new connection is reset. The RST may arrive before the dial returns.
func requireReset(t *testing.T, proxy *testLink) {
	t.Helper()
	socket, err := net.Dial("tcp", proxy.Addr().String())
	if err == nil {
		defer socket.Close()
		_, err = socket.Read(make([]byte, 1))
	}
	require.ErrorIs(t, err, syscall.ECONNRESET)
}

func TestDialFailureResetsSender(t *testing.T) {
	requireReset(t, newTestLink(t, HTTP, func(context.Context) (net.Conn, error) { return nil, errors.New("down") }))
}

func TestOutage(t *testing.T) {
	proxy := newTestLink(t, TCP, startTCPServer(t, echoBytes))
	pooledSocket := proxy.openSocketAndWrite("a")
	expectRead(t, pooledSocket, "a")
	proxy.SetOutage(true)
	_, err := io.ReadAll(pooledSocket)
	require.ErrorIs(t, err, syscall.ECONNRESET)
	requireReset(t, proxy)
	proxy.SetOutage(false)
	expectRead(t, proxy.openSocketAndWrite("b"), "b")
}

func TestCloseCompletesHeldMessage(t *testing.T) {
	proxy, gate := newTestLink(t, TCP, startTCPServer(t, echoBytes)), newScriptGate()
	proxy.queueScripts("data", gate.wrapScript(forwardMessage))
	proxy.openSocketAndWrite("a")
	waitForSignal(t, gate.blockedSignal)
	require.NoError(t, proxy.Close())
	require.Len(t, proxy.completedMessages, 1)
	proxy.expectMessages("data => none")
	require.NoError(t, proxy.WaitUntilClosed(t.Context()))
}

func TestSenderDisconnectIsDetectedBehindUnreadBytes(t *testing.T) {
	proxy, gate := newTestLink(t, TCP, startTCPServer(t, echoBytes)), newScriptGate()
	proxy.queueScripts("data", gate.wrapScript(forwardMessage))
	socket := proxy.openSocketAndWrite("a")
	waitForSignal(t, gate.blockedSignal)
	writeString(t, socket, string(make([]byte, 1<<20)))
	socket.Close()
	proxy.expectMessages("data => none")
}

func TestReadAheadLimitClosesConnection(t *testing.T) {
	proxy, gate := newTestLink(t, TCP, startTCPServer(t, echoBytes)), newScriptGate()
	proxy.queueScripts("data", gate.wrapScript(forwardMessage))
	socket := proxy.openSocketAndWrite("a")
	waitForSignal(t, gate.blockedSignal)
	require.Less(t, writeUntilError(socket), 2*MaxStoreBytes)
	proxy.expectMessages("data => none")
}

// writeUntilError returns the number of bytes written before the first error.
func writeUntilError(writer io.Writer) (byteCount int) {
	chunk := bytes.Repeat([]byte("x"), 1<<20)
	for {
		n, err := writer.Write(chunk)
		if byteCount += n; err != nil {
			return byteCount
		}
	}
}

func TestWaitUntilClosedIncludesBacklogConnections(t *testing.T) {
	var receivedByteCount atomic.Int64
	proxy := newTestLink(t, TCP, startTCPServer(t, func(socket net.Conn) {
		n, _ := io.Copy(io.Discard, socket)
		receivedByteCount.Add(n)
	}))
	for iteration := range int64(100) {
		proxy.openSocketAndWrite("x").Close() // usually before the link has accepted the connection
		require.NoError(t, proxy.WaitUntilClosed(t.Context()))
		require.Equal(t, iteration+1, receivedByteCount.Load())
	}
}

func TestWaitUntilClosedBlocksOnConnectedSender(t *testing.T) {
	proxy := newTestLink(t, TCP, startTCPServer(t, echoBytes))
	proxy.openSocket()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	require.Error(t, proxy.WaitUntilClosed(ctx))
}

func TestWaitUntilClosedInsideScript(t *testing.T) {
	proxy := newTestLink(t, TCP, startTCPServer(t, echoBytes))
	socket := proxy.openSocket()
	proxy.queueScripts("data", func(Exchange) {
		socket.Close()
		assert.NoError(t, proxy.WaitUntilClosed(t.Context()))
	})
	writeString(t, socket, "a")
	proxy.expectMessages("data => none")
}

func TestReceiverIsDisconnectedAfterGracePeriod(t *testing.T) {
	t.Parallel()
	proxy := newTestLink(t, TCP, startTCPServer(t, func(net.Conn) { <-t.Context().Done() }))
	proxy.openSocketAndWrite("a").Close()
	require.NoError(t, proxy.WaitUntilClosed(t.Context()))
	proxy.expectMessages("data => none")
}

// Adding or removing a toxic under traffic can deadlock toxiproxy.
func TestChangingConditionsUnderTrafficLosesNoData(t *testing.T) {
	l, err := Listen(Config{Protocol: TCP, Dial: startTCPServer(t, echoBytes)})
	require.NoError(t, err)
	defer l.Close()
	conditions := []NetworkConditions{{Latency: time.Millisecond, Jitter: time.Millisecond}, {SliceBytes: 1000}, {KBPerSecond: 50000}, {}}
	var (
		senders     sync.WaitGroup
		changeCount atomic.Int64
	)
	for seed := range byte(4) {
		senders.Go(func() {
			socket := (&testLink{Link: l, t: t}).openSocket()
			expected, actual := make([]byte, 100_000), make([]byte, 100_000)
			random := rand.NewChaCha8([32]byte{seed})
			for range 20 {
				_, _ = random.Read(expected)
				go func(data []byte) { _, _ = socket.Write(data) }(bytes.Clone(expected))
				l.SetNetworkConditions(conditions[changeCount.Add(1)%4])
				_, err := io.ReadFull(socket, actual)
				assert.NoError(t, err)
				assert.True(t, bytes.Equal(expected, actual))
			}
		})
	}
	senders.Wait()
}

func TestConditionsApplyToOpenConnection(t *testing.T) {
	// A net.Pipe preserves write boundaries, which makes the slices observable.
	linkEnd, serverEnd := net.Pipe()
	proxy := newTestLink(t, TCP, func(context.Context) (net.Conn, error) { return linkEnd, nil })
	socket, actual := proxy.openSocket(), make([]byte, 8)
	for _, step := range []struct {
		conditions NetworkConditions
		sliceCount int
	}{{NetworkConditions{}, 1}, {NetworkConditions{SliceBytes: 2}, 4}, {NetworkConditions{}, 1}} {
		proxy.SetNetworkConditions(step.conditions)
		writeString(t, socket, "12345678")
		for range step.sliceCount {
			n, err := serverEnd.Read(actual)
			require.NoError(t, err)
			require.Equal(t, 8/step.sliceCount, n)
		}
	}
}

func TestConditionsUseStockToxics(t *testing.T) {
	inMemoryProxy := newMemoryProxy(NetworkConditions{Latency: 20 * time.Millisecond, Jitter: 5 * time.Millisecond, SliceBytes: 7, KBPerSecond: 3})
	getToxic := inMemoryProxy.proxy.Toxics.GetToxic
	require.Equal(t, &toxics.LatencyToxic{Latency: 20, Jitter: 5}, getToxic("*toxics.LatencyToxic").Toxic)
	require.Equal(t, &toxics.SlicerToxic{AverageSize: 7}, getToxic("*toxics.SlicerToxic").Toxic)
	require.Equal(t, &toxics.BandwidthToxic{Rate: 3}, getToxic("*toxics.BandwidthToxic").Toxic)
	require.Empty(t, newMemoryProxy(NetworkConditions{}).proxy.Toxics.GetToxicArray())
}

// toxiproxy stops reading at a failed write, which would leak its goroutines.
func TestDisconnectDuringStreamLeaksNoGoroutine(t *testing.T) {
	proxy := newTestLink(t, TCP, startTCPServer(t, func(socket net.Conn) { writeUntilError(socket) }))
	proxy.SetNetworkConditions(NetworkConditions{SliceBytes: 4096})
	socket := proxy.openSocket()
	expectRead(t, socket, "xxxx")
	socket.Close()
	require.NoError(t, proxy.Close())
}

func TestTCP(t *testing.T) {
	receivedRequests := make(chan string, 10)
	proxy := newTestLink(t, TCP, startTCPServer(t, func(socket net.Conn) {
		_, _ = io.WriteString(socket, "hello")
		for request := make([]byte, 4); ; {
			if _, err := io.ReadFull(socket, request); err != nil {
				return
			}
			receivedRequests <- string(request)
			_, _ = io.WriteString(socket, "ok")
		}
	}))
	connectAndReadGreeting := func() net.Conn {
		socket := proxy.openSocket()
		expectRead(t, socket, "hello")
		return socket
	}
	socket := connectAndReadGreeting()
	writeString(t, socket, "on")
	writeString(t, socket, "e!")
	expectRead(t, socket, "ok")
	proxy.expectMessages("data => data")

	gate := newScriptGate()
	proxy.queueScripts("data", rejectRequest, gate.wrapScript(loseResponse))
	writeString(t, socket, "two!")
	require.Empty(t, readUntilEOF(t, socket))
	proxy.expectMessages("data => none")

	socket = connectAndReadGreeting()
	writeString(t, socket, "si")
	waitForSignal(t, gate.blockedSignal)
	writeString(t, socket, "x")
	close(gate.releaseSignal)
	writeString(t, socket, "!")
	require.Empty(t, readUntilEOF(t, socket))
	proxy.expectMessages("data => data")
	require.Equal(t, []string{"one!", "six!"}, []string{<-receivedRequests, <-receivedRequests})
}
