package link

import (
	"strconv"

	"github.com/paytwice/paytwice/internal/link/mysqlwire"
)

func (c *mysqlCodec) relayResponses(r *receiver) error {
	wire, err := appendMySQLPackets(nil, r.responseReader)
	if err != nil {
		return err
	}
	if err := mysqlwire.RestrictGreeting(wire[mysqlwire.HeaderBytes:]); err != nil {
		return err
	}
	for err = c.connection.responseWriter.writeBytes(wire); err == nil; {
		var isLast bool
		if isLast, err = c.trackNextPacket(r); err != nil {
			break
		} else if !isLast {
			err = c.streamPackets(r)
		} else if wire, err = appendMySQLPackets(resetBuffer(wire), r.responseReader); err == nil {
			response := c.command.response
			err = r.completeMessage(&response, wire)
		}
	}
	return err
}

// trackNextPacket records the first chunk of the next packet without consuming it, and reports whether it completes a response.
func (c *mysqlCodec) trackNextPacket(r *receiver) (isLast bool, err error) {
	length, err := peekMySQLPayloadLength(r.responseReader)
	if err != nil {
		return false, err
	}
	packet, err := r.responseReader.Peek(min(mysqlwire.HeaderBytes+length, chunkBytes))
	// A server sends an error that belongs to no request before it closes an idle connection.
	if err != nil || r.getOldestPendingMessage() == nil {
		return false, err
	}
	c.trackPayload(packet[mysqlwire.HeaderBytes:])
	return c.parser.IsComplete(), nil
}

// streamPackets forwards the packets of one payload in chunks, so the size of a row is unlimited.
func (c *mysqlCodec) streamPackets(r *receiver) error {
	for {
		length, err := peekMySQLPayloadLength(r.responseReader)
		if err != nil {
			return err
		}
		if err := r.streamBytes(mysqlwire.HeaderBytes + length); err != nil || length < mysqlwire.MaxPayloadBytes {
			return err
		}
	}
}

func (c *mysqlCodec) trackPayload(payload []byte) {
	command := &c.command
	switch c.parser.ParsePacket(payload) {
	case mysqlwire.FileRequestPacket:
		c.isUploading.Store(true)
	case mysqlwire.RowPacket:
		if c.parser.Result.RowCount <= maxShapeRowCount && len(command.statements) > 0 && !command.statements[0].isReadOnly {
			for value := range c.parser.IterateValues(payload) {
				command.rowShape.addValue(value)
			}
		}
	case mysqlwire.ResultPacket:
		c.recordResult(c.parser.Result)
	}
	if command.code == mysqlwire.Prepare && c.parser.IsComplete() && c.parser.Result.ErrorCode == 0 {
		c.preparedStatements[c.parser.StatementID] = command.preparedStatement
		c.preparedStatements[mysqlwire.LastStatementID] = command.preparedStatement
	}
}

// recordResult attributes result to the command's current statement, and updates the state of the transaction.
func (c *mysqlCodec) recordResult(result mysqlwire.Result) {
	command := &c.command
	var s statement
	if len(command.statements) > 0 {
		s = command.statements[0]
	}
	if s.isProcedural && result.IsResultSet && result.Status.HasFlag(mysqlwire.MoreResults) {
		return
	}
	summary, isEmpty := summarizeMySQLResult(s, result)
	c.transaction.recordStatement(s, statementResult{summary: summary, isEmpty: isEmpty, shape: command.rowShape}, &command.response)
	if command.rowShape = (ResultShape{}); len(command.statements) > 1 {
		command.statements = command.statements[1:]
	}
	// An error has no status flags, so they are derived from those of the previous result.
	switch {
	case result.ErrorCode == 0:
		c.status = result.Status
	case result.ErrorCode.EndsTransaction(), s.role == roleTransactionEnd:
		c.status &^= mysqlwire.InTransaction
	case s.role == roleMessage && !c.status.HasFlag(mysqlwire.Autocommit):
		c.status |= mysqlwire.InTransaction
	}
	if result.ErrorCode != 0 {
		command.response = Response{Summary: summary}
	}
	if command.response.IsInTransaction = c.status.HasFlag(mysqlwire.InTransaction); !command.response.IsInTransaction {
		c.transaction = transaction{}
	}
}

func summarizeMySQLResult(s statement, result mysqlwire.Result) (summary string, isEmpty bool) {
	switch {
	case result.ErrorCode != 0:
		return "ERROR " + result.ErrorCode.String(), false
	case s.role != roleMessage:
		return s.name, false
	case result.IsResultSet && result.Status.HasFlag(mysqlwire.CursorExists):
		return "CURSOR", false
	}
	// The row count of any other statement, such as CALL, omits some of its changes.
	isCountComplete := isOneOf(s.verb, "SELECT", "INSERT", "REPLACE", "UPDATE", "DELETE", "WITH", "LOCK")
	return s.verb + " " + strconv.FormatUint(result.RowCount, 10), isCountComplete && result.RowCount == 0
}
