package link

import (
	"bytes"
	"context"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/testenv"
)

const (
	testQueue                            = "jobs"
	publishName, deliverName             = "basic.publish jobs", "basic.deliver jobs"
	ackName, getName                     = "basic.ack jobs", "basic.get jobs"
	confirmedPublish, unconfirmedPublish = publishName + " => basic.ack", publishName + " => sent"
)

// amqpFixture is a link to a virtual host of its own, which has testQueue.
type amqpFixture struct {
	*testLink
	url string
	// directChannel bypasses the link, and is in confirm mode.
	directChannel *amqp.Channel
}

func newAMQPFixture(t *testing.T, server *localdb.RabbitMQ) *amqpFixture {
	virtualHost, err := server.CreateVirtualHost(t.Context())
	require.NoError(t, err)
	f := &amqpFixture{testLink: newTestLink(t, AMQP, server.DialContext)}
	f.url = server.FormatURL(f.Addr().String(), virtualHost)
	f.directChannel = f.openChannel(f.openConnection(server.FormatURL(server.GetAddress(), virtualHost)))
	_, err = f.directChannel.QueueDeclare(testQueue, true, false, false, false, nil)
	require.NoError(t, err)
	require.NoError(t, f.directChannel.Confirm(false))
	return f
}

func (f *amqpFixture) openConnection(url string) *amqp.Connection {
	connection, err := amqp.Dial(url)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { connection.Close() })
	return connection
}

func (f *amqpFixture) openChannel(connection *amqp.Connection) *amqp.Channel {
	channel, err := connection.Channel()
	require.NoError(f.t, err)
	return channel
}

func (f *amqpFixture) openLinkChannel() *amqp.Channel { return f.openChannel(f.openConnection(f.url)) }

func (f *amqpFixture) openConfirmChannel() *amqp.Channel {
	channel := f.openLinkChannel()
	require.NoError(f.t, channel.Confirm(false))
	return channel
}

// publishBody returns nil unless the channel is in confirm mode.
func (f *amqpFixture) publishBody(channel *amqp.Channel, body string) *amqp.DeferredConfirmation {
	confirmation, err := channel.PublishWithDeferredConfirm("", testQueue, false, false, amqp.Publishing{Body: []byte(body)})
	require.NoError(f.t, err)
	return confirmation
}

func (f *amqpFixture) waitForConfirm(confirmation *amqp.DeferredConfirmation) (isAcked bool) {
	waitForSignal(f.t, confirmation.Done())
	return confirmation.Acked()
}

func (f *amqpFixture) enqueueBodies(bodies ...string) {
	for _, body := range bodies {
		require.True(f.t, f.waitForConfirm(f.publishBody(f.directChannel, body)))
	}
}

func (f *amqpFixture) startConsumer(channel *amqp.Channel) <-chan amqp.Delivery {
	deliveries, err := channel.Consume(testQueue, "", false, false, false, false, nil)
	require.NoError(f.t, err)
	return deliveries
}

// drainQueue returns the bodies that are ready in the queue.
func (f *amqpFixture) drainQueue() (bodies []string) {
	for {
		delivery, isFound, err := f.directChannel.Get(testQueue, true)
		if require.NoError(f.t, err); !isFound {
			return bodies
		}
		bodies = append(bodies, string(delivery.Body))
	}
}

