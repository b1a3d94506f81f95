package link

import (
	"bufio"
	"cmp"
	"errors"
	"net"
	"strings"
	"sync/atomic"

	"github.com/paytwice/paytwice/internal/mongowire"
)

// MongoDB is MongoDB's wire protocol, without compression or TLS. A message is one command.
const MongoDB Protocol = "mongodb"

var mongoSpec = protocolSpec{
	newCodec:         func(c *connection) protocolCodec { return &mongoCodec{connection: c} },
	addressHelp:      "host:port of MongoDB, or of the primary of a replica set. Single commands get faults.",
	parseName:        parseMongoName,
	handleSenderExit: func(l *Link) { l.abortMongoTransactions(nil) },
}

// The end of a transaction is named as in SQL, so that sweeps and reports treat both alike.
const (
	commitVerb        = "COMMIT"
	rollbackVerb      = "ROLLBACK"
	lastCommandMarker = " after "
)

func parseMongoName(name string) (parsedName ParsedName, ok bool) {
	commandName := name
	if verb, lastCommand, _ := strings.Cut(name, lastCommandMarker); verb == commitVerb || verb == rollbackVerb {
		commandName = lastCommand
	}
	selector, collection, ok := mongowire.ParseName(commandName)
	if !ok {
		return ParsedName{}, false
	}
	if collection != "" {
		parsedName.Access.Tables = []string{strings.ToLower(collection)}
	}
	parsedName.Selector = strings.TrimSuffix(name, commandName) + selector
	return parsedName, true
}

// mongoCodec has one command in flight at a time, so its fields need no lock: relayResponses accesses them only while a message is pending.
type mongoCodec struct {
	connection      *connection
	wire            []byte
	command         mongowire.Command
	topologyVersion mongowire.TopologyVersion
	// hasCarriedTransaction is set once the connection has carried a command of a transaction.
	hasCarriedTransaction atomic.Bool
}

// readMongoMessage replaces the contents of wire with the next message, and parses it.
func readMongoMessage(wire *[]byte, reader *bufio.Reader) (mongowire.Message, error) {
	header, err := reader.Peek(mongowire.HeaderBytes)
	if err != nil {
		return mongowire.Message{}, err
	}
	size, err := mongowire.GetMessageSize(header)
	if err != nil {
		return mongowire.Message{}, err
	}
	if *wire, err = appendBytes(resetBuffer(*wire), reader, size); err != nil {
		return mongowire.Message{}, err
	}
	return mongowire.ParseMessage(*wire)
}

func (c *mongoCodec) readRequest() (*message, error) {
	request, err := readMongoMessage(&c.wire, c.connection.requestReader)
	if err != nil {
		return nil, err
	}
	if err := c.connection.waitForResponses(); err != nil {
		return nil, err
	}
	c.command = request.ParseCommand()
	m, name, transactions := &message{wire: c.wire}, c.command.Name, &c.connection.link.mongoTransactions
	if c.command.IsOneWay {
		// A fault after the delivery needs a response, which relayResponses discards.
		m.wire = request.EncodeWithoutMoreToCome()
	}
	if c.command.Transaction != (mongowire.Transaction{}) {
		c.hasCarriedTransaction.Store(true)
		name = transactions.trackCommand(c.command, c.connection)
	}
	if name == "" {
		return m, nil
	}
	m.request, m.errorCode = &Request{Name: name, RetryKey: c.command.RetryKey}, c.command.SelectTransientError().CodeName
	// The driver has authenticated this connection by now.
	for _, transaction := range transactions.takeUnauthorizedAborts() {
		err = errors.Join(err, c.abortTransaction(transaction))
	}
	return m, err
}

func (c *mongoCodec) relayResponses(r *receiver) error {
	defer func() {
		if c.hasCarriedTransaction.Load() {
			c.connection.link.scheduleMongoAborts(c.connection)
		}
	}()
	var (
		buffer []byte
		// command outlives its message, because an exhaust cursor and a streaming hello send further responses.
		command mongowire.Command
	)
	for {
		response, err := readMongoMessage(&buffer, r.responseReader)
		if err != nil {
			return err
		}
		m, wire := r.getOldestPendingMessage(), buffer
		if m != nil {
			command = c.command
		}
		if command.IsOneWay {
			wire = nil
		} else if command.Kind == mongowire.Hello {
			wire = response.EncodeProxiedHello(c.getAdvertisedAddress())
		}
		switch {
		case m == nil:
			err = c.connection.responseWriter.writeBytes(wire)
		case m.request != nil:
			err = r.completeMessage(c.buildResponse(response), wire)
		default:
			if command.Kind == mongowire.Hello {
				c.topologyVersion = response.CopyTopologyVersion()
			}
			err = r.completeMessage(&Response{}, wire)
		}
		if err != nil {
			return err
		}
	}
}

// getAdvertisedAddress returns the address at which the sender reaches the link.
func (c *mongoCodec) getAdvertisedAddress() string {
	host, port, _ := net.SplitHostPort(c.connection.senderSocket.LocalAddr().String())
	return net.JoinHostPort(cmp.Or(c.connection.link.config.AdvertisedHost, host), port)
}

func (c *mongoCodec) buildResponse(m mongowire.Message) *Response {
	result := m.ParseResult(c.command)
	response := &Response{Summary: result.Summary, IsEmpty: result.IsEmpty, IsReadOnly: c.command.Kind == mongowire.Read && !result.IsError}
	if c.command.Kind == mongowire.Write && !result.IsError {
		response.Shape.addValue([]byte(result.Summary))
		for scalar := range m.IterateScalars() {
			response.Shape.addValue(scalar)
		}
	}
	if c.command.Transaction != (mongowire.Transaction{}) {
		c.connection.link.mongoTransactions.trackResponse(c.command, c.connection, response, result.IsError)
	}
	return response
}

// rejectRequest aborts the command's transaction at the server, which therefore rejects its later commands too.
func (c *mongoCodec) rejectRequest(m *message, _ ErrorResponse) ([]byte, error) {
	if c.command.IsOneWay {
		return nil, errors.ErrUnsupported // A server that isn't the primary closes the connection too.
	}
	if c.command.Transaction != (mongowire.Transaction{}) {
		if err := c.abortTransaction(c.command.Transaction); err != nil {
			return nil, err
		}
	}
	if c.command.Kind == mongowire.Commit {
		// The server responds itself, because a repeated commit must succeed if an earlier one did.
		return nil, c.connection.receiver.Load().sendAndWaitForResponse(c.connection.link.ctx, &message{wire: m.wire})
	}
	return c.command.EncodeTransientError(c.topologyVersion), nil
}

func (c *mongoCodec) abortTransaction(transaction mongowire.Transaction) error {
	return c.connection.receiver.Load().sendAndWaitForResponse(c.connection.link.ctx, &message{wire: transaction.EncodeAbort(), isInternal: true})
}
