package link

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"sync/atomic"

	"github.com/paytwice/paytwice/internal/link/mysqlwire"
)

// MySQL is the protocol of MySQL and MariaDB. A message is a text query, or one execution of a prepared statement.
const MySQL Protocol = "mysql"

var mysqlSpec = protocolSpec{
	newCodec:         newMySQLCodec,
	retryableError:   mysqlwire.Deadlock.String(),
	addressHelp:      "host:port of MySQL or MariaDB. Single statements get faults.",
	terminateMessage: mysqlwire.EncodeCommand(mysqlwire.Quit, nil),
}

// mysqlCodec has one command in flight at a time, so its fields need no lock: relayResponses accesses them only while a message is pending.
type mysqlCodec struct {
	connection *connection
	isStarted  bool
	wire       []byte
	// isUploading is set from the server's request for a file until the client's empty packet.
	isUploading atomic.Bool

	// preparedStatements is bounded by the server's max_prepared_stmt_count.
	preparedStatements map[uint32]statement
	command            mysqlCommand
	parser             mysqlwire.ResponseParser
	// status holds the flags of the last result.
	status      mysqlwire.Status
	transaction transaction
}

// mysqlCommand is the command in flight.
type mysqlCommand struct {
	code           mysqlwire.Command
	lastSequenceID byte
	statementID    uint32
	// statements are those that the command executes and that have no complete result yet. The last one is never removed.
	statements []statement
	// preparedStatement is set for Prepare.
	preparedStatement statement
	response          Response
	// rowShape is the shape of the first rows of the current statement.
	rowShape ResultShape
}

// unknownStatement stands for a statement id that the server didn't issue on this connection.
var unknownStatement = statement{name: "EXECUTE ?", verb: "EXECUTE", role: roleMessage}

func newMySQLCodec(c *connection) protocolCodec {
	return &mysqlCodec{connection: c, preparedStatements: map[uint32]statement{}}
}

func (c *mysqlCodec) readRequest() (_ *message, err error) {
	if c.wire, err = appendMySQLPackets(resetBuffer(c.wire), c.connection.requestReader); err != nil {
		return nil, err
	}
	m := &message{wire: c.wire}
	_, firstSequenceID := mysqlwire.ParseHeader(c.wire)
	payload, lastSequenceID := mysqlwire.JoinPayloads(c.wire)
	switch {
	case !c.isStarted:
		c.isStarted = true
		c.startCommand(mysqlwire.ChangeUser)
		return m, mysqlwire.RestrictHandshakeResponse(payload)
	case c.isUploading.Load(), firstSequenceID != 0:
		// The packet continues the pending command, with a file or a step of authentication.
		if m.isOneWay = true; len(payload) == 0 {
			c.isUploading.Store(false)
		}
		return m, nil
	case len(payload) == 0:
		return nil, fmt.Errorf("link: the MySQL client at %s sent an empty command", c.connection.senderAddress)
	}
	if err := c.connection.waitForResponses(); err != nil {
		return nil, err
	}
	c.decodeCommand(mysqlwire.Command(payload[0]), payload[1:])
	c.command.lastSequenceID, m.isOneWay = lastSequenceID, !c.command.code.HasResponse()
	if name := formatBatchName(c.command.statements, c.transaction.lastStatement); name != "" {
		m.request = &Request{Name: name}
	}
	return m, nil
}

// appendMySQLPackets appends the packets of the next payload to buffer.
func appendMySQLPackets(buffer []byte, reader *bufio.Reader) ([]byte, error) {
	for {
		length, err := peekMySQLPayloadLength(reader)
		if err != nil {
			return nil, err
		}
		if buffer, err = appendBytes(buffer, reader, mysqlwire.HeaderBytes+length); err != nil || length < mysqlwire.MaxPayloadBytes {
			return buffer, err
		}
	}
}

func peekMySQLPayloadLength(reader *bufio.Reader) (int, error) {
	header, err := reader.Peek(mysqlwire.HeaderBytes)
	if err != nil {
		return 0, err
	}
	length, _ := mysqlwire.ParseHeader(header)
	return length, nil
}

func (c *mysqlCodec) startCommand(code mysqlwire.Command) {
	c.command = mysqlCommand{code: code, response: Response{IsEmpty: true, IsReadOnly: true}}
	c.parser.StartResponse(code)
}

// decodeCommand determines which statements the command executes.
func (c *mysqlCodec) decodeCommand(code mysqlwire.Command, arguments []byte) {
	c.startCommand(code)
	switch code {
	case mysqlwire.Query:
		c.command.statements = c.parseQuery(arguments)
	case mysqlwire.Prepare:
		if statements := c.parseQuery(arguments); len(statements) > 0 {
			c.command.preparedStatement = statements[0]
		}
	case mysqlwire.Execute, mysqlwire.BulkExecute:
		c.command.statementID = mysqlwire.ParseStatementID(arguments)
		s, isPrepared := c.preparedStatements[c.command.statementID]
		if !isPrepared {
			s = unknownStatement
		}
		c.command.statements = []statement{s}
	case mysqlwire.CloseStatement:
		delete(c.preparedStatements, mysqlwire.ParseStatementID(arguments))
	case mysqlwire.ChangeUser, mysqlwire.ResetConnection:
		clear(c.preparedStatements)
	}
}

func (c *mysqlCodec) parseQuery(query []byte) []statement {
	return c.connection.link.statementCache.parseQuery(query, mysqlDialect{
		hasBackslashEscapes: !c.status.HasFlag(mysqlwire.NoBackslashEscapes),
		hasANSIQuotes:       c.status.HasFlag(mysqlwire.ANSIQuotes),
	})
}

// rejectRequest rolls the transaction back, as the server does for the victim of a deadlock, and returns that error.
// Unlike on PostgreSQL, the connection's next statement then succeeds, outside the transaction.
func (c *mysqlCodec) rejectRequest(*message, ErrorResponse) ([]byte, error) {
	rejectedCommand := c.command
	// The clauses override the session's completion_type.
	if err := c.executeInternalCommand(mysqlwire.Query, []byte("ROLLBACK AND NO CHAIN NO RELEASE")); err != nil {
		return nil, err
	}
	if rejectedCommand.code != mysqlwire.Query {
		// An execution consumes the parameters of SendLongData, to which a retry would otherwise append.
		if err := c.executeInternalCommand(mysqlwire.ResetStatement, binary.LittleEndian.AppendUint32(nil, rejectedCommand.statementID)); err != nil {
			return nil, err
		}
	}
	return mysqlwire.EncodeDeadlockError(rejectedCommand.lastSequenceID + 1), nil
}

// executeInternalCommand runs a command whose response is a single packet, which doesn't reach the sender.
func (c *mysqlCodec) executeInternalCommand(code mysqlwire.Command, arguments []byte) error {
	c.startCommand(code)
	m := &message{wire: mysqlwire.EncodeCommand(code, arguments), isInternal: true}
	if err := c.connection.receiver.Load().sendAndWaitForResponse(c.connection.link.ctx, m); err != nil {
		return err
	}
	if errorCode := c.parser.Result.ErrorCode; errorCode != 0 {
		return fmt.Errorf("link: MySQL command %#x failed with error %s", code, errorCode)
	}
	return nil
}
