package link

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

func (c *postgresCodec) relayResponses(r *receiver) error {
	var frame []byte
	for {
		frameType, size, err := peekFrame(r.responseReader)
		if err != nil {
			return err
		}
		if frameType == 'D' && r.getOldestPendingMessage() != nil {
			c.addRowToShape(r, size)
		}
		if frameType == 'D' || frameType == 'd' {
			err = r.streamBytes(size)
		} else if frame, err = appendBytes(resetBuffer(frame), r.responseReader, size); err == nil {
			err = c.relayFrame(r, frame)
		}
		if err != nil {
			return err
		}
	}
}

// maxShapeRowCount is the number of rows of a statement that contribute to its ResultShape.
const maxShapeRowCount = 4

// addRowToShape adds the values in the first chunk of the next DataRow frame to the batch's rowShape, without consuming them.
func (c *postgresCodec) addRowToShape(r *receiver, size int) {
	b := &c.batch
	if b.rowCount >= maxShapeRowCount || b.completedStatementCount >= len(b.statements) || b.statements[b.completedStatementCount].isReadOnly {
		return
	}
	b.rowCount++
	// streamBytes repeats a read that fails, and returns its error.
	frame, _ := r.responseReader.Peek(min(size, chunkBytes))
	// A 16-bit column count follows the header. Each value has a 32-bit length, which is -1 for NULL.
	for values := frame[min(len(frame), frameHeaderBytes+2):]; len(values) >= 4; {
		length := int(int32(binary.BigEndian.Uint32(values)))
		if values = values[4:]; length < 0 {
			b.rowShape.addValue(nil)
			continue
		}
		length = min(length, len(values))
		b.rowShape.addValue(values[:length])
		values = values[length:]
	}
}

func (c *postgresCodec) relayFrame(r *receiver, frame []byte) error {
	m, frameType := r.getOldestPendingMessage(), frame[0]
	// NotificationResponse, NoticeResponse and ParameterStatus are asynchronous and belong to no request.
	if m == nil || frameType == 'A' || frameType == 'N' || frameType == 'S' {
		return c.connection.responseWriter.writeBytes(frame)
	}
	if frameType == 'R' {
		frame = removeChannelBinding(frame)
	} else if frameType == 'E' && c.batch.isRejected {
		frame = serializationFailure
	}
	if c.trackResponseFrame(frameType, frame[frameHeaderBytes:]) {
		response := c.batch.response
		return r.completeMessage(&response, frame)
	}
	if m.isInternal {
		return nil
	}
	return c.connection.responseWriter.writeBytes(frame)
}

// trackResponseFrame records one frame of the batch's response, and reports whether it is the last.
func (c *postgresCodec) trackResponseFrame(frameType byte, body []byte) (isLast bool) {
	b := &c.batch
	switch frameType {
	case 'Z':
		c.isSkipping, b.response.IsInTransaction = false, string(body) == "T"
		if string(body) == "I" {
			c.transaction = transaction{}
			clear(c.portals)
		}
		return true
	case 'E':
		var errorResponse pgproto3.ErrorResponse
		_ = errorResponse.Decode(body)
		c.completeStatement("ERROR "+errorResponse.Code, false)
		b.response = Response{Summary: "ERROR " + errorResponse.Code}
		c.isSkipping = b.lastFrameType != 'S' && b.pendingFrameCount > 0
		return c.isSkipping
	case 'G':
		// The server ignores a Sync that it reads during COPY FROM STDIN. The driver sends another Sync after the data.
		return b.lastFrameType != 'Q'
	case 'C':
		text, _ := cutString(body)
		tag := string(text)
		if notify := c.connection.link.config.OnPreparedTransaction; notify != nil && tag == prepareTransactionTag {
			notify()
		}
		c.completeStatement(tag, strings.HasSuffix(tag, " 0") || tag == "LOCK TABLE")
	case 's':
		c.completeStatement("SUSPENDED", false)
	case 'I':
		c.completeStatement("", true)
	case '1', '2', '3', 'T', 'n':
	default:
		return false
	}
	b.pendingFrameCount--
	return b.lastFrameType == 'H' && b.pendingFrameCount == 0
}

// completeStatement records the result of the batch's next statement.
func (c *postgresCodec) completeStatement(summary string, isEmpty bool) {
	b := &c.batch
	if b.completedStatementCount >= len(b.statements) {
		return
	}
	s := b.statements[b.completedStatementCount]
	b.completedStatementCount++
	c.transaction.recordStatement(s, statementResult{summary: summary, isEmpty: isEmpty, shape: b.rowShape}, &b.response)
	b.rowShape, b.rowCount = ResultShape{}, 0
}

var serializationFailure = encodeFrame(&pgproto3.ErrorResponse{
	Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: serializationFailureCode,
	Message: "could not serialize access due to concurrent update",
})

// rejectRequest makes the server fail at the batch's first statement that isn't ignored, and replaces the error.
// Earlier frames (BEGIN, Parse) therefore take effect, and the server aborts the transaction as after a real 40001.
func (c *postgresCodec) rejectRequest(m *message, _ ErrorResponse) ([]byte, error) {
	r, b := c.connection.receiver.Load(), c.batch
	if m.errorCode == adminShutdownCode {
		r.isExhausted.Store(true)
		return encodeFrame(&adminShutdown), nil
	}
	firstIndex := b.findFirstMessageIndex()
	if s := b.statements[firstIndex]; s.role == roleTransactionEnd || preparesTransaction(s) {
		// A failed COMMIT or PREPARE TRANSACTION ends the transaction instead of leaving it in the aborted state.
		c.batch = batch{lastFrameType: 'Q'}
		if err := r.sendAndWaitForResponse(c.connection.link.ctx, &message{wire: encodeFrame(&pgproto3.Query{String: "ROLLBACK"}), isInternal: true}); err != nil {
			return nil, err
		}
		firstIndex = 0
	}
	var wire []byte
	for offset, frame := range iterateFrames(m.wire) {
		if firstIndex < len(b.offsets) && offset == b.offsets[firstIndex] {
			frame = encodeFrame(&pgproto3.Execute{Portal: "refused by paytwice"})
		} else if firstIndex >= len(b.offsets) && frame[0] == 'Q' {
			precedingSQL := frame[frameHeaderBytes:][:b.statements[firstIndex].offset]
			frame = encodeFrame(&pgproto3.Query{String: string(precedingSQL) + "SELECT 'refused by paytwice'::int"})
		}
		wire = append(wire, frame...)
	}
	b.isRejected = true
	c.batch = b
	return nil, r.sendAndWaitForResponse(c.connection.link.ctx, &message{wire: wire})
}

// removeChannelBinding removes SCRAM-SHA-256-PLUS, which a server offers over TLS.
// libpq fails if that mechanism is offered on a plaintext connection.
func removeChannelBinding(frame []byte) []byte {
	var sasl pgproto3.AuthenticationSASL
	if !bytes.Contains(frame, []byte("-PLUS\x00")) || sasl.Decode(frame[frameHeaderBytes:]) != nil {
		return frame
	}
	sasl.AuthMechanisms = slices.DeleteFunc(sasl.AuthMechanisms, func(name string) bool { return strings.HasSuffix(name, "-PLUS") })
	return encodeFrame(&sasl)
}

// encodeFrame ignores the error, which occurs only above 1 GiB, far more than MaxStoreBytes.
func encodeFrame(m pgproto3.Message) []byte {
	frame, _ := m.Encode(nil)
	return frame
}
