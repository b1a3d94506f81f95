// Package amqpwire decodes AMQP 0-9-1 frames into commands, and encodes the few methods that a link sends.
// It decodes no field table and no message property. The client libraries don't export their frame parsers.
package amqpwire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// ProtocolHeader is the first bytes that a client sends.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

const (
	methodFrame        = 1
	contentHeaderFrame = 2
	contentBodyFrame   = 3
	heartbeatFrame     = 8
	frameEnd           = 0xce

	frameHeaderBytes = 7
	// bodySizeOffset is the offset of the body's size in a content header, after the class id and the weight.
	bodySizeOffset = 4
	// allocationBytes is the most that is allocated for bytes that haven't arrived, and the largest buffer that is reused.
	allocationBytes = 64 << 10
)

// ErrTooLarge reports that the incomplete commands of a connection exceed the reader's limit.
var ErrTooLarge = errors.New("amqp: the frames exceed the size limit")

// Reader reads the commands of one direction of a connection, after its protocol header.
type Reader struct {
	source   *bufio.Reader
	maxBytes int
	buffer   []byte
	// partialCommands holds the commands whose content is incomplete, because the frames of different channels can interleave.
	partialCommands  map[uint16]partialCommand
	partialByteCount int
}

type partialCommand struct {
	Command
	hasContentHeader   bool
	remainingBodyBytes uint64
}

// NewReader returns a reader that buffers at most maxBytes for all channels together.
func NewReader(source *bufio.Reader, maxBytes int) *Reader {
	return &Reader{source: source, maxBytes: maxBytes, partialCommands: map[uint16]partialCommand{}}
}

// ReadCommand returns the next complete command. Its Wire is valid until the next call.
func (r *Reader) ReadCommand() (Command, error) {
	for {
		header, err := r.source.Peek(frameHeaderBytes)
		if err != nil {
			return Command{}, err
		}
		frameType, channel := header[0], binary.BigEndian.Uint16(header[1:])
		frameBytes := frameHeaderBytes + int64(binary.BigEndian.Uint32(header[3:])) + 1
		if frameBytes > int64(r.maxBytes-r.partialByteCount) {
			return Command{}, ErrTooLarge
		}
		command, isPartial := r.partialCommands[channel]
		if !isPartial {
			command.Channel, command.Wire, r.buffer = channel, r.buffer[:0], nil
		}
		frameOffset := len(command.Wire)
		if command.Wire, err = r.readFrame(command.Wire, int(frameBytes)); err != nil {
			return Command{}, err
		}
		isComplete, isValid := command.addFrame(frameType, command.Wire[frameOffset+frameHeaderBytes:len(command.Wire)-1])
		if !isValid || command.Wire[len(command.Wire)-1] != frameEnd {
			return Command{}, fmt.Errorf("amqp: malformed or unexpected frame of type %d on channel %d", frameType, channel)
		}
		if !isComplete {
			r.partialCommands[channel], r.partialByteCount = command, r.partialByteCount+int(frameBytes)
			continue
		}
		delete(r.partialCommands, channel)
		if r.partialByteCount -= frameOffset; cap(command.Wire) <= allocationBytes {
			r.buffer = command.Wire
		}
		return command.Command, nil
	}
}

// readFrame appends the next frameBytes bytes of the source to wire.
func (r *Reader) readFrame(wire []byte, frameBytes int) (_ []byte, err error) {
	for endOffset := len(wire) + frameBytes; len(wire) < endOffset && err == nil; {
		offset, size := len(wire), min(endOffset-len(wire), allocationBytes)
		wire = slices.Grow(wire, size)[:offset+size]
		_, err = io.ReadFull(r.source, wire[offset:])
	}
	return wire, err
}

func (c *partialCommand) addFrame(frameType byte, payload []byte) (isComplete, isValid bool) {
	switch {
	case c.Method == 0 && frameType == heartbeatFrame:
		return true, true
	case c.Method == 0:
		isValid = frameType == methodFrame && c.decodeMethod(payload)
		return !c.Method.hasContent(), isValid
	case !c.hasContentHeader && frameType == contentHeaderFrame && len(payload) >= bodySizeOffset+8:
		c.hasContentHeader, c.remainingBodyBytes = true, binary.BigEndian.Uint64(payload[bodySizeOffset:])
	case c.hasContentHeader && frameType == contentBodyFrame && uint64(len(payload)) <= c.remainingBodyBytes:
		c.remainingBodyBytes -= uint64(len(payload))
	default:
		return false, false
	}
	return c.remainingBodyBytes == 0, true
}
