package link

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/internal/link/amqpwire"
)

// amqpChannel is the state of one channel. Its codec's lock guards it.
type amqpChannel struct {
	isConfirming, isTransactional bool
	// The counts are the last sequence numbers in confirm mode. They differ once the link has rejected a publish.
	clientPublishCount, brokerPublishCount uint64
	// unconfirmedPublishes and pendingCalls are in the order of sending. The broker responds to the calls in that order.
	unconfirmedPublishes, pendingCalls []amqpRequest
	// pendingConsumers await the consume-ok that has their tag.
	pendingConsumers []amqpConsumer
	consumers        map[string]amqpConsumer
	// unackedDeliveries is sorted by tag.
	unackedDeliveries []amqpDelivery
	// lastTransactionMessage is the name of the last message since the last commit.
	lastTransactionMessage string
}

// amqpConsumer is a subscription or a basic.get.
type amqpConsumer struct {
	// queue is masked.
	queue   string
	isNoAck bool
}

type amqpDelivery struct {
	tag   uint64
	queue string
}

// amqpRequest is a command that the link has sent to the broker.
type amqpRequest struct {
	message *message
	// exchange is nil unless a script waits for the response.
	exchange *amqpExchange
	// clientTag and brokerTag are the sequence numbers of a publish in confirm mode.
	clientTag, brokerTag uint64
	// consumer is set for a basic.get.
	consumer amqpConsumer
	// oneWayResponse is the result of a message to which the broker doesn't respond.
	oneWayResponse *Response
}

func (r amqpRequest) completeRequest(response *Response) {
	if r.exchange != nil {
		r.exchange.responses <- response
	} else {
		r.message.notifyObserver(response)
	}
}

// amqpResult is the effect of a command of the broker.
type amqpResult struct {
	// requests are completed with response.
	requests []amqpRequest
	response *Response
	// wire is what the client receives. It is nil if the command responds to the link.
	wire []byte
}

var acknowledgementNames = map[amqpwire.Method]string{
	amqpwire.BasicAck: "basic.ack", amqpwire.BasicNack: "basic.nack", amqpwire.BasicReject: "basic.reject",
}

