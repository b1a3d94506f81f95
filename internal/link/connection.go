package link

import (
	"bufio"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// connection is one sender's connection. One goroutine reads the sender and runs scripts; another reads the receiver.
type connection struct {
	link *Link
	// senderSocket is tcpSocket, or the plaintext of a TLS connection over it.
	senderSocket   net.Conn
	tcpSocket      *net.TCPConn
	senderAddress  string
	senderReader   senderReader
	requestReader  *bufio.Reader
	responseWriter socketWriter
	codec          protocolCodec
	receiver       atomic.Pointer[receiver]
	// lastObserver is the observer of the most recent message.
	lastObserver atomic.Pointer[MessageObserver]
	isAborted    atomic.Bool
	// isConsumer is set once the sender has requested a broker's messages.
	isConsumer   atomic.Bool
	senderClosed chan struct{}
	// quiescedSignal is closed when the connection can have no further effect, except through a running script.
	quiescedSignal chan struct{}

	mu sync.Mutex
	// scriptCount can be 2 with a duplexCodec, which runs a script in each direction.
	scriptCount int
	graceTimer  *time.Timer
}

func newConnection(l *Link, tcpSocket *net.TCPConn, socket net.Conn) *connection {
	c := &connection{
		link:           l,
		senderSocket:   socket,
		tcpSocket:      tcpSocket,
		senderAddress:  socket.RemoteAddr().String(),
		senderClosed:   make(chan struct{}),
		quiescedSignal: make(chan struct{}),
	}
	c.senderReader.connection = c
	c.responseWriter = socketWriter{connection: c, socket: socket, direction: Downstream}
	return c
}

func (c *connection) serveRequests() {
	c.requestReader = acquireReader(&c.senderReader)
	defer releaseReader(c.requestReader)
	c.codec = c.link.protocol.newCodec(c)
	defer c.releaseResources()

	if err := c.connectReceiver(c.link.ctx); err != nil {
		c.resetSockets()
		return
	}
	for !c.isAborted.Load() {
		m, err := c.codec.readRequest()
		if err != nil || c.isAborted.Load() {
			break
		}
		c.dispatchMessage(m)
	}
	c.markSenderClosed()
	if r := c.receiver.Load(); c.isAborted.Load() {
		r.abortConnection()
	} else {
		r.shutDownConnection()
	}
}

func (c *connection) dispatchMessage(m *message) {
	script := c.interceptMessage(m)
	if codec, isDuplex := c.codec.(duplexCodec); isDuplex {
		codec.dispatchMessage(m, script)
	} else if script != nil {
		c.runScript(m, script)
	} else {
		c.receiver.Load().sendMessage(m)
	}
}

// interceptMessage sets the observer of m, and returns its script or nil.
func (c *connection) interceptMessage(m *message) Script {
	if interceptor := c.link.config.Interceptor; interceptor != nil && m.request != nil {
		m.request.SenderAddress = c.senderAddress
		m.observer = interceptor.InterceptRequest(m.request)
	}
	c.lastObserver.Store(new(m.observer))
	if m.observer == nil {
		return nil
	}
	return m.observer.GetScript()
}

// waitForResponses returns when no message is pending. It fails if the receiver will send no further response.
func (c *connection) waitForResponses() error {
	r := c.receiver.Load()
	if r.getOldestPendingMessage() != nil {
		c.senderReader.runWithReadAhead(func() {
			select {
			case <-r.getIdleChannel():
			case <-r.done:
			}
		})
	}
	if r.isExhausted.Load() {
		return net.ErrClosed
	}
	return nil
}

// closeSocketsGracefully closes both sides, the sender's with FIN after the responses in transit have been written.
func (c *connection) closeSocketsGracefully() {
	c.responseWriter.drainOutput()
	c.closeSockets()
}

// resetSockets closes both sides immediately, the sender's with RST.
func (c *connection) resetSockets() {
	_ = c.tcpSocket.SetLinger(0)
	c.isAborted.Store(true)
	c.tcpSocket.Close() // Closing a TLS connection first would send close_notify, which the sender reads as EOF.
	c.closeSockets()
}

// closeSockets closes both sides immediately.
func (c *connection) closeSockets() {
	c.isAborted.Store(true)
	c.responseWriter.closeSocket()
	if r := c.receiver.Load(); r != nil {
		r.requestWriter.closeSocket()
	}
	c.markSenderClosed()
}

func (c *connection) markSenderClosed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if closeChannelOnce(c.senderClosed) {
		c.restartGraceTimer()
	}
}

func (c *connection) setScriptActive(isActive bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if isActive {
		c.scriptCount++
	} else {
		c.scriptCount--
	}
	if isClosed(c.senderClosed) {
		c.restartGraceTimer()
	}
}

func (c *connection) isScriptActive() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.scriptCount > 0
}

// restartGraceTimer limits the lifetime of a connection whose sender has disconnected, unless a script is active.
func (c *connection) restartGraceTimer() {
	c.stopGraceTimer()
	if c.scriptCount > 0 {
		closeChannelOnce(c.quiescedSignal)
	} else if !c.isAborted.Load() {
		c.graceTimer = time.AfterFunc(disconnectGracePeriod, c.closeSockets)
	}
}

func (c *connection) stopGraceTimer() {
	if c.graceTimer != nil {
		c.graceTimer.Stop()
	}
}

func (c *connection) releaseResources() {
	c.closeSocketsGracefully()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopGraceTimer()
	closeChannelOnce(c.quiescedSignal)
}

// connectReceiver opens a new connection to the receiver. The previous receiver connection must have ended.
func (c *connection) connectReceiver(ctx context.Context) error {
	socket, err := c.link.dialReceiver(ctx)
	if err != nil {
		return err
	}
	r := &receiver{connection: c, requestWriter: socketWriter{connection: c, socket: socket, direction: Upstream}, done: make(chan struct{})}
	c.receiver.Store(r)
	go r.serveResponses()
	return nil
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// closeChannelOnce reports whether it closed signal. Its callers must hold the same lock.
func closeChannelOnce(signal chan struct{}) bool {
	if isClosed(signal) {
		return false
	}
	close(signal)
	return true
}
