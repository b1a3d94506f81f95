package link

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/paytwice/paytwice/internal/link/amqpwire"
)

// AMQP is AMQP 0-9-1 with RabbitMQ's extensions. A message is a publish with its confirm, a delivery, an ack, nack or reject,
// a basic.get or a tx.commit.
const AMQP Protocol = "amqp"

var amqpSpec = protocolSpec{
	newCodec: func(c *connection) protocolCodec {
		return &amqpCodec{connection: c, channels: map[uint16]*amqpChannel{}}
	},
	addressHelp: "host:port of RabbitMQ. Publishes, confirms, deliveries and acks get faults.",
}

// amqpCodec decodes both directions of a connection, and correlates the responses of each channel.
type amqpCodec struct {
	connection *connection
	// requestReader is nil until the protocol header has been read. lastCommand is its last result.
	requestReader *amqpwire.Reader
	lastCommand   amqpwire.Command
	// isPassthrough means that the client uses another protocol, such as AMQP 1.0 or TLS.
	isPassthrough atomic.Bool
	// heldDelivery is the exchange of a delivery that has reached the client, whose later commands are withheld.
	heldDelivery atomic.Pointer[amqpExchange]

	mu sync.Mutex
	// channels holds the channels that are open at the broker.
	channels map[uint16]*amqpChannel
}

// withChannel calls access under the lock if the channel is open.
func (c *amqpCodec) withChannel(id uint16, access func(*amqpChannel)) (isOpen bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	channel, isOpen := c.channels[id]
	if isOpen {
		access(channel)
	}
	return isOpen
}

func (c *amqpCodec) readRequest() (m *message, err error) {
	if source := c.connection.requestReader; c.requestReader == nil {
		m = &message{isOneWay: true}
		if header, _ := source.Peek(len(amqpwire.ProtocolHeader)); string(header) == amqpwire.ProtocolHeader && !c.isPassthrough.Load() {
			c.requestReader = amqpwire.NewReader(source, MaxStoreBytes)
			m.wire, err = readAvailableBytes(source, len(header))
		} else {
			c.isPassthrough.Store(true)
			m.wire, err = readAvailableBytes(source, chunkBytes)
		}
		return m, err
	}
	if c.lastCommand, err = c.requestReader.ReadCommand(); err != nil {
		return nil, err
	}
	if exchange := c.heldDelivery.Load(); exchange != nil {
		c.connection.senderReader.runWithReadAhead(func() { <-exchange.releaseSignal })
	}
	m = &message{wire: c.lastCommand.Wire, isOneWay: true}
	c.withChannel(c.lastCommand.Channel, func(channel *amqpChannel) { m.request = channel.trackRequest(&c.lastCommand) })
	if c.lastCommand.Method == amqpwire.BasicConsume || c.lastCommand.Method == amqpwire.BasicGet {
		c.connection.isConsumer.Store(true)
	}
	return m, nil
}

func (c *amqpCodec) dispatchMessage(m *message, script Script) {
	if script == nil {
		c.forwardRequest(m, nil)
		return
	}
	c.connection.receiver.Load().requestWriter.flushBuffer()
	c.connection.senderReader.runWithReadAhead(func() { c.runScript(m, nil, script) })
}

// forwardRequest sends lastCommand, whose message is m, to the broker. The response goes to exchange, or to m's observer if exchange is nil.
func (c *amqpCodec) forwardRequest(m *message, exchange *amqpExchange) {
	command, writer := &c.lastCommand, &c.connection.receiver.Load().requestWriter
	request, isPending := amqpRequest{message: m, exchange: exchange}, false
	c.withChannel(command.Channel, func(channel *amqpChannel) { isPending = channel.addRequest(command, &request) })
	_ = writer.writeBytes(m.wire) // The writer is never suspended, so the write can't fail.
	switch {
	case !isPending:
		request.completeRequest(request.oneWayResponse)
	case request.oneWayResponse != nil:
		_ = writer.writeBytes(amqpwire.EncodeFlow(command.Channel))
	}
}

