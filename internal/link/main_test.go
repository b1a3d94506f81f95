package link

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/localdb/dbtest"
)

func TestMain(m *testing.M) { dbtest.RunTests(m) }

// testTimeout bounds each wait, so that a deadlock fails the test.
const testTimeout = time.Minute

// testLink is a link whose interceptor records every message and runs the queued scripts.
type testLink struct {
	*Link
	t                 *testing.T
	completedMessages chan observedMessage

	mu      sync.Mutex
	scripts map[string][]Script
}

type observedMessage struct {
	*Request
	response *Response
}

func newTestLink(t *testing.T, protocol Protocol, dial func(context.Context) (net.Conn, error)) *testLink {
	return newTestLinkWithOptions(t, protocol, dial, ReceiverOptions{})
}

func newTestLinkWithOptions(t *testing.T, protocol Protocol, dial func(context.Context) (net.Conn, error), options ReceiverOptions) *testLink {
	proxy := &testLink{t: t, completedMessages: make(chan observedMessage, 10000), scripts: map[string][]Script{}}
	var err error
	proxy.Link, err = Listen(Config{Protocol: protocol, Dial: dial, Interceptor: proxy, ReceiverOptions: options})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, proxy.Close()) })
	return proxy
}

func newDialer(address string) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }
}

// queueScripts assigns one script to each of the next messages with that name.
func (l *testLink) queueScripts(name string, scripts ...Script) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scripts[name] = append(l.scripts[name], scripts...)
}

func (l *testLink) InterceptRequest(request *Request) MessageObserver {
	l.mu.Lock()
	defer l.mu.Unlock()
	observer := &testObserver{testLink: l, request: request}
	if scripts := l.scripts[request.Name]; len(scripts) > 0 {
		observer.script, l.scripts[request.Name] = scripts[0], scripts[1:]
	}
	return observer
}

type testObserver struct {
	testLink *testLink
	request  *Request
	script   Script
}

func (o *testObserver) GetScript() Script { return o.script }
func (o *testObserver) HandleResponse(response *Response) {
	o.testLink.completedMessages <- observedMessage{o.request, response}
}

func (m observedMessage) String() string {
	switch {
	case m.response == nil:
		return m.Name + " => none"
	case m.response.IsEmpty:
		return m.Name + " => " + m.response.Summary + " (empty)"
	}
	return m.Name + " => " + m.response.Summary
}

// waitForMessage returns the next completed message.
func (l *testLink) waitForMessage() observedMessage {
	l.t.Helper()
	return waitForSignal(l.t, l.completedMessages)
}

// expectMessages asserts that exactly the expected messages have completed since the previous call.
func (l *testLink) expectMessages(expected ...string) {
	l.t.Helper()
	for _, line := range expected {
		require.Equal(l.t, line, l.waitForMessage().String())
	}
	if len(l.completedMessages) > 0 {
		require.Fail(l.t, "unexpected message", l.waitForMessage().String())
	}
}

func (l *testLink) openSocket() *net.TCPConn {
	socket, err := net.DialTCP("tcp", nil, l.Addr())
	require.NoError(l.t, err)
	require.NoError(l.t, socket.SetDeadline(time.Now().Add(testTimeout)))
	l.t.Cleanup(func() { socket.Close() })
	return socket
}

// openSocketAndWrite opens a connection to the link and writes text to it.
func (l *testLink) openSocketAndWrite(text string) *net.TCPConn {
	socket := l.openSocket()
	writeString(l.t, socket, text)
	return socket
}

func writeString(t *testing.T, writer io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(writer, text)
	require.NoError(t, err)
}

func expectRead(t *testing.T, reader io.Reader, expected string) {
	t.Helper()
	actual := make([]byte, len(expected))
	_, err := io.ReadFull(reader, actual)
	require.Equal(t, expected, string(actual))
	require.NoError(t, err)
}

// readUntilEOF reads until the peer sends FIN.
func readUntilEOF(t *testing.T, reader io.Reader) string {
	t.Helper()
	actual, err := io.ReadAll(reader)
	require.NoError(t, err)
	return string(actual)
}

func waitForSignal[T any](t *testing.T, signal <-chan T) T {
	t.Helper()
	select {
	case value := <-signal:
		return value
	case <-time.After(testTimeout):
		require.FailNow(t, "timed out waiting for the signal")
		panic("unreachable")
	}
}

// startTCPServer runs a receiver that handles each connection and then closes it.
func startTCPServer(t *testing.T, handleConnection func(net.Conn)) func(context.Context) (net.Conn, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer socket.Close()
				handleConnection(socket)
			}()
		}
	}()
	return newDialer(listener.Addr().String())
}

func echoBytes(socket net.Conn) { _, _ = io.Copy(socket, socket) }

func dropRequest(exchange Exchange)   { exchange.CloseConnection(false) }
func rejectRequest(exchange Exchange) { exchange.SendErrorResponse(ErrorResponse{}) }

func loseResponse(exchange Exchange) {
	_, _ = exchange.DeliverRequest(context.Background())
	exchange.CloseConnection(false)
}

func forwardMessage(exchange Exchange) {
	_, _ = exchange.DeliverRequest(context.Background())
	exchange.ForwardResponse()
}

// scriptGate blocks a script until releaseSignal is closed.
type scriptGate struct{ blockedSignal, releaseSignal chan struct{} }

func newScriptGate() scriptGate { return scriptGate{make(chan struct{}), make(chan struct{})} }

func (g scriptGate) wrapScript(script Script) Script {
	return func(exchange Exchange) {
		close(g.blockedSignal)
		select {
		case <-g.releaseSignal:
			script(exchange)
		case <-exchange.WatchSenderDisconnect():
		}
	}
}
