package main

import (
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

func startAMQPWorkloads(ctx context.Context) ([]workload, func(), error) {
	server, err := localdb.StartRabbitMQ(ctx)
	if err != nil {
		return nil, func() {}, err
	}
	virtualHost, err := server.CreateVirtualHost(ctx)
	return []workload{{"AMQP", link.AMQP, server.GetAddress(), func(_ context.Context, proxyAddress string) (func() error, func(), error) {
		connection, err := amqp.Dial(server.FormatURL(proxyAddress, virtualHost))
		if err != nil {
			return nil, nil, err
		}
		call, err := newAMQPCall(connection)
		return call, func() { connection.Close() }, err
	}}}, func() { server.Close() }, err
}

// newAMQPCall returns a call that publishes a message to a private queue, waits for its confirm and its delivery, and acknowledges it.
func newAMQPCall(connection *amqp.Connection) (call func() error, err error) {
	channel, err := connection.Channel()
	if err != nil {
		return nil, err
	}
	queue, declareErr := channel.QueueDeclare("", false, true, true, false, nil)
	deliveries, consumeErr := channel.Consume(queue.Name, "", false, false, false, false, nil)
	return func() error {
		confirmation, err := channel.PublishWithDeferredConfirm("", queue.Name, false, false, amqp.Publishing{Body: []byte(`{"amount": 2000}`)})
		if err != nil || !confirmation.Wait() {
			return errors.Join(errors.New("the publish wasn't confirmed"), err)
		}
		return (<-deliveries).Ack(false)
	}, errors.Join(declareErr, consumeErr, channel.Confirm(false))
}
