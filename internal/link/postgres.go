package link

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Postgres is PostgreSQL's protocol 3. A message is a simple query, or all statements executed up to a Sync or Flush.
const Postgres Protocol = "postgres"

var postgresSpec = protocolSpec{
	newCodec:         newPostgresCodec,
	retryableError:   serializationFailureCode,
	addressHelp:      "host:port of PostgreSQL. Single statements get faults.",
	terminateMessage: encodeFrame(&pgproto3.Terminate{}),
}

const (
	serializationFailureCode = "40001"

	frameHeaderBytes  = 5
	maxStartupBytes   = 10000 // the server's own limit
	sslRequestCode    = 80877103
	gssEncRequestCode = 80877104
	// maxPreparedStatements limits the names stored for a driver that frees them with DEALLOCATE, which the codec doesn't track.
	maxPreparedStatements = 1 << 14
)

var errNotPostgres = errors.New("not the PostgreSQL protocol")

// postgresCodec has one batch in flight at a time, so its fields need no lock: relayResponses accesses them
// only while a message is pending. It splits frames itself, because pgproto3's readers don't return the original bytes.
type postgresCodec struct {
	connection *connection
	isStarted  bool
	// isReplication marks a connection of the replication sub-protocol, whose commands and stream aren't messages.
	isReplication bool
	wire          []byte

	preparedStatements, portals map[string]statement
	batch                       batch
	transaction                 transaction
	// isSkipping is set from an error in the extended protocol until Sync, while the server discards all other frames.
	isSkipping bool
}

// batch holds the frames up to a Query, Sync or Flush.
type batch struct {
	lastFrameType byte
	statements    []statement
	// offsets holds the offset in wire of each statement's Execute frame. It is empty for a Query.
	offsets []int
	// pendingFrameCount counts the extended-protocol frames that have no response yet.
	pendingFrameCount, completedStatementCount int
	isRejected                                 bool
	response                                   Response
	// rowShape is the shape of the first rows of the current statement, and rowCount is their number.
	rowShape ResultShape
	rowCount int
}

// findFirstMessageIndex returns the index of the first statement that isn't ignored.
func (b *batch) findFirstMessageIndex() int {
	return slices.IndexFunc(b.statements, func(s statement) bool { return s.role != roleIgnored })
}

type transaction struct {
	// lastStatement is the name of the last statement that is a message.
	lastStatement string
	// hasEffect means that a statement returned or changed rows.
	hasEffect bool
	// shape combines the results of the statements that aren't read-only.
	shape ResultShape
}

func newPostgresCodec(c *connection) protocolCodec {
	return &postgresCodec{connection: c, preparedStatements: map[string]statement{}, portals: map[string]statement{}}
}

func (c *postgresCodec) readRequest() (*message, error) {
	if !c.isStarted {
		return c.readStartupMessage()
	}
	lastFrameType, err := c.readBatch()
	if err != nil {
		return nil, err
	}
	m := &message{wire: c.wire}
	if lastFrameType == 0 || lastFrameType == 'H' && len(c.wire) == frameHeaderBytes {
		m.isOneWay = true
		return m, nil
	}
	if err := c.connection.waitForResponses(); err != nil {
		return nil, err
	}
	c.decodeBatch(lastFrameType)
	m.isOneWay = c.isSkipping && lastFrameType != 'S' || lastFrameType == 'H' && c.batch.pendingFrameCount == 0
	if name := formatBatchName(c.batch.statements, c.transaction.lastStatement); name != "" && !c.isSkipping && !c.isReplication {
		m.request = &Request{Name: name}
		if finishesPreparedTransaction(c.batch.statements[c.batch.findFirstMessageIndex()]) {
			m.errorCode = adminShutdownCode
		}
	}
	return m, nil
}

func (c *postgresCodec) readStartupMessage() (*message, error) {
	for {
		header, err := c.connection.requestReader.Peek(8)
		if err != nil {
			return nil, err
		}
		length, code := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
		if length < 8 || length > maxStartupBytes {
			return nil, errNotPostgres
		}
		wire, err := appendBytes(nil, c.connection.requestReader, int(length))
		if err != nil {
			return nil, err
		}
		if code != sslRequestCode && code != gssEncRequestCode {
			c.isStarted, c.batch = true, batch{lastFrameType: 'S'}
			c.isReplication = requestsReplication(wire)
			return &message{wire: wire}, nil
		}
		c.connection.responseWriter.resumeOutput([]byte{'N'})
	}
}

// requestsReplication reports whether the startup message in wire selects logical or physical replication.
func requestsReplication(wire []byte) bool {
	var startup pgproto3.StartupMessage
	return startup.Decode(wire[4:]) == nil && !isOneOf(startup.Parameters["replication"], "", "false", "off", "no", "0")
}

