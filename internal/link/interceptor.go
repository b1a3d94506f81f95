// Package link proxies a service's traffic through toxiproxy, decodes it as messages,
// and lets an interceptor observe each message or inject a fault into it.
package link

import (
	"context"
	"net/http"
)

// Interceptor is called for every message of a link, from many goroutines.
type Interceptor interface {
	// InterceptRequest is called once per message, after the whole request has been read and before any of it is forwarded.
	// A nil result forwards the message unobserved.
	InterceptRequest(request *Request) MessageObserver
}

// MessageObserver observes one message.
type MessageObserver interface {
	// GetScript returns the script that handles the message, or nil to forward it unchanged.
	GetScript() Script
	// HandleResponse is called exactly once: for a forwarded message before the last bytes of the response reach the sender,
	// and for a scripted message when the script returns. response is nil if the receiver sent no response.
	HandleResponse(response *Response)
}

// Script handles one message. If it returns without sending a response, the link closes the connection.
type Script func(exchange Exchange)

// Request is one message from the peer that opened the connection, or a broker's delivery to that peer.
type Request struct {
	// Name is the same on every run: "POST /charges" (the path as sent), "SET", or SQL without values.
	Name string
	// RetryKey is set if the store's driver retries the request by itself, and is equal for those retries.
	RetryKey string
	// SenderAddress is the remote address of the sender's connection.
	SenderAddress string
	// IsOneWay means that nothing waits for a response, and IsDelivery that a broker sends the message to a consumer.
	IsOneWay, IsDelivery bool
	// HTTP is set on HTTP links, with its body read into Body.
	HTTP *http.Request
	Body []byte
}

// Response is the complete response to a Request.
type Response struct {
	// Summary is short and contains no values: "201", "INSERT 0 1", "ERROR 23505", "nil".
	Summary string
	// IsEmpty reports that a store returned no data and changed none.
	IsEmpty bool
	// IsReadOnly reports that a store's message can't have changed any data. A call of a function or script can.
	IsReadOnly bool
	// IsInTransaction reports that the connection or session has an open transaction after the message.
	IsInTransaction bool
	// Shape is set for a store's message that isn't read-only, unless it failed or its protocol has no codec.
	Shape ResultShape
	// IsRedelivery marks a message that a broker has delivered before.
	IsRedelivery bool
	// UnackedDelta is the change in the number of delivered messages that a broker keeps until they are acknowledged.
	UnackedDelta int
	// Status, Header and Body are set on HTTP links.
	Status int
	Header http.Header
	Body   []byte
}

// ErrorResponse is an HTTP response that the link generates. A store link ignores it and sends its protocol's retryable error.
type ErrorResponse struct {
	Status int
	Header http.Header
	Body   []byte
}

// Exchange controls one intercepted message. Other messages on its connection are blocked until the script returns.
type Exchange interface {
	// DeliverRequest forwards the request, waits for the complete response and buffers it.
	// On a stateless protocol it can be called repeatedly, and after the sender's connection has closed.
	// If ctx ends first, a stateless receiver is disconnected; a store's response can still be forwarded.
	DeliverRequest(ctx context.Context) (*Response, error)
	// DeliverPartialRequest forwards a proper prefix of the request, if the protocol supports truncation, and closes both sides.
	DeliverPartialRequest()
	// ForwardResponse forwards the buffered response and keeps the connection open.
	ForwardResponse()
	// ForwardPartialResponse forwards a proper prefix of the buffered response, if the protocol supports truncation, and closes both sides.
	ForwardPartialResponse()
	// SendErrorResponse responds instead of the receiver. Before delivery, the request has no effect.
	// After delivery on a stateless protocol, response replaces the buffered response.
	SendErrorResponse(response ErrorResponse)
	// GetRetryableError returns the code of the protocol's retryable error, such as "40001" or "LOADING".
	GetRetryableError() string
	// CloseConnection closes the sender's connection: with RST if shouldReset is true, otherwise with FIN.
	CloseConnection(shouldReset bool)
	// SetHeader adds a header to the request before it is delivered, if the protocol has headers.
	SetHeader(name, value string)
	// WatchSenderDisconnect returns a channel that is closed when the sender disconnects or the link is closed.
	WatchSenderDisconnect() <-chan struct{}
	// WatchResend returns a channel that is closed when the sender writes the same request again on this connection.
	WatchResend() <-chan struct{}
}