// formatAMQPName joins the words that aren't empty.
func formatAMQPName(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

func newAMQPConsumer(command *amqpwire.Command) amqpConsumer {
	return amqpConsumer{queue: maskKey(command.Queue), isNoAck: command.IsNoAck}
}

// trackRequest applies a command of the client, and returns its request, or nil if it isn't a message.
func (c *amqpChannel) trackRequest(command *amqpwire.Command) (request *Request) {
	switch command.Method {
	case amqpwire.ConfirmSelect:
		c.isConfirming = true
	case amqpwire.TxSelect:
		c.isTransactional = true
	case amqpwire.BasicConsume:
		if command.IsNoWait {
			c.consumers[command.ConsumerTag] = newAMQPConsumer(command)
		} else {
			c.pendingConsumers = append(c.pendingConsumers, newAMQPConsumer(command))
		}
	case amqpwire.BasicGet:
		request = &Request{Name: formatAMQPName("basic.get", maskKey(command.Queue))}
	case amqpwire.TxCommit:
		// An empty transaction is no message. Spring AMQP commits one after each idle receive.
		if c.lastTransactionMessage != "" {
			request, c.lastTransactionMessage = &Request{Name: "tx.commit after " + c.lastTransactionMessage}, ""
		}
	case amqpwire.BasicPublish:
		if c.isConfirming {
			c.clientPublishCount++
		}
		request = &Request{Name: formatAMQPName("basic.publish", maskKey(command.Exchange), maskKey(command.RoutingKey)), IsOneWay: !c.isConfirming}
	case amqpwire.BasicAck, amqpwire.BasicNack, amqpwire.BasicReject:
		request = &Request{Name: acknowledgementNames[command.Method], IsOneWay: true}
		if startIndex, endIndex := c.findDeliveries(command); startIndex < endIndex {
			request.Name = formatAMQPName(request.Name, c.unackedDeliveries[endIndex-1].queue)
		}
	}
	if c.isTransactional && request != nil && request.IsOneWay {
		c.lastTransactionMessage = request.Name
	}
	return request
}

// findDeliveries returns the range of unackedDeliveries that an ack, nack or reject covers.
func (c *amqpChannel) findDeliveries(command *amqpwire.Command) (startIndex, endIndex int) {
	if command.IsMultiple && command.DeliveryTag == 0 {
		return 0, len(c.unackedDeliveries)
	}
	return findTagRange(c.unackedDeliveries, command, func(delivery amqpDelivery) uint64 { return delivery.tag })
}

// findTagRange returns the range of items, which are sorted by tag, that the command's delivery tag covers.
func findTagRange[T any](items []T, command *amqpwire.Command, getTag func(T) uint64) (startIndex, endIndex int) {
	startIndex, isFound := slices.BinarySearchFunc(items, command.DeliveryTag, func(item T, tag uint64) int { return cmp.Compare(getTag(item), tag) })
	if endIndex = startIndex; isFound {
		endIndex++
	}
	if command.IsMultiple {
		startIndex = 0
	}
	return startIndex, endIndex
}

// addRequest completes the fields of a request that is about to be forwarded, and reports whether it awaits a response.
// A script's one-way message awaits the response to a channel.flow, which proves that the broker has processed the message.
func (c *amqpChannel) addRequest(command *amqpwire.Command, request *amqpRequest) (isPending bool) {
	switch command.Method {
	case amqpwire.BasicGet, amqpwire.TxCommit, amqpwire.ChannelFlow:
		request.consumer, isPending = newAMQPConsumer(command), true
	case amqpwire.BasicPublish:
		if c.isConfirming {
			c.brokerPublishCount++
			request.clientTag, request.brokerTag = c.clientPublishCount, c.brokerPublishCount
			c.unconfirmedPublishes = append(c.unconfirmedPublishes, *request)
			return true
		}
		request.oneWayResponse = &Response{Summary: "sent", IsInTransaction: c.isTransactional}
	case amqpwire.BasicAck, amqpwire.BasicNack, amqpwire.BasicReject:
		startIndex, endIndex := c.findDeliveries(command)
		c.unackedDeliveries = slices.Delete(c.unackedDeliveries, startIndex, endIndex)
		if request.oneWayResponse = (&Response{Summary: "sent", IsInTransaction: c.isTransactional}); !command.ShouldRequeue {
			request.oneWayResponse.UnackedDelta = startIndex - endIndex
		}
	}
	if isPending = isPending || request.exchange != nil; isPending {
		c.pendingCalls = append(c.pendingCalls, *request)
	}
	return isPending
}

// trackDelivery applies a basic.deliver. Its response is known at once, because the broker has already done its part.
func (c *amqpChannel) trackDelivery(command *amqpwire.Command) (*Request, *Response) {
	consumer := c.consumers[command.ConsumerTag]
	return &Request{Name: formatAMQPName("basic.deliver", consumer.queue), IsOneWay: true, IsDelivery: true}, c.addDelivery(command, consumer)
}

func (c *amqpChannel) addDelivery(command *amqpwire.Command, consumer amqpConsumer) *Response {
	response := &Response{Summary: "delivered", IsRedelivery: command.IsRedelivered}
	if !consumer.isNoAck {
		c.unackedDeliveries = append(c.unackedDeliveries, amqpDelivery{command.DeliveryTag, consumer.queue})
	}
	if command.IsRedelivered {
		response.Summary = "redelivered"
	} else if !consumer.isNoAck {
		response.UnackedDelta = 1
	}
	return response
}

// trackResponse applies a command of the broker other than a delivery.
func (c *amqpChannel) trackResponse(command *amqpwire.Command) amqpResult {
	result := amqpResult{wire: command.Wire}
	switch command.Method {
	case amqpwire.BasicConsumeOK:
		if len(c.pendingConsumers) > 0 {
			c.consumers[command.ConsumerTag], c.pendingConsumers = c.pendingConsumers[0], c.pendingConsumers[1:]
		}
	case amqpwire.BasicCancelOK:
		delete(c.consumers, command.ConsumerTag)
	case amqpwire.BasicAck, amqpwire.BasicNack:
		return c.trackConfirm(command)
	case amqpwire.BasicGetOK, amqpwire.BasicGetEmpty, amqpwire.TxCommitOK, amqpwire.ChannelFlowOK:
		if len(c.pendingCalls) > 0 {
			return c.completeCall(command)
		}
	case amqpwire.ChannelClose:
		result.requests, result.response = c.listPendingRequests(), &Response{Summary: "ERROR " + strconv.Itoa(int(command.ReplyCode))}
	case amqpwire.ChannelCloseOK:
		result.requests = c.listPendingRequests()
	}
	return result
}

func (c *amqpChannel) trackConfirm(command *amqpwire.Command) amqpResult {
	startIndex, endIndex := findTagRange(c.unconfirmedPublishes, command, func(request amqpRequest) uint64 { return request.brokerTag })
	result := amqpResult{
		requests: slices.Clone(c.unconfirmedPublishes[startIndex:endIndex]), response: &Response{Summary: acknowledgementNames[command.Method]}, wire: command.Wire,
	}
	c.unconfirmedPublishes = slices.Delete(c.unconfirmedPublishes, startIndex, endIndex)
	if slices.ContainsFunc(result.requests, func(request amqpRequest) bool { return request.clientTag != request.brokerTag }) {
		// A confirm with `multiple` would cover the publish that the link has rejected.
		result.wire = nil
		for _, request := range result.requests {
			result.wire = amqpwire.AppendConfirm(result.wire, command.Channel, command.Method, request.clientTag)
		}
	}
	return result
}

func (c *amqpChannel) completeCall(command *amqpwire.Command) amqpResult {
	result := amqpResult{requests: c.pendingCalls[:1:1], response: &Response{Summary: "OK"}, wire: command.Wire}
	c.pendingCalls = c.pendingCalls[1:]
	switch request := result.requests[0]; {
	case request.oneWayResponse != nil:
		result.response, result.wire = request.oneWayResponse, nil
	case command.Method == amqpwire.BasicGetOK:
		result.response = c.addDelivery(command, request.consumer)
	case command.Method == amqpwire.BasicGetEmpty:
		result.response = &Response{Summary: "empty", IsEmpty: true}
	}
	return result
}

func (c *amqpChannel) listPendingRequests() []amqpRequest {
	return slices.Concat(c.unconfirmedPublishes, c.pendingCalls)
}