// readBatch fills wire and returns the type of the frame that ended it, or 0 for a frame that has no response.
func (c *postgresCodec) readBatch() (lastFrameType byte, err error) {
	reader := c.connection.requestReader
	c.wire = resetBuffer(c.wire)
	for {
		frameType, size, err := peekFrame(reader)
		if err != nil {
			return 0, err
		}
		if c.wire, err = appendBytes(c.wire, reader, size); err != nil {
			return 0, err
		}
		switch frameType {
		case 'P', 'B', 'D', 'E', 'C':
		case 'Q', 'S', 'F':
			return frameType, nil
		case 'H':
			if nextType, _ := reader.Peek(min(reader.Buffered(), 1)); string(nextType) != "S" {
				return frameType, nil
			}
		default: // a password, COPY data or Terminate
			if len(c.wire) == size {
				return 0, nil
			}
		}
	}
}

// decodeBatch determines which statements the batch in wire executes.
func (c *postgresCodec) decodeBatch(lastFrameType byte) {
	b := &c.batch
	*b = batch{lastFrameType: lastFrameType, statements: b.statements[:0], offsets: b.offsets[:0], response: Response{IsEmpty: true, IsReadOnly: true}}
	for offset, frame := range iterateFrames(c.wire) {
		firstField, rest := cutString(frame[frameHeaderBytes:])
		secondField, _ := cutString(rest)
		switch frame[0] {
		case 'Q':
			b.statements = append(b.statements, c.connection.link.statementCache.parseQuery(firstField, postgresDialect{})...)
			continue
		case 'P':
			var parsedStatement statement
			if statements := c.connection.link.statementCache.parseQuery(secondField, postgresDialect{}); len(statements) > 0 {
				parsedStatement = statements[0]
			}
			storeStatement(c.preparedStatements, firstField, parsedStatement)
		case 'B':
			storeStatement(c.portals, firstField, lookUpStatement(c.preparedStatements, secondField))
		case 'E':
			b.statements, b.offsets = append(b.statements, lookUpStatement(c.portals, firstField)), append(b.offsets, offset)
		case 'C':
			if name, ok := bytes.CutPrefix(firstField, []byte("S")); ok {
				delete(c.preparedStatements, string(name))
			}
		case 'D':
		default:
			continue
		}
		b.pendingFrameCount++
	}
}

func storeStatement(statements map[string]statement, name []byte, s statement) {
	if len(statements) >= maxPreparedStatements {
		for evictedName := range statements {
			delete(statements, evictedName)
			break
		}
	}
	statements[string(name)] = s
}

func lookUpStatement(statements map[string]statement, name []byte) statement {
	if s, ok := statements[string(name)]; ok {
		return s
	}
	return statement{name: "EXECUTE ?", role: roleMessage} // created by SQL's PREPARE or DECLARE
}

// formatBatchName returns "" for a batch that isn't a message. lastStatement names the open transaction's last statement.
func formatBatchName(statements []statement, lastStatement string) string {
	var nameBuffer [4]string
	names := nameBuffer[:0]
	for _, s := range statements {
		name := s.name
		switch {
		case s.role == roleCopy:
			return ""
		case s.role == roleIgnored, s.role == roleTransactionEnd && lastStatement == "":
			continue
		case s.role == roleTransactionEnd && len(names) == 0:
			name, lastStatement = name+" after "+lastStatement, ""
		case s.role == roleTransactionEnd:
			lastStatement = ""
		default:
			lastStatement = name
		}
		// Listing each statement once makes the name independent of the batch's length.
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, "; ")
}

// peekFrame returns the type and total size of the next frame.
func peekFrame(reader *bufio.Reader) (frameType byte, size int, err error) {
	header, err := reader.Peek(frameHeaderBytes)
	if err != nil {
		return 0, 0, err
	}
	length := int32(binary.BigEndian.Uint32(header[1:]))
	if length < 4 {
		return 0, 0, errNotPostgres
	}
	return header[0], int(length) + 1, nil
}

// iterateFrames yields the offset and bytes of each frame in wire, which peekFrame must have validated.
func iterateFrames(wire []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for offset := 0; offset < len(wire); {
			endOffset := offset + 1 + int(binary.BigEndian.Uint32(wire[offset+1:]))
			if !yield(offset, wire[offset:endOffset]) {
				return
			}
			offset = endOffset
		}
	}
}

func cutString(body []byte) (text, rest []byte) {
	text, rest, _ = bytes.Cut(body, []byte{0})
	return text, rest
}
