package link

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// consumerGracePeriod is how long a consumer stays connected after the broker has lost it. A client library may discard
// a delivery that it hasn't yet passed to the application when its connection closes.
const consumerGracePeriod = 50 * time.Millisecond

// amqpExchange implements Exchange for a message in either direction. As on a stalled TCP connection, a held request or response
// blocks the later frames of its direction. The response to a delivery is whatever the client sends next.
type amqpExchange struct {
	codec   *amqpCodec
	message *message
	// responses receives one value for a delivered request: the response, or nil if the channel has closed without one.
	responses chan *Response
	// releaseSignal is closed by releaseResponse.
	releaseSignal   chan struct{}
	releaseResponse func()

	isDelivered, hasResponded atomic.Bool
	response                  atomic.Pointer[Response]
}

// runScript runs script on the goroutine that has read m. deliveryResponse is set if m is a delivery.
func (c *amqpCodec) runScript(m *message, deliveryResponse *Response, script Script) {
	e := &amqpExchange{codec: c, message: m, responses: make(chan *Response, 1), releaseSignal: make(chan struct{})}
	e.releaseResponse = sync.OnceFunc(func() {
		c.heldDelivery.CompareAndSwap(e, nil)
		close(e.releaseSignal)
	})
	e.response.Store(deliveryResponse)
	c.connection.setScriptActive(true)
	script(e)
	m.notifyObserver(e.response.Load())
	c.connection.setScriptActive(false)
	if !e.hasResponded.Load() {
		c.connection.closeSocketsGracefully()
	}
	e.releaseResponse()
}

func (e *amqpExchange) DeliverRequest(ctx context.Context) (*Response, error) {
	c := e.codec.connection
	if c.isAborted.Load() || e.hasResponded.Load() || e.isDelivered.Swap(true) {
		return nil, errExchangeFinished
	}
	if e.message.request.IsDelivery {
		e.codec.heldDelivery.Store(e)
		c.responseWriter.resumeOutput(e.message.wire)
		return e.response.Load(), nil
	}
	e.codec.forwardRequest(e.message, e)
	c.receiver.Load().requestWriter.flushBuffer()
	select {
	case response := <-e.responses:
		if response == nil {
			return nil, fmt.Errorf("link: no complete response: %w", io.EOF)
		}
		e.response.Store(response)
		return response, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("link: waiting for the response: %w", ctx.Err())
	}
}

func (e *amqpExchange) ForwardResponse() {
	if e.isDelivered.Load() {
		e.hasResponded.Store(true)
		e.releaseResponse()
	}
}

func (e *amqpExchange) SendErrorResponse(response ErrorResponse) {
	if e.isDelivered.Load() || e.hasResponded.Load() {
		return
	}
	wire, _ := e.codec.rejectRequest(e.message, response) // It never fails.
	e.hasResponded.Store(e.codec.isAwaitingConfirm(e.message))
	e.codec.connection.responseWriter.resumeOutput(wire)
}

func (e *amqpExchange) GetRetryableError() string {
	if e.codec.isAwaitingConfirm(e.message) {
		return "basic.nack"
	}
	return "CONNECTION_FORCED"
}

func (e *amqpExchange) CloseConnection(shouldReset bool) {
	c := e.codec.connection
	if e.codec.heldDelivery.Load() == e {
		// The broker now requeues the message, while the consumer processes it.
		c.receiver.Load().requestWriter.closeSocket()
		select {
		case <-time.After(consumerGracePeriod):
		case <-c.senderClosed:
		}
	}
	if shouldReset {
		c.resetSockets()
	} else {
		c.closeSocketsGracefully()
	}
}

// A truncated frame has no effect, so truncation only closes the connection.
func (e *amqpExchange) DeliverPartialRequest()  { e.CloseConnection(false) }
func (e *amqpExchange) ForwardPartialResponse() { e.CloseConnection(false) }

func (e *amqpExchange) SetHeader(string, string) {}

func (e *amqpExchange) WatchSenderDisconnect() <-chan struct{} {
	return e.codec.connection.senderClosed
}

func (e *amqpExchange) WatchResend() <-chan struct{} {
	return e.codec.connection.senderReader.watchBytes(e.message.wire)
}
