// Package publisher is an HTTP gateway that publishes each request as a persistent AMQP message. A client link in front of it
// injects every client fault into the operations with `publish-to`, as if another service were their unreliable producer.
package publisher

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"

	amqp "github.com/rabbitmq/amqp091-go"
)

// ErrNoQueue is wrapped by the error for a queue that doesn't exist.
var ErrNoQueue = errors.New("doesn't exist")

// Message is the JSON body of a request to the gateway.
type Message struct {
	Queue, ID, ContentType, ContentEncoding string
	// Headers keep the case of their names, which HTTP headers wouldn't.
	Headers map[string]string
	Body    []byte
}

// Publisher is a connection to one virtual host. It is safe for concurrent use.
type Publisher struct{ connection *amqp.Connection }

// Connect opens a connection with dial, and takes only the credentials and the virtual host from url.
func Connect(ctx context.Context, url string, dial func(context.Context) (net.Conn, error)) (*Publisher, error) {
	connection, err := amqp.DialConfig(url, amqp.Config{Dial: func(string, string) (net.Conn, error) { return dial(ctx) }})
	if err != nil {
		return nil, fmt.Errorf("connect to RabbitMQ: %w", err)
	}
	return &Publisher{connection}, nil
}

// Close closes the connection.
func (p *Publisher) Close() error { return p.connection.Close() }

// CheckQueue returns an error unless the queue exists.
func (p *Publisher) CheckQueue(queue string) error {
	channel, err := p.connection.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	_, err = channel.QueueDeclarePassive(queue, false, false, false, false, nil)
	if brokerErr, isFromBroker := errors.AsType[*amqp.Error](err); isFromBroker && brokerErr.Code == amqp.NotFound {
		return newNoQueueError(queue)
	} else if isFromBroker && brokerErr.Code == amqp.ResourceLocked {
		return nil // The queue is exclusive to its consumer's connection.
	}
	return err
}

func newNoQueueError(queue string) error { return fmt.Errorf("the queue %q %w", queue, ErrNoQueue) }

// ServeHTTP responds with 202 once the broker has confirmed that the message is in its queue, and otherwise with 503.
func (p *Publisher) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var message Message
	if err := json.NewDecoder(request.Body).Decode(&message); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	} else if err := p.publishMessage(request.Context(), message); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		w.WriteHeader(http.StatusAccepted)
	}
}

// publishMessage uses a channel of its own, so that a basic.return can only concern this message.
func (p *Publisher) publishMessage(ctx context.Context, message Message) error {
	channel, err := p.connection.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	if err := channel.Confirm(false); err != nil {
		return err
	}
	returns, headers := channel.NotifyReturn(make(chan amqp.Return, 1)), amqp.Table{}
	for name, value := range message.Headers {
		headers[name] = value
	}
	const isMandatory = true
	confirmation, err := channel.PublishWithDeferredConfirm("", message.Queue, isMandatory, false, amqp.Publishing{
		DeliveryMode: amqp.Persistent, MessageId: message.ID, ContentType: message.ContentType, ContentEncoding: message.ContentEncoding,
		Headers: headers, Body: message.Body,
	})
	if err != nil {
		return err
	}
	// The broker returns an unroutable message before it confirms it.
	switch isAcked, err := confirmation.WaitContext(ctx); {
	case err != nil:
		return err
	case len(returns) > 0:
		return newNoQueueError(message.Queue)
	case !isAcked:
		return fmt.Errorf("RabbitMQ didn't accept the message for the queue %q", message.Queue)
	}
	return nil
}
