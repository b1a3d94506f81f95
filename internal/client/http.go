package client

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/paytwice/paytwice/internal/stack"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
)

var httpTransport = OperationTransport{
	supportsOperation: func(*target.Operation) bool { return true },
	openChannel:       openHTTPChannel,
	decodeResponse:    decodeHTTPResponse,
}

func decodeHTTPResponse(response *Response) {
	contentType := strings.ToLower(response.Header.Get("Content-Type"))
	response.Doc, response.IsError = template.ParseDocument(contentType, response.Body), response.StatusCode/100 != 2
	if response.Doc.IsZero() && strings.Contains(contentType, "xml") && !strings.Contains(contentType, "html") {
		response.Doc = template.ParseXMLDocument(response.Body)
	}
}

// httpChannel is a connection through an instance's client link. It doesn't use http.Transport, which silently resends
// a POST with an idempotency key when a reused connection fails, and would hide the fault under test.
type httpChannel struct {
	client     *Client
	instance   *stack.Instance
	generation int
	conn       net.Conn
	reader     *bufio.Reader

	request    *http.Request
	isReusable bool
	idleSince  time.Time
}

func openHTTPChannel(ctx context.Context, c *Client, instance *stack.Instance, _ *target.Operation) channel {
	address, generation := instance.GetClientAddress()
	if idleChannel := c.channelPool.takeChannel(instance, generation); idleChannel != nil {
		return idleChannel
	}
	return dialHTTPChannel(ctx, c, instance, address, generation)
}

func dialHTTPChannel(ctx context.Context, c *Client, instance *stack.Instance, address string, generation int) *httpChannel {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		c.stack.FailOnDescriptorError(err)
		// The link is disabled. A closed pipe makes this an attempt with no response.
		conn, _ = net.Pipe()
		conn.Close()
	}
	return &httpChannel{client: c, instance: instance, generation: generation, conn: conn, reader: bufio.NewReader(conn)}
}

// Close returns the connection to the idle pool if it has just completed a keep-alive exchange, and closes it otherwise.
func (h *httpChannel) Close() {
	if !h.isReusable {
		h.conn.Close()
		return
	}
	h.request, h.isReusable, h.idleSince = nil, false, time.Now()
	h.client.channelPool.addChannel(h)
}

func (h *httpChannel) getLocalAddress() string { return h.conn.LocalAddr().String() }

func (h *httpChannel) prepareRequest(ctx context.Context, session *Session, wire template.RenderedRequest) (token string, err error) {
	if h.request, err = h.instance.NewRequest(ctx, wire); err != nil {
		return "", err
	}
	return session.addCredentials(h.request)
}

func (h *httpChannel) roundTrip(ctx context.Context) (Response, error) {
	stopDisconnect := context.AfterFunc(ctx, func() { h.conn.Close() })
	response, isKeepAlive, err := h.exchangeMessages()
	h.isReusable = stopDisconnect() && isKeepAlive
	if err != nil {
		if limitErr := h.instance.GetLimitError(h.getLocalAddress()); limitErr != nil {
			err = fmt.Errorf("%w: %w", ErrResponseTooLarge, limitErr)
		}
	}
	return response, err
}

// exchangeMessages writes the request, and reads up to the first response whose status is not 1xx.
func (h *httpChannel) exchangeMessages() (response Response, isKeepAlive bool, err error) {
	if err := h.request.Write(h.conn); err != nil {
		return Response{}, false, err
	}
	for {
		httpResponse, err := http.ReadResponse(h.reader, h.request)
		if err != nil {
			return Response{}, false, err
		}
		if response, err = readResponseBody(httpResponse); err != nil || response.StatusCode >= http.StatusOK {
			return response, err == nil && !httpResponse.Close, err
		}
	}
}