func (c *amqpCodec) relayResponses(r *receiver) error {
	defer c.closeChannels()
	// The broker sends nothing before it has the client's protocol header.
	if _, err := r.responseReader.Peek(1); err != nil {
		return err
	}
	if c.isPassthrough.Load() {
		return tcpCodec{c.connection}.relayResponses(r)
	}
	for reader := amqpwire.NewReader(r.responseReader, MaxStoreBytes); !c.connection.isAborted.Load(); {
		command, err := reader.ReadCommand()
		if err == nil && command.Method == amqpwire.BasicDeliver {
			err = c.relayDelivery(&command)
		} else if err == nil {
			err = c.relayResponse(&command)
		}
		if errors.Is(err, amqpwire.ErrTooLarge) {
			return ErrTooLarge
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *amqpCodec) relayDelivery(command *amqpwire.Command) error {
	m := &message{wire: command.Wire}
	var response *Response
	c.withChannel(command.Channel, func(channel *amqpChannel) { m.request, response = channel.trackDelivery(command) })
	if script := c.connection.interceptMessage(m); script != nil {
		c.connection.responseWriter.flushBuffer()
		c.runScript(m, response, script)
		return nil
	}
	m.notifyObserver(response)
	return c.connection.responseWriter.writeBytes(m.wire)
}

// relayResponse completes the requests that command responds to, and forwards it once their scripts have released it.
func (c *amqpCodec) relayResponse(command *amqpwire.Command) error {
	result := amqpResult{wire: command.Wire}
	c.mu.Lock()
	if channel := c.channels[command.Channel]; channel != nil {
		result = channel.trackResponse(command)
	}
	switch command.Method {
	case amqpwire.ChannelOpenOK:
		c.channels[command.Channel] = &amqpChannel{consumers: map[string]amqpConsumer{}}
	case amqpwire.ChannelClose, amqpwire.ChannelCloseOK:
		delete(c.channels, command.Channel)
	}
	c.mu.Unlock()
	for _, request := range result.requests {
		request.completeRequest(result.response)
	}
	for _, request := range result.requests {
		if request.exchange != nil && result.wire != nil {
			c.connection.responseWriter.flushBuffer()
			<-request.exchange.releaseSignal
		}
	}
	return c.connection.responseWriter.writeBytes(result.wire)
}

// closeChannels completes every pending request with no response.
func (c *amqpCodec) closeChannels() {
	c.mu.Lock()
	channels := c.channels
	c.channels = nil
	c.mu.Unlock()
	for _, channel := range channels {
		for _, request := range channel.listPendingRequests() {
			request.completeRequest(nil)
		}
	}
}

// connectionForcedCode is the reply code with which a broker closes its connections when it shuts down.
const connectionForcedCode = 320

// rejectRequest returns a basic.nack for a publish that awaits a confirm. No other method has a retryable error but the connection's end.
func (c *amqpCodec) rejectRequest(m *message, _ ErrorResponse) (wire []byte, _ error) {
	if !c.isAwaitingConfirm(m) {
		return amqpwire.EncodeConnectionClose(connectionForcedCode, "CONNECTION_FORCED - broker forced connection closure with reason 'shutdown'"), nil
	}
	c.withChannel(c.lastCommand.Channel, func(channel *amqpChannel) {
		wire = amqpwire.AppendConfirm(nil, c.lastCommand.Channel, amqpwire.BasicNack, channel.clientPublishCount)
	})
	return wire, nil
}

// isAwaitingConfirm reports whether m, which a script holds, is a publish on a channel in confirm mode.
func (c *amqpCodec) isAwaitingConfirm(m *message) bool {
	return !m.request.IsOneWay && c.lastCommand.Method == amqpwire.BasicPublish
}
