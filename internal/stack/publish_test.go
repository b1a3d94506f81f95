package stack

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/stack/publisher"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/testenv"
)

func TestPublisherConfirmsOnlyAMessageThatReachesItsQueue(t *testing.T) {
	testenv.RequireProgram(t, "rabbitmq-server")
	const source = "service: {env: {URL: '${amqp.url}'}, run: 'unused ${port}'}\noperations: {pay: {publish-to: orders}}"
	parsedTarget, err := target.ParseContent("test", t.TempDir(), []byte(source))
	require.NoError(t, err)
	var channel *amqp.Channel
	resources, err := NewSharedResources(parsedTarget, Options{Handler: func(env map[string]string) http.Handler {
		connection, err := amqp.Dial(env["URL"])
		require.NoError(t, err)
		channel, err = connection.Channel()
		require.NoError(t, err)
		_, err = channel.QueueDeclare("orders", true, false, false, false, nil)
		require.NoError(t, err)
		return http.NotFoundHandler()
	}})
	require.NoError(t, err)
	defer resources.Close()
	s, err := resources.StartStack(t.Context(), nil)
	require.NoError(t, err)
	defer s.Close()
	postMessage := func(message publisher.Message) string {
		body, err := json.Marshal(message)
		require.NoError(t, err)
		response, err := s.DirectClient.Post("http://"+s.instances[0].GetPublisherAddress(), "", bytes.NewReader(body))
		require.NoError(t, err)
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.Status + " " + string(body)
	}

	assert.Equal(t, "202 Accepted ", postMessage(publisher.Message{Queue: "orders", ID: "k1", Headers: map[string]string{"x-tenant": "a"}, Body: []byte("{}")}))
	require.ErrorIs(t, s.instances[0].checkConsumer(), errNoConsumer)
	delivery, _, err := channel.Get("orders", true)
	require.NoError(t, err)
	require.NoError(t, s.instances[0].checkConsumer())
	assert.Equal(t, amqp.Publishing{MessageId: "k1", DeliveryMode: amqp.Persistent, Headers: amqp.Table{"x-tenant": "a"}, Body: []byte("{}")},
		amqp.Publishing{MessageId: delivery.MessageId, DeliveryMode: delivery.DeliveryMode, Headers: delivery.Headers, Body: delivery.Body})

	assert.Equal(t, "503 Service Unavailable the queue \"ordres\" doesn't exist\n", postMessage(publisher.Message{Queue: "ordres"}))
	gateway, err := s.connectPublisher(t.Context())
	require.NoError(t, err)
	require.ErrorContains(t, waitForQueue(t.Context(), gateway, "ordres", 0), `the queue "ordres" doesn't exist 0s after the service became ready`)
}
