package amqpwire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testMaxBytes = 1 << 10

var heartbeat = appendFrame(nil, heartbeatFrame, 0, nil)

// encodePublishStart returns the method frame and the content header of a publish with a body of bodyBytes.
func encodePublishStart(channel uint16, bodyBytes uint64) []byte {
	wire := appendMethodFrame(nil, channel, BasicPublish, []byte("\x00\x00\x04shop\x04paid\x00"))
	return appendFrame(wire, contentHeaderFrame, channel, append(binary.BigEndian.AppendUint64([]byte{0, 60, 0, 0}, bodyBytes), 0, 0))
}

func encodeBody(channel uint16, body string) []byte {
	return appendFrame(nil, contentBodyFrame, channel, []byte(body))
}

// readCommands reads wire one byte at a time, up to the first error.
func readCommands(wire []byte) (commands []Command, err error) {
	reader := NewReader(bufio.NewReader(iotest.OneByteReader(bytes.NewReader(wire))), testMaxBytes)
	for {
		command, err := reader.ReadCommand()
		if err != nil {
			return commands, err
		}
		command.Wire = bytes.Clone(command.Wire)
		commands = append(commands, command)
	}
}

func TestInterleavedContentIsReassembled(t *testing.T) {
	nack := appendMethodFrame(nil, 3, BasicNack, []byte{0, 0, 0, 0, 0, 0, 1, 2, 3})
	commands, err := readCommands(slices.Concat(encodePublishStart(1, 4), encodeBody(1, "ab"), encodePublishStart(2, 0), heartbeat, nack, encodeBody(1, "cd")))
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []Command{
		{Wire: encodePublishStart(2, 0), Channel: 2, Method: BasicPublish, Exchange: "shop", RoutingKey: "paid"},
		{Wire: heartbeat},
		{Wire: nack, Channel: 3, Method: BasicNack, DeliveryTag: 258, IsMultiple: true, ShouldRequeue: true},
		{Wire: slices.Concat(encodePublishStart(1, 4), encodeBody(1, "ab"), encodeBody(1, "cd")), Channel: 1, Method: BasicPublish, Exchange: "shop", RoutingKey: "paid"},
	}, commands)
}

func TestMalformedFrameIsRejected(t *testing.T) {
	for name, wire := range map[string][]byte{
		"wrong end octet":       append(bytes.Clone(heartbeat[:frameHeaderBytes]), 0),
		"truncated arguments":   appendMethodFrame(nil, 1, BasicAck, []byte{1}),
		"body without a method": encodeBody(1, "a"),
		"oversized body":        slices.Concat(encodePublishStart(1, 1), encodeBody(1, "ab")),
		"method within content": slices.Concat(encodePublishStart(1, 1), EncodeFlow(1)),
	} {
		_, err := readCommands(wire)
		assert.ErrorContains(t, err, "malformed or unexpected frame", name)
	}
}

func TestLimitCoversIncompleteCommandsOfAllChannels(t *testing.T) {
	body := string(make([]byte, testMaxBytes/2))
	commands, err := readCommands(bytes.Repeat(slices.Concat(encodePublishStart(1, testMaxBytes/2), encodeBody(1, body)), 5))
	require.ErrorIs(t, err, io.EOF)
	assert.Len(t, commands, 5)
	_, err = readCommands(slices.Concat(encodePublishStart(1, 1<<40), encodeBody(1, body), encodePublishStart(2, 1<<40), encodeBody(2, body)))
	require.ErrorIs(t, err, ErrTooLarge)
	_, err = readCommands([]byte{methodFrame, 0, 1, 0xff, 0xff, 0xff, 0xff})
	require.ErrorIs(t, err, ErrTooLarge)
}

// FuzzReadCommand checks that the commands contain no more bytes than the input, and that each command's frames decode to that command.
func FuzzReadCommand(f *testing.F) {
	f.Add(slices.Concat(encodePublishStart(1, 2), heartbeat, EncodeFlow(2), encodeBody(1, "ab")))
	f.Add(slices.Concat(AppendConfirm(nil, 1, BasicAck, 7), EncodeConnectionClose(320, "forced")))
	f.Add(appendMethodFrame(nil, 1, BasicConsume, []byte("\x00\x00\x01q\x01t\x0a")))
	f.Fuzz(func(t *testing.T, wire []byte) {
		commands, _ := readCommands(wire)
		byteCount := 0
		for _, command := range commands {
			byteCount += len(command.Wire)
			decodedCommands, err := readCommands(command.Wire)
			require.ErrorIs(t, err, io.EOF)
			require.Equal(t, []Command{command}, decodedCommands)
		}
		require.LessOrEqual(t, byteCount, len(wire))
	})
}