func TestAMQP(t *testing.T) {
	testenv.RequireProgram(t, "rabbitmq-server")
	server, err := localdb.StartRabbitMQ(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	for name, runTest := range map[string]func(*testing.T, *amqpFixture){
		"names and responses":        testAMQPNamesAndResponses,
		"pipelined confirms":         testAMQPPipelinedConfirms,
		"rejected publish":           testAMQPRejectedPublish,
		"dropped and lost publishes": testAMQPDroppedAndLostPublishes,
		"held confirm":               testAMQPHeldConfirm,
		"channel error":              testAMQPChannelError,
		"transaction":                testAMQPTransaction,
		"faults at a delivery":       testAMQPFaultsAtDelivery,
		"held delivery":              testAMQPHeldDelivery,
		"faults at an ack":           testAMQPFaultsAtAck,
	} {
		t.Run(name, func(t *testing.T) { runTest(t, newAMQPFixture(t, server)) })
	}
}

func testAMQPNamesAndResponses(t *testing.T, f *amqpFixture) {
	connection := f.openConnection(f.url)
	publisher, consumer := f.openChannel(connection), f.openChannel(connection)
	require.NoError(t, publisher.Publish("amq.topic", "order.8f3a91.paid", false, false, amqp.Publishing{}))
	f.expectMessages("basic.publish amq.topic order.?.paid => sent")
	assert.False(t, f.HasConsumer())
	_, _, err := consumer.Get(testQueue, false)
	require.NoError(t, err)
	f.expectMessages(getName + " => empty (empty)")
	assert.True(t, f.HasConsumer())

	largeBody := string(bytes.Repeat([]byte("x"), 1<<20))
	f.enqueueBodies(largeBody, "b", "c")
	firstDelivery, _, err := consumer.Get(testQueue, false)
	require.NoError(t, err)
	assert.Equal(t, largeBody, string(firstDelivery.Body))
	deliveries := f.startConsumer(consumer)
	secondDelivery, thirdDelivery := waitForSignal(t, deliveries), waitForSignal(t, deliveries)
	require.NoError(t, secondDelivery.Ack(true))
	require.NoError(t, thirdDelivery.Nack(false, true))
	require.NoError(t, waitForSignal(t, deliveries).Reject(false))
	for _, expected := range []struct {
		line         string
		unackedDelta int
	}{
		{getName + " => delivered", 1}, {deliverName + " => delivered", 1}, {deliverName + " => delivered", 1}, {ackName + " => sent", -2},
		{"basic.nack jobs => sent", 0}, {deliverName + " => redelivered", 0}, {"basic.reject jobs => sent", -1},
	} {
		actual := f.waitForMessage()
		require.Equal(t, expected.line, actual.String())
		assert.Equal(t, expected.unackedDelta, actual.response.UnackedDelta, expected.line)
	}
}

func testAMQPPipelinedConfirms(t *testing.T, f *amqpFixture) {
	const publishCount = 200
	connection := f.openConnection(f.url)
	channels := []*amqp.Channel{f.openChannel(connection), f.openChannel(connection)}
	for _, channel := range channels {
		require.NoError(t, channel.Confirm(false))
	}
	for index := range publishCount {
		f.publishBody(channels[index%2], "a")
	}
	for range publishCount {
		require.Equal(t, confirmedPublish, f.waitForMessage().String())
	}
}

func testAMQPRejectedPublish(t *testing.T, f *amqpFixture) {
	channel := f.openConfirmChannel()
	f.queueScripts(publishName, nil, rejectRequest, nil, rejectRequest)
	var confirmations []*amqp.DeferredConfirmation
	for _, body := range []string{"a", "b", "c", "d", "e", "f"} {
		confirmations = append(confirmations, f.publishBody(channel, body))
	}
	for index, isAckExpected := range []bool{true, false, true, false, true, true} {
		assert.Equal(t, isAckExpected, f.waitForConfirm(confirmations[index]), "publish %d", index)
	}
	assert.Equal(t, []string{"a", "c", "e", "f"}, f.drainQueue())
}

func testAMQPDroppedAndLostPublishes(t *testing.T, f *amqpFixture) {
	f.queueScripts(publishName, dropRequest, loseResponse, loseResponse)
	assert.False(t, f.waitForConfirm(f.publishBody(f.openConfirmChannel(), "dropped")))
	f.expectMessages(publishName + " => none")
	assert.False(t, f.waitForConfirm(f.publishBody(f.openConfirmChannel(), "confirm lost")))
	f.expectMessages(confirmedPublish)
	f.publishBody(f.openLinkChannel(), "no confirm")
	f.expectMessages(unconfirmedPublish)
	assert.Equal(t, []string{"confirm lost", "no confirm"}, f.drainQueue())
}

func testAMQPHeldConfirm(t *testing.T, f *amqpFixture) {
	gate := newScriptGate()
	f.queueScripts(publishName, func(exchange Exchange) {
		_, _ = exchange.DeliverRequest(context.Background())
		gate.wrapScript(Exchange.ForwardResponse)(exchange)
	})
	confirmation := f.publishBody(f.openConfirmChannel(), "a")
	waitForSignal(t, gate.blockedSignal)
	assert.Equal(t, []string{"a"}, f.drainQueue())
	assert.False(t, isClosed(confirmation.Done()))
	close(gate.releaseSignal)
	assert.True(t, f.waitForConfirm(confirmation))
}

func testAMQPChannelError(t *testing.T, f *amqpFixture) {
	connection := f.openConnection(f.url)
	f.queueScripts("basic.publish missing jobs", forwardMessage)
	channel := f.openChannel(connection)
	closeErrors := channel.NotifyClose(make(chan *amqp.Error, 1))
	require.NoError(t, channel.Publish("missing", testQueue, false, false, amqp.Publishing{}))
	assert.Equal(t, amqp.NotFound, waitForSignal(t, closeErrors).Code)
	f.expectMessages("basic.publish missing jobs => ERROR 404")
	f.publishBody(f.openChannel(connection), "a")
	f.expectMessages(unconfirmedPublish)
}

func testAMQPTransaction(t *testing.T, f *amqpFixture) {
	const commitName = "tx.commit after " + publishName
	f.queueScripts(commitName, rejectRequest, loseResponse)
	commitBody := func(body string) error {
		channel := f.openLinkChannel()
		require.NoError(t, channel.Tx())
		require.NoError(t, channel.TxCommit())
		f.publishBody(channel, body)
		require.True(t, f.waitForMessage().response.IsInTransaction)
		return channel.TxCommit()
	}
	require.ErrorContains(t, commitBody("rejected"), "CONNECTION_FORCED")
	f.expectMessages(commitName + " => none")
	require.Error(t, commitBody("response lost"))
	f.expectMessages(commitName + " => OK")
	assert.Equal(t, []string{"response lost"}, f.drainQueue())
}

func testAMQPFaultsAtDelivery(t *testing.T, f *amqpFixture) {
	isReceived := make(chan struct{})
	f.queueScripts(deliverName, dropRequest, func(exchange Exchange) {
		_, _ = exchange.DeliverRequest(context.Background())
		<-isReceived
		exchange.CloseConnection(true)
	})
	deliveries := f.startConsumer(f.openLinkChannel())
	f.enqueueBodies("a")
	assert.Empty(t, waitForSignal(t, deliveries).Body, "the connection must close before the dropped delivery arrives")

	delivery := waitForSignal(t, f.startConsumer(f.openLinkChannel()))
	require.NoError(t, delivery.Ack(false))
	close(isReceived)
	assert.Equal(t, "a", string(delivery.Body))
	assert.True(t, waitForSignal(t, f.startConsumer(f.directChannel)).Redelivered, "the ack must not reach the broker")
}

func testAMQPHeldDelivery(t *testing.T, f *amqpFixture) {
	gate, channel := newScriptGate(), f.openLinkChannel()
	f.queueScripts(deliverName, gate.wrapScript(forwardMessage))
	deliveries := f.startConsumer(channel)
	f.enqueueBodies("a")
	waitForSignal(t, gate.blockedSignal)
	require.NoError(t, channel.Publish("", "other", false, false, amqp.Publishing{}))
	f.expectMessages("basic.publish other => sent")
	close(gate.releaseSignal)
	delivery := waitForSignal(t, deliveries)
	f.expectMessages(deliverName + " => delivered")
	require.NoError(t, delivery.Ack(false))
	f.expectMessages(ackName + " => sent")
}

func testAMQPFaultsAtAck(t *testing.T, f *amqpFixture) {
	f.queueScripts(ackName, dropRequest, loseResponse)
	f.enqueueBodies("a")
	for _, isRedeliveryExpected := range []bool{false, true} {
		deliveries := f.startConsumer(f.openLinkChannel())
		delivery := waitForSignal(t, deliveries)
		assert.Equal(t, isRedeliveryExpected, delivery.Redelivered)
		require.NoError(t, delivery.Ack(false))
		assert.Empty(t, waitForSignal(t, deliveries).Body)
	}
	f.enqueueBodies("b")
	assert.Equal(t, "b", string(waitForSignal(t, f.startConsumer(f.directChannel)).Body))
}

func TestAMQPLinkForwardsAnotherProtocolUndecoded(t *testing.T) {
	const version1Bytes = "AMQP\x00\x01\x00\x00 is not a frame"
	proxy := newTestLink(t, AMQP, startTCPServer(t, echoBytes))
	expectRead(t, proxy.openSocketAndWrite(version1Bytes), version1Bytes)
	proxy.expectMessages()
}
