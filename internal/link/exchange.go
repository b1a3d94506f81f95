package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
)

var errExchangeFinished = errors.New("link: the message can no longer be delivered")

// exchange implements Exchange. Closing the connection is allowed while another method blocks.
type exchange struct {
	connection *connection
	protocol   *protocolSpec
	// ctx ends when the script returns or the link closes.
	ctx context.Context

	// messageMu is held by each method that acts on the message.
	messageMu    sync.Mutex
	message      *message
	isDelivered  bool
	hasResponded bool
	// canForwardResponse means that the last delivery has a buffered or pending response.
	canForwardResponse bool
	lastResponse       *Response

	cancelMu       sync.Mutex
	cancelDelivery context.CancelFunc
}

// runScript runs script after the earlier pipelined messages have received their responses.
// It runs even if the connection has failed by then, because other goroutines may wait for the script.
func (c *connection) runScript(m *message, script Script) {
	_ = c.waitForResponses()
	ctx, cancel := context.WithCancel(c.link.ctx)
	e := &exchange{connection: c, protocol: c.link.protocol, ctx: ctx, message: m, cancelDelivery: func() {}}
	c.setScriptActive(true)
	c.responseWriter.suspendOutput()
	c.senderReader.runWithReadAhead(func() { script(e) })
	cancel()

	e.messageMu.Lock()
	defer e.messageMu.Unlock()
	m.notifyObserver(e.lastResponse)
	c.setScriptActive(false)
	if !e.hasResponded || c.receiver.Load().isExhausted.Load() {
		c.closeSocketsGracefully()
	}
}

func (e *exchange) DeliverRequest(ctx context.Context) (*Response, error) {
	e.messageMu.Lock()
	defer e.messageMu.Unlock()
	if e.isFinished() || !e.protocol.isStateless && e.isDelivered {
		return nil, errExchangeFinished
	}
	e.isDelivered, e.canForwardResponse = true, false
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.ctx, cancel)()
	e.cancelMu.Lock()
	e.cancelDelivery = cancel
	e.cancelMu.Unlock()

	m := &message{wire: e.message.wire, request: e.message.request}
	r, err := e.prepareReceiver(ctx)
	if err == nil {
		err = r.sendAndWaitForResponse(ctx, m)
	}
	switch {
	case err == nil:
		e.canForwardResponse, e.lastResponse = true, m.response
		return m.response, nil
	case ctx.Err() == nil:
		e.connection.closeSocketsGracefully()
	case e.protocol.isStateless:
		e.connection.receiver.Load().abortConnection()
	default:
		// A store may block indefinitely on an empty queue. Its response can still be forwarded when it arrives.
		e.canForwardResponse = r != nil
	}
	return nil, err
}

// prepareReceiver returns the receiver to deliver to. On a stateless protocol it replaces a closed connection,
// and discards the response of an earlier delivery.
func (e *exchange) prepareReceiver(ctx context.Context) (*receiver, error) {
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("link: %w", err)
	}
	c := e.connection
	if r := c.receiver.Load(); e.protocol.isStateless {
		// A server may be about to close the connection of an earlier delivery, without having announced it.
		if r.isExhausted.Load() || r.requestWriter.isBroken.Load() || e.lastResponse != nil {
			r.abortConnection()
			if err := c.connectReceiver(ctx); err != nil {
				return nil, fmt.Errorf("link: %w", err)
			}
		}
		c.responseWriter.takeBuffer()
	}
	return c.receiver.Load(), nil
}

func (e *exchange) DeliverPartialRequest() {
	e.messageMu.Lock()
	defer e.messageMu.Unlock()
	defer e.connection.closeSocketsGracefully()
	if e.protocol.truncateMessage == nil || e.isFinished() {
		return
	}
	if r, err := e.prepareReceiver(e.ctx); err == nil {
		r.requestWriter.enableWriteTimeout()
		r.requestWriter.resumeOutput(e.protocol.truncateMessage(e.message.wire))
		r.requestWriter.drainOutput()
	}
}

func (e *exchange) ForwardResponse() {
	e.sendResponse(func() ([]byte, bool) { return nil, e.canForwardResponse })
}

func (e *exchange) ForwardPartialResponse() {
	e.sendResponse(func() ([]byte, bool) {
		if e.protocol.truncateMessage == nil || !e.canForwardResponse {
			return nil, false
		}
		return e.protocol.truncateMessage(e.connection.responseWriter.takeBuffer()), true
	})
	e.connection.closeSocketsGracefully()
}

func (e *exchange) SendErrorResponse(response ErrorResponse) {
	e.sendResponse(func() ([]byte, bool) {
		if e.isDelivered && !e.protocol.isStateless {
			return nil, false // A store's retryable error guarantees that the request had no effect.
		}
		wire, err := e.connection.codec.rejectRequest(e.message, response)
		return wire, err == nil
	})
}

// sendResponse sends the buffered output followed by the result of buildSuffix, or closes the connection if buildSuffix fails.
func (e *exchange) sendResponse(buildSuffix func() (suffix []byte, ok bool)) {
	e.messageMu.Lock()
	defer e.messageMu.Unlock()
	if e.isFinished() {
		return
	}
	suffix, ok := buildSuffix()
	if ok {
		e.hasResponded = true
		e.connection.responseWriter.resumeOutput(suffix)
	}
	if !ok || e.connection.receiver.Load().isExhausted.Load() {
		e.connection.closeSocketsGracefully()
	}
}

func (e *exchange) CloseConnection(shouldReset bool) {
	e.cancelMu.Lock()
	e.cancelDelivery()
	e.cancelMu.Unlock()
	if shouldReset {
		e.connection.resetSockets()
	} else {
		e.connection.closeSocketsGracefully()
	}
}

func (e *exchange) SetHeader(name, value string) {
	e.messageMu.Lock()
	defer e.messageMu.Unlock()
	if e.protocol.addHeader != nil {
		e.message.wire = e.protocol.addHeader(e.message.wire, name, value)
	}
}

func (e *exchange) GetRetryableError() string {
	return cmp.Or(e.message.errorCode, e.protocol.retryableError)
}

func (e *exchange) WatchSenderDisconnect() <-chan struct{} { return e.connection.senderClosed }

func (e *exchange) WatchResend() <-chan struct{} {
	e.messageMu.Lock()
	defer e.messageMu.Unlock()
	return e.connection.senderReader.watchBytes(e.message.wire)
}

func (e *exchange) isFinished() bool { return e.hasResponded || e.ctx.Err() != nil }
