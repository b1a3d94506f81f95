package link

import (
	"maps"
	"slices"
)

// Protocol is the name of a wire protocol.
type Protocol string

// protocols is the registry. To add a protocol, define its name, protocolSpec and codec in one file and list it here.
var protocols = map[Protocol]*protocolSpec{
	HTTP:     &httpSpec,
	Postgres: &postgresSpec,
	Redis:    &redisSpec,
	TCP:      &tcpSpec,
}

// ListStoreProtocols returns the protocols that a target file can name under `links`, sorted.
func ListStoreProtocols() []Protocol {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(protocols)), func(p Protocol) bool { return p.GetAddressHelp() == "" })
}

// GetAddressHelp returns the description of the protocol's key under `links`, or "" if it has no such key.
func (p Protocol) GetAddressHelp() string { return protocols[p].addressHelp }

// HasMessageNames reports whether the protocol's messages have distinct names.
func (p Protocol) HasMessageNames() bool { return !protocols[p].isUnframed }

// protocolSpec defines a protocol's messages, its retryable error and the faults that it supports.
// Every protocol supports dropping, delaying and withholding a message.
type protocolSpec struct {
	newCodec func(*connection) protocolCodec
	// addressHelp, if set, makes the protocol's name a key under `links` in a target file, and describes that key.
	addressHelp string
	// retryableError is the code of the error that the codec's rejectRequest produces.
	retryableError string
	// isStateless means that a request doesn't depend on its connection, so it can be delivered late or twice,
	// and its response can be replaced.
	isStateless bool
	// isUnframed means that a message may be only the start of a request.
	isUnframed bool
	// truncateMessage returns a prefix that the peer can't parse as a complete message. Nil means unsupported.
	truncateMessage func(wire []byte) []byte
	// addHeader returns the request with the header name set to value. Nil means unsupported.
	addHeader func(wire []byte, name, value string) []byte
	// terminateMessage, if set, is the message that a client sends before it waits for the server to close the connection.
	terminateMessage []byte
}

// protocolCodec decodes both directions of one connection.
type protocolCodec interface {
	// readRequest reads the sender's next message. Its wire bytes are valid until the next call.
	readRequest() (*message, error)
	// relayResponses forwards the receiver's output to the sender and completes each pending message, until a read fails.
	relayResponses(r *receiver) error
	// rejectRequest returns the bytes to send to the sender, after any buffered output, instead of the receiver's response.
	rejectRequest(m *message, response ErrorResponse) ([]byte, error)
}

// message is a range of the sender's bytes that is forwarded as a unit.
type message struct {
	wire []byte
	// request is nil for a message that bypasses the interceptor.
	request *Request
	// isOneWay means that no response will arrive, and isInternal that the response must not reach the sender.
	isOneWay, isInternal bool
	// isReadOnly is set by a codec that pipelines messages, for Response.IsReadOnly.
	isReadOnly bool
	// errorCode, if set, replaces the protocol's retryableError for this message.
	errorCode string

	observer MessageObserver
	response *Response
}

// notifyObserver passes the response to the observer, at most once.
func (m *message) notifyObserver(response *Response) {
	if m.observer != nil {
		m.observer.HandleResponse(response)
		m.observer = nil
	}
}
