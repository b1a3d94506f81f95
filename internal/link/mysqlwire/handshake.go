package mysqlwire

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// Capability flags.
const (
	clientCompress         = 1 << 5
	clientProtocol41       = 1 << 9
	clientSSL              = 1 << 11
	clientDeprecateEOF     = 1 << 24
	clientOptionalMetadata = 1 << 25
	clientZstdCompression  = 1 << 26
	clientQueryAttributes  = 1 << 27
	clientExtension        = 1 << 29 // progress reports on old versions of MariaDB

	// disabledCapabilities encrypt, compress or reformat packets. They are all optional, and don't change a statement's effect.
	disabledCapabilities = clientCompress | clientSSL | clientDeprecateEOF | clientOptionalMetadata | clientZstdCompression |
		clientQueryAttributes | clientExtension

	// MariaDB has 32 more flags, in bytes that MySQL reserves.
	mariaDBBulkOperations      = 1 << 2
	mariaDBExtendedMetadata    = 1 << 3
	enabledMariaDBCapabilities = mariaDBBulkOperations | mariaDBExtendedMetadata
)

const protocolVersion = 10

var (
	errInvalidGreeting          = errors.New("mysqlwire: the server's first packet is not a greeting of protocol version 10")
	errInvalidHandshakeResponse = errors.New("mysqlwire: the client's first packet is not a plaintext handshake response of protocol 4.1")
)

// RestrictGreeting clears the unsupported capabilities in the payload of the server's first packet, unless that is an error.
func RestrictGreeting(payload []byte) error {
	// The offsets are relative to the end of the server's version.
	const lowFlagsOffset, highFlagsOffset, mariaDBFlagsOffset = 13, 18, 27
	if len(payload) > 0 && payload[0] == errorMarker {
		return nil
	}
	_, fields, _ := bytes.Cut(payload, []byte{0})
	if len(fields) < mariaDBFlagsOffset+4 || payload[0] != protocolVersion {
		return errInvalidGreeting
	}
	clearFlags(fields[lowFlagsOffset:][:2], disabledCapabilities)
	clearFlags(fields[highFlagsOffset:][:2], disabledCapabilities>>16)
	clearFlags(fields[mariaDBFlagsOffset:][:4], ^uint32(enabledMariaDBCapabilities))
	return nil
}

// RestrictHandshakeResponse clears the unsupported capabilities in the payload of the client's first packet.
// A client may request capabilities that the greeting lacks, and a server would enable them.
func RestrictHandshakeResponse(payload []byte) error {
	// A request for TLS ends before the user's name.
	const mariaDBFlagsOffset, userOffset = 28, 32
	if len(payload) <= userOffset || binary.LittleEndian.Uint32(payload)&clientProtocol41 == 0 {
		return errInvalidHandshakeResponse
	}
	clearFlags(payload[:4], disabledCapabilities)
	clearFlags(payload[mariaDBFlagsOffset:userOffset], ^uint32(enabledMariaDBCapabilities))
	return nil
}

// clearFlags clears the bits of flags in a little-endian field.
func clearFlags(field []byte, flags uint32) {
	for i := range field {
		field[i] &^= byte(flags >> (8 * i))
	}
}
