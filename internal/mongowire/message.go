// Package mongowire decodes and encodes the messages of MongoDB's wire protocol: OP_MSG, and the OP_QUERY and OP_REPLY of a handshake.
// It doesn't support OP_COMPRESSED, and doesn't verify checksums. Of the Go driver it imports only the packages that need no initialisation.
package mongowire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/wiremessage"
)

const opQuery = wiremessage.OpQuery //nolint:staticcheck // Drivers still send their first handshake with it.

const (
	// HeaderBytes is the size of the header that starts each message.
	HeaderBytes = 16
	// MaxMessageBytes is the server's own limit, maxMessageSizeBytes.
	MaxMessageBytes = 48_000_000

	flagBytes     = 4
	checksumBytes = 4
	// queryFieldBytes is the size of an OP_QUERY's fields after its namespace, and replyFieldBytes that of an OP_REPLY's after its flags.
	queryFieldBytes = 8
	replyFieldBytes = 16
)

// ErrMalformed reports bytes that aren't a supported message.
var ErrMalformed = errors.New("not a supported MongoDB message")

// GetMessageSize returns the total size of the message that starts with header.
func GetMessageSize(header []byte) (int, error) {
	size, _, _, opcode, _, ok := wiremessage.ReadHeader(header)
	switch {
	case !ok || opcode != wiremessage.OpMsg && opcode != opQuery && opcode != wiremessage.OpReply:
		return 0, fmt.Errorf("%w: opcode %d", ErrMalformed, opcode)
	case size < HeaderBytes+flagBytes || size > MaxMessageBytes:
		return 0, fmt.Errorf("%w: its size is %d bytes, and the limit is %d", ErrMalformed, size, MaxMessageBytes)
	}
	return int(size), nil
}

// Message is a parsed request or response. It refers to the bytes that it was parsed from.
type Message struct {
	// wire omits the checksum.
	wire      []byte
	requestID int32
	opcode    wiremessage.OpCode
	// flags is 0 unless the message is an OP_MSG.
	flags      wiremessage.MsgFlag
	body       bsoncore.Document
	bodyOffset int
	sequences  []documentSequence
}

// documentSequence is a section of an OP_MSG that holds the items of one array field of the body.
type documentSequence struct {
	field     string
	documents []byte
}

// ParseMessage parses wire, which must be exactly one message.
func ParseMessage(wire []byte) (Message, error) {
	if size, err := GetMessageSize(wire); err != nil {
		return Message{}, err
	} else if size != len(wire) {
		return Message{}, fmt.Errorf("%w: expected %d bytes, got %d", ErrMalformed, size, len(wire))
	}
	m := Message{wire: wire}
	_, m.requestID, _, m.opcode, _, _ = wiremessage.ReadHeader(wire)
	var ok bool
	switch remainder := wire[HeaderBytes+flagBytes:]; m.opcode {
	case wiremessage.OpMsg:
		ok = m.readSections()
	case opQuery:
		if _, remainder, ok = bsoncore.ReadKeyBytes(remainder); ok && len(remainder) > queryFieldBytes {
			m.readBody(remainder[queryFieldBytes:])
		}
	default:
		if ok = len(remainder) > replyFieldBytes; ok {
			m.readBody(remainder[replyFieldBytes:])
		}
	}
	if !ok || m.body == nil {
		return Message{}, fmt.Errorf("%w: a section of the %s is missing or invalid", ErrMalformed, m.opcode)
	}
	return m, nil
}

// readBody reads the document that starts suffix, which must be a suffix of m.wire.
func (m *Message) readBody(suffix []byte) (remainder []byte, ok bool) {
	m.bodyOffset = len(m.wire) - len(suffix)
	m.body, remainder, ok = bsoncore.ReadDocument(suffix)
	return remainder, ok
}

func (m *Message) readSections() (ok bool) {
	m.flags, _, _ = wiremessage.ReadMsgFlags(m.wire[HeaderBytes:])
	if m.flags&wiremessage.ChecksumPresent != 0 {
		m.wire = m.wire[:len(m.wire)-checksumBytes]
	}
	for sections := m.wire[min(len(m.wire), HeaderBytes+flagBytes):]; len(sections) > 0; {
		switch sectionType := wiremessage.SectionType(sections[0]); {
		case sectionType == wiremessage.SingleDocument && m.body == nil:
			sections, ok = m.readBody(sections[1:])
		case sectionType == wiremessage.DocumentSequence && len(m.sequences) < maxSequenceCount:
			var sequence documentSequence
			sequence.field, sequence.documents, sections, ok = wiremessage.ReadMsgSectionRawDocumentSequence(sections[1:])
			m.sequences = append(m.sequences, sequence)
		default:
			ok = false
		}
		if !ok {
			break
		}
	}
	return ok
}

// maxSequenceCount exceeds the two sequences of bulkWrite, which has the most.
const maxSequenceCount = 8

// listDocuments returns the first limit items of an array field, which is in the body or in a document sequence.
func (m Message) listDocuments(field string, limit int) (documents []bsoncore.Document) {
	for _, sequence := range m.sequences {
		for remainder := sequence.documents; sequence.field == field && len(documents) < limit; {
			document, nextRemainder, ok := bsoncore.ReadDocument(remainder)
			if !ok {
				break
			}
			documents, remainder = append(documents, document), nextRemainder
		}
	}
	for _, item := range iterateFields(getDocument(m.body, field)) {
		if len(documents) == limit {
			break
		}
		documents = append(documents, toDocument(item))
	}
	return documents
}

// encodeWithBody returns a copy of the message that has another body and other flags, and no checksum.
func (m Message) encodeWithBody(body bsoncore.Document, flags wiremessage.MsgFlag) []byte {
	wire := slices.Concat(m.wire[:m.bodyOffset], body, m.wire[m.bodyOffset+len(m.body):])
	if m.opcode == wiremessage.OpMsg {
		binary.LittleEndian.PutUint32(wire[HeaderBytes:], uint32(flags&^wiremessage.ChecksumPresent))
	}
	return bsoncore.UpdateLength(wire, 0, int32(len(wire)))
}

// EncodeWithoutMoreToCome returns a copy of a request to which the server responds, even if the request is a write with w: 0.
func (m Message) EncodeWithoutMoreToCome() []byte {
	return m.encodeWithBody(m.body, m.flags&^wiremessage.MoreToCome)
}

// encodeMessage returns an OP_MSG. responseTo is 0 for a request.
func encodeMessage(body bsoncore.Document, responseTo int32) []byte {
	_, wire := wiremessage.AppendHeaderStart(nil, wiremessage.NextRequestID(), responseTo, wiremessage.OpMsg)
	wire = append(wiremessage.AppendMsgSectionType(wiremessage.AppendMsgFlags(wire, 0), wiremessage.SingleDocument), body...)
	return bsoncore.UpdateLength(wire, 0, int32(len(wire)))
}
