package amqpwire

import "encoding/binary"

// Method is a class id in the upper 16 bits, and a method id in the lower 16 bits.
type Method uint32

// The methods that a link interprets. BasicNack and ConfirmSelect are RabbitMQ's extensions.
const (
	ConnectionClose Method = 10<<16 | 50
	ChannelOpenOK   Method = 20<<16 | 11
	ChannelFlow     Method = 20<<16 | 20
	ChannelFlowOK   Method = 20<<16 | 21
	ChannelClose    Method = 20<<16 | 40
	ChannelCloseOK  Method = 20<<16 | 41
	BasicConsume    Method = 60<<16 | 20
	BasicConsumeOK  Method = 60<<16 | 21
	BasicCancelOK   Method = 60<<16 | 31
	BasicPublish    Method = 60<<16 | 40
	BasicReturn     Method = 60<<16 | 50
	BasicDeliver    Method = 60<<16 | 60
	BasicGet        Method = 60<<16 | 70
	BasicGetOK      Method = 60<<16 | 71
	BasicGetEmpty   Method = 60<<16 | 72
	BasicAck        Method = 60<<16 | 80
	BasicReject     Method = 60<<16 | 90
	BasicNack       Method = 60<<16 | 120
	ConfirmSelect   Method = 85<<16 | 10
	TxSelect        Method = 90<<16 | 10
	TxCommit        Method = 90<<16 | 20
	TxCommitOK      Method = 90<<16 | 21
)

func (m Method) hasContent() bool {
	return m == BasicPublish || m == BasicReturn || m == BasicDeliver || m == BasicGetOK
}

// Command is a method with its content, or a heartbeat. The arguments that its method lacks are zero.
type Command struct {
	// Wire holds the command's frames.
	Wire    []byte
	Channel uint16
	// Method is 0 for a heartbeat.
	Method Method

	Exchange, RoutingKey, Queue, ConsumerTag string
	DeliveryTag                              uint64
	ReplyCode                                uint16

	IsMultiple, IsRedelivered, IsNoAck, IsNoWait, ShouldRequeue bool
}

// decodeMethod reports whether payload contains every argument that Command has a field for.
func (c *Command) decodeMethod(payload []byte) (isComplete bool) {
	const reservedFieldBytes = 2
	d := argumentDecoder{remainingBytes: payload}
	switch c.Method = Method(d.readInteger(4)); c.Method {
	case ConnectionClose, ChannelClose:
		c.ReplyCode = uint16(d.readInteger(2))
	case BasicConsume:
		d.readBytes(reservedFieldBytes)
		c.Queue, c.ConsumerTag = d.readString(), d.readString()
		flags := d.readInteger(1)
		c.IsNoAck, c.IsNoWait = flags&2 != 0, flags&8 != 0
	case BasicConsumeOK, BasicCancelOK:
		c.ConsumerTag = d.readString()
	case BasicPublish:
		d.readBytes(reservedFieldBytes)
		c.Exchange, c.RoutingKey = d.readString(), d.readString()
	case BasicDeliver:
		c.ConsumerTag, c.DeliveryTag, c.IsRedelivered = d.readString(), d.readInteger(8), d.readInteger(1)&1 != 0
	case BasicGet:
		d.readBytes(reservedFieldBytes)
		c.Queue, c.IsNoAck = d.readString(), d.readInteger(1)&1 != 0
	case BasicGetOK:
		c.DeliveryTag, c.IsRedelivered = d.readInteger(8), d.readInteger(1)&1 != 0
	case BasicReject:
		c.DeliveryTag, c.ShouldRequeue = d.readInteger(8), d.readInteger(1)&1 != 0
	case BasicAck, BasicNack:
		c.DeliveryTag = d.readInteger(8)
		flags := d.readInteger(1)
		c.IsMultiple, c.ShouldRequeue = flags&1 != 0, c.Method == BasicNack && flags&2 != 0
	}
	return !d.isTruncated
}

// argumentDecoder returns zero values once it has reached the end of a method's payload.
type argumentDecoder struct {
	remainingBytes []byte
	isTruncated    bool
}

func (d *argumentDecoder) readBytes(byteCount int) (data []byte) {
	if d.isTruncated = d.isTruncated || byteCount > len(d.remainingBytes); !d.isTruncated {
		data, d.remainingBytes = d.remainingBytes[:byteCount], d.remainingBytes[byteCount:]
	}
	return data
}

func (d *argumentDecoder) readInteger(byteCount int) (value uint64) {
	for _, b := range d.readBytes(byteCount) {
		value = value<<8 | uint64(b)
	}
	return value
}

func (d *argumentDecoder) readString() string { return string(d.readBytes(int(d.readInteger(1)))) }

// AppendConfirm appends a basic.ack or basic.nack of the single publish with deliveryTag.
func AppendConfirm(wire []byte, channel uint16, method Method, deliveryTag uint64) []byte {
	return appendMethodFrame(wire, channel, method, append(binary.BigEndian.AppendUint64(nil, deliveryTag), 0))
}

// EncodeFlow returns a channel.flow with active=true, which changes nothing on an active channel.
func EncodeFlow(channel uint16) []byte {
	return appendMethodFrame(nil, channel, ChannelFlow, []byte{1})
}

// EncodeConnectionClose returns a connection.close that no method has caused. replyText must not exceed 255 bytes.
func EncodeConnectionClose(replyCode uint16, replyText string) []byte {
	arguments := append(binary.BigEndian.AppendUint16(nil, replyCode), byte(len(replyText)))
	return appendMethodFrame(nil, 0, ConnectionClose, binary.BigEndian.AppendUint32(append(arguments, replyText...), 0))
}

func appendMethodFrame(wire []byte, channel uint16, method Method, arguments []byte) []byte {
	return appendFrame(wire, methodFrame, channel, append(binary.BigEndian.AppendUint32(nil, uint32(method)), arguments...))
}

func appendFrame(wire []byte, frameType byte, channel uint16, payload []byte) []byte {
	wire = binary.BigEndian.AppendUint16(append(wire, frameType), channel)
	wire = binary.BigEndian.AppendUint32(wire, uint32(len(payload)))
	return append(append(wire, payload...), frameEnd)
}
