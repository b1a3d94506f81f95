// Package client sends the harness's requests to a service. It holds each caller's token and cookies, and the
// transports, on which one attempt is exactly one request.
package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/template"
)

// ResponseTimeout is the timeout for the complete response to one request.
const ResponseTimeout = 15 * time.Second

// ErrTimeout means that a request has exceeded the response timeout.
var ErrTimeout = fmt.Errorf("no complete response within %s", ResponseTimeout)

// ErrResponseTooLarge is wrapped by the error for a response whose head or body exceeds its size limit.
var ErrResponseTooLarge = errors.New("an oversized response")

// ErrUnsupportedEncoding is wrapped by the error for a response whose Content-Encoding can't be decoded.
var ErrUnsupportedEncoding = errors.New("an unsupported Content-Encoding")

// Response is a complete response, in the same form for every transport.
type Response struct {
	// StatusCode is the HTTP status code, or the transport's nearest equivalent.
	StatusCode int
	Header     http.Header
	Body       []byte
	// Doc is the decoded result, from which an operation's `id` and `status` paths select their values.
	Doc template.Document
	// IsError means that the response carries an error instead of a result.
	IsError bool
	// EquivalentStatus is the 4xx that an error in a 2xx response stands for. It is 0 if the error may be a server's.
	EquivalentStatus int
	// IsPartial means that errors have removed parts of the result.
	IsPartial bool
}

// GetEffectiveStatus returns EquivalentStatus if it is set, and otherwise StatusCode.
func (r Response) GetEffectiveStatus() int { return cmp.Or(r.EquivalentStatus, r.StatusCode) }

// GetRedirectLocation returns the Location of a 302 or 303 response, with which a server refers to a POST's result, or "".
func (r Response) GetRedirectLocation() string {
	if r.StatusCode != http.StatusFound && r.StatusCode != http.StatusSeeOther {
		return ""
	}
	return r.Header.Get("Location")
}

// Client sends requests to the service of one stack.
type Client struct {
	stack   *stack.Stack
	limits  *Limits
	callers []*caller
	// directRequestCount distributes direct requests round-robin over the instances.
	directRequestCount atomic.Uint32

	channelPool channelPool
}

// New authenticates each caller and runs its setup calls.
func New(ctx context.Context, s *stack.Stack, limits *Limits) (*Client, error) {
	c := &Client{stack: s, limits: limits}
	for _, spec := range s.Target.Callers {
		session := &Session{client: c, Vars: maps.Clone(s.Secrets), isInSetup: true}
		session.caller = &caller{Caller: spec, baseSession: session}
		c.callers = append(c.callers, session.caller)
		if err := session.caller.renewToken(ctx, ""); err != nil {
			return nil, s.AppendOutputToError(c.DiagnoseProtocol(ctx, err))
		}
		maps.Copy(session.Vars, GenerateOrderVars(s, stack.NewCanary()))
		if err := session.runCalls(ctx, "setup", s.Target.SetupCalls); err != nil {
			return nil, s.AppendOutputToError(c.DiagnoseProtocol(ctx, err))
		}
		session.isInSetup = false
	}
	return c, nil
}

// DiagnoseProtocol returns an error that names the service's protocol, if that explains requestErr, and otherwise requestErr.
func (c *Client) DiagnoseProtocol(ctx context.Context, requestErr error) error {
	if requestErr == nil || c.limits.CountRequest() != nil {
		return requestErr
	}
	return cmp.Or(c.stack.CheckProtocol(ctx), requestErr)
}

// Close closes the idle connections.
func (c *Client) Close() { c.channelPool.closeChannels() }

// sendDirectRequest sends an HTTP request that bypasses the links, so no fault is injected into it. The request must be idempotent.
func (c *Client) sendDirectRequest(ctx context.Context, wire template.RenderedRequest, addCredentials func(*http.Request) error) (Response, error) {
	instance, err := c.stack.SelectInstance(ctx, int(c.directRequestCount.Add(1)))
	if err != nil {
		return Response{}, err
	}
	releaseSlot, err := c.limits.acquireSlot(ctx)
	if err != nil {
		return Response{}, err
	}
	defer releaseSlot()
	ctx, cancel := context.WithTimeoutCause(ctx, ResponseTimeout, ErrTimeout)
	defer cancel()
	request, err := instance.NewRequest(ctx, wire)
	if err != nil {
		return Response{}, err
	}
	if err := addCredentials(request); err != nil {
		return Response{}, err
	}
	request.Close = !c.channelPool.isReuseAllowed()
	httpResponse, err := c.stack.DirectClient.Do(request)
	if err != nil {
		// A url.Error quotes the URL, whose query may contain a credential.
		return Response{}, errors.Unwrap(err)
	}
	response, err := readResponseBody(httpResponse)
	if wire.GraphQLName != "" {
		decodeGraphQLResponse(&response)
	} else {
		decodeHTTPResponse(&response)
	}
	return response, err
}
