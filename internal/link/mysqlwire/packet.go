// Package mysqlwire parses the client/server protocol of MySQL and MariaDB for a proxy. It performs no I/O.
//
// It supports protocol 4.1 with the capabilities that [RestrictGreeting] and [RestrictHandshakeResponse] leave enabled.
// Every function accepts truncated and malformed payloads, and none allocates by a length field.
package mysqlwire

import (
	"encoding/binary"
	"strconv"
)

const (
	// HeaderBytes is the size of a packet's header: a 24-bit payload length and a sequence id.
	HeaderBytes = 4
	// MaxPayloadBytes is the length of a payload that continues in the next packet, which may be empty.
	MaxPayloadBytes = 1<<24 - 1
)

// The first byte of a server's payload.
const (
	okMarker          = 0x00
	fileRequestMarker = 0xfb
	eofMarker         = 0xfe
	errorMarker       = 0xff
)

// Command is the first byte of a client's payload whose sequence id is 0.
type Command byte

// The commands that a proxy must distinguish. The response to any other command has the format of the response to Query.
const (
	Quit            Command = 0x01
	Query           Command = 0x03
	FieldList       Command = 0x04
	Statistics      Command = 0x09
	ChangeUser      Command = 0x11
	BinlogDump      Command = 0x12
	Prepare         Command = 0x16
	Execute         Command = 0x17
	SendLongData    Command = 0x18
	CloseStatement  Command = 0x19
	ResetStatement  Command = 0x1a
	Fetch           Command = 0x1c
	BinlogDumpGTID  Command = 0x1e
	ResetConnection Command = 0x1f
	BulkExecute     Command = 0xfa // MariaDB only
)

// HasResponse reports whether the server responds to the command.
func (c Command) HasResponse() bool { return c != Quit && c != SendLongData && c != CloseStatement }

// LastStatementID selects the connection's most recently prepared statement on MariaDB.
const LastStatementID = 1<<32 - 1

// ParseStatementID returns the id that the arguments of a command on a prepared statement start with.
func ParseStatementID(arguments []byte) uint32 {
	fields := fieldReader(arguments)
	return uint32(fields.readInteger(4))
}

// ParseHeader decodes the first HeaderBytes of packet, which must exist.
func ParseHeader(packet []byte) (payloadLength int, sequenceID byte) {
	return int(binary.LittleEndian.Uint32(packet) & MaxPayloadBytes), packet[3]
}

// JoinPayloads returns the payload of wire, which must be the complete packets of one payload, and the last sequence id.
// The payload of a single packet is a slice of wire.
func JoinPayloads(wire []byte) (payload []byte, lastSequenceID byte) {
	if len(wire) < HeaderBytes+MaxPayloadBytes {
		return wire[HeaderBytes:], wire[3]
	}
	payload = make([]byte, 0, len(wire))
	for len(wire) > 0 {
		var length int
		length, lastSequenceID = ParseHeader(wire)
		payload, wire = append(payload, wire[HeaderBytes:][:length]...), wire[HeaderBytes+length:]
	}
	return payload, lastSequenceID
}

func encodePacket(sequenceID byte, payload []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(sequenceID)<<24|uint32(len(payload))), payload...)
}

// EncodeCommand returns the packet of a command. arguments must fit in one packet.
func EncodeCommand(command Command, arguments []byte) []byte {
	return encodePacket(0, append([]byte{byte(command)}, arguments...))
}

// ErrorCode is the number of a server's error.
type ErrorCode uint16

// The errors after which the server has rolled back the whole transaction. Any other error rolls back only its statement.
const (
	RecordChanged ErrorCode = 1020 // MariaDB's snapshot isolation
	LockTableFull ErrorCode = 1206
	Deadlock      ErrorCode = 1213
)

// EndsTransaction reports whether the server has rolled back the open transaction.
func (c ErrorCode) EndsTransaction() bool {
	return c == Deadlock || c == RecordChanged || c == LockTableFull
}

func (c ErrorCode) String() string { return strconv.Itoa(int(c)) }

// EncodeDeadlockError returns the server's packet for Deadlock. Frameworks match its text as well as its code and SQLSTATE.
func EncodeDeadlockError(sequenceID byte) []byte {
	payload := binary.LittleEndian.AppendUint16([]byte{errorMarker}, uint16(Deadlock))
	return encodePacket(sequenceID, append(payload, "#40001Deadlock found when trying to get lock; try restarting transaction"...))
}

// fieldReader consumes the fields of a payload. A field is truncated at the payload's end.
type fieldReader []byte

func (r *fieldReader) readBytes(count uint64) []byte {
	field := (*r)[:min(count, uint64(len(*r)))]
	*r = (*r)[len(field):]
	return field
}

func (r *fieldReader) readInteger(byteCount uint64) (value uint64) {
	for i, b := range r.readBytes(byteCount) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

func (r *fieldReader) readLengthEncodedInteger() uint64 {
	switch firstByte := r.readInteger(1); firstByte {
	case 0xfc:
		return r.readInteger(2)
	case 0xfd:
		return r.readInteger(3)
	case 0xfe:
		return r.readInteger(8)
	default:
		return firstByte
	}
}
