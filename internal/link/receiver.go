package link

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// maxPendingMessages limits pipelining: at the limit, the sender's next message waits for the responses.
const maxPendingMessages = 1 << 16

// receiver is the connection to the upstream server.
type receiver struct {
	connection     *connection
	responseReader *bufio.Reader
	requestWriter  socketWriter
	// isExhausted is set when the server will respond to no further message.
	isExhausted atomic.Bool
	done        chan struct{}

	mu sync.Mutex
	// pendingMessages holds the messages that have no response yet, oldest first.
	pendingMessages []*message
	idleSignal      chan struct{}
	err             error
}

func (r *receiver) serveResponses() {
	defer close(r.done)
	c := r.connection
	r.responseReader = acquireReader(r)
	err := c.codec.relayResponses(r)
	releaseReader(r.responseReader)
	if errors.Is(err, ErrTooLarge) {
		c.link.recordLimitError(c.senderAddress, err)
	}
	r.isExhausted.Store(true)
	r.requestWriter.closeSocket()
	r.requestWriter.drainOutput()

	r.mu.Lock()
	r.err = fmt.Errorf("link: no complete response: %w", cmp.Or(err, io.EOF))
	pendingMessages := r.pendingMessages
	r.mu.Unlock()
	for _, m := range pendingMessages {
		m.notifyObserver(nil)
	}
	// A stateless server may close after a response that a script still buffers. The sender must not observe that close.
	if !c.link.protocol.isStateless || !c.isScriptActive() {
		c.closeSocketsGracefully()
	}
}

// Read flushes the buffered responses to the sender, and then reads the receiver's socket.
func (r *receiver) Read(buffer []byte) (int, error) {
	r.connection.responseWriter.flushBuffer()
	return r.requestWriter.socket.Read(buffer)
}

// streamBytes forwards the next size bytes of a response in chunks, so size is unlimited.
func (r *receiver) streamBytes(size int) error {
	for size > 0 {
		chunk, err := readAvailableBytes(r.responseReader, size)
		if err != nil {
			return err
		}
		if err := r.connection.responseWriter.writeBytes(chunk); err != nil {
			return err
		}
		size -= len(chunk)
	}
	return nil
}

// sendMessage forwards m, or notifies its observer if the connection has already failed.
func (r *receiver) sendMessage(m *message) {
	r.mu.Lock()
	isOpen := r.err == nil
	if isOpen && !m.isOneWay {
		r.pendingMessages = append(r.pendingMessages, m)
	}
	isFull := len(r.pendingMessages) >= maxPendingMessages
	r.mu.Unlock()
	if !isOpen {
		m.notifyObserver(nil)
		return
	}
	_ = r.requestWriter.writeBytes(m.wire) // requestWriter is never suspended, so the write can't fail.
	if isFull {
		_ = r.connection.waitForResponses()
	}
}

// sendAndWaitForResponse sends m while no other message is pending, and waits for its response. If ctx ends first, m stays pending.
func (r *receiver) sendAndWaitForResponse(ctx context.Context, m *message) error {
	c := r.connection
	cancelClose := context.AfterFunc(ctx, r.requestWriter.closeSocket) // Only a close interrupts a blocked write.
	r.sendMessage(m)
	cancelClose()
	if c.link.protocol.isUnframed {
		c.senderReader.setPassthrough(&r.requestWriter)
		defer c.senderReader.setPassthrough(nil)
	}
	// A store must observe the sender's disconnect: a killed worker's BRPOP would block forever, or consume a job.
	var senderClosed <-chan struct{}
	if !c.link.protocol.isStateless {
		senderClosed = c.senderClosed
	}
	select {
	case <-r.getIdleChannel():
	case <-r.done:
	case <-ctx.Done():
		return fmt.Errorf("link: waiting for the response: %w", ctx.Err())
	case <-senderClosed:
		defer time.AfterFunc(disconnectGracePeriod, r.requestWriter.closeSocket).Stop()
		r.shutDownConnection()
	}
	if m.response == nil {
		<-r.done
		return r.err
	}
	return nil
}

// getOldestPendingMessage returns the message that the next response belongs to, or nil.
func (r *receiver) getOldestPendingMessage() *message {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pendingMessages) == 0 {
		return nil
	}
	return r.pendingMessages[0]
}

// completeMessage completes the oldest pending message. It notifies the observer before it writes lastBytes to the sender.
func (r *receiver) completeMessage(response *Response, lastBytes []byte) error {
	m := r.getOldestPendingMessage()
	m.notifyObserver(response)
	if !m.isInternal {
		if err := r.connection.responseWriter.writeBytes(lastBytes); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	m.response = response
	r.pendingMessages[0] = nil
	r.pendingMessages = r.pendingMessages[1:]
	if len(r.pendingMessages) == 0 && r.idleSignal != nil {
		close(r.idleSignal)
		r.idleSignal = nil
	}
	return nil
}

// getIdleChannel returns a channel that is closed when no message is pending.
func (r *receiver) getIdleChannel() <-chan struct{} {
	r.requestWriter.flushBuffer()
	r.mu.Lock()
	defer r.mu.Unlock()
	idleSignal := make(chan struct{})
	if len(r.pendingMessages) == 0 {
		close(idleSignal)
	} else {
		r.idleSignal = idleSignal
	}
	return idleSignal
}

// shutDownConnection half-closes the connection and waits for the server to close it,
// which proves that a killed sender's last COMMIT has been applied.
func (r *receiver) shutDownConnection() {
	r.requestWriter.drainOutput()
	if socket, ok := r.requestWriter.socket.(interface{ CloseWrite() error }); !ok || socket.CloseWrite() != nil {
		r.requestWriter.closeSocket()
	}
	<-r.done
}

func (r *receiver) abortConnection() {
	r.requestWriter.closeSocket()
	<-r.done
}
