package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

// transports is the registry. To add a transport, define its OperationTransport in one file and list it here.
// An operation uses the first transport that supports it, so httpTransport, which supports every operation, must be last.
var transports = []*OperationTransport{
	&publishTransport,
	&graphQLTransport,
	&httpTransport,
}

// OperationTransport defines how the request of a step is sent, and how its response is decoded.
// It doesn't classify the response.
type OperationTransport struct {
	supportsOperation func(*target.Operation) bool
	// openChannel completes all setup before the request is sent, so that concurrent requests are sent at the same time.
	// If the instance is unreachable, the channel's roundTrip returns an error.
	openChannel func(context.Context, *Client, *stack.Instance, *target.Operation) channel
	// decodeResponse sets Doc and IsError from the other fields.
	decodeResponse func(*Response)
}

// channel carries a single request and its response.
type channel interface {
	// getLocalAddress returns the source address that identifies the request on the client link.
	getLocalAddress() string
	// prepareRequest encodes the request, and returns the access token that it contains, if any.
	prepareRequest(context.Context, *Session, template.RenderedRequest) (token string, err error)
	// roundTrip sends the prepared request exactly once. After an error, the service may have received it.
	roundTrip(context.Context) (Response, error)
	// Close is called once, even if nothing was sent.
	Close()
}

// Conn sends one request to an instance, with the transport of its operation.
type Conn struct {
	Instance *stack.Instance
	// GetTimeoutExtension, if set, is called when the response timeout expires. A positive result extends the timeout by that duration.
	GetTimeoutExtension func() time.Duration

	transport *OperationTransport
	channel   channel
}

// OpenConnection returns a connection to the instance at preferredIndex, or else to the next ready instance.
func (c *Client) OpenConnection(ctx context.Context, operation *target.Operation, preferredIndex int) (*Conn, error) {
	instance, err := c.stack.SelectInstance(ctx, preferredIndex)
	if err != nil {
		return nil, err
	}
	transport := transports[slices.IndexFunc(transports, func(t *OperationTransport) bool { return t.supportsOperation(operation) })]
	return &Conn{Instance: instance, transport: transport, channel: transport.openChannel(ctx, c, instance, operation)}, nil
}

// GetLocalAddress returns the source address of the connection, which is the client link's sender address.
func (c *Conn) GetLocalAddress() string { return c.channel.getLocalAddress() }

// Outcome is the result of one request.
type Outcome struct {
	Response
	// TransportError is the error that prevented a response, or nil.
	TransportError error
	// ShouldResend means that the response only required a new token or a delay, and the request can now be resent.
	ShouldResend bool
}

// SendRequest sends one request exactly once, and releases the connection. Cancelling ctx disconnects.
// onSend is called after any wait for the target's limits, and onComplete when the response has arrived or is lost.
func (c *Conn) SendRequest(ctx context.Context, session *Session, wire template.RenderedRequest, onSend, onComplete func()) (Outcome, error) {
	defer c.channel.Close()
	token, err := c.channel.prepareRequest(ctx, session, wire)
	if err != nil {
		return Outcome{}, err
	}
	releaseSlot, err := session.client.limits.acquireSlot(ctx)
	if err != nil {
		return Outcome{}, err
	}
	requestCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(ResponseTimeout, func() {
		for c.GetTimeoutExtension != nil {
			if extension := c.GetTimeoutExtension(); extension <= 0 || !sleepWithContext(requestCtx, extension) {
				break
			}
		}
		cancel(ErrTimeout)
	}).Stop()
	onSend()
	response, err := c.channel.roundTrip(requestCtx)
	onComplete()
	releaseSlot()
	if err != nil {
		if ctx.Err() == nil {
			err = cmp.Or(context.Cause(requestCtx), err)
		}
		return Outcome{TransportError: err}, nil
	}
	c.transport.decodeResponse(&response)
	shouldResend, err := session.handleResponse(ctx, response, token)
	return Outcome{Response: response, ShouldResend: shouldResend}, err
}
