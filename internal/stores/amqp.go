package stores

import (
	"context"
	"net"
	"strconv"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

// AMQP runs one RabbitMQ server per check, with one virtual host per stack.
var AMQP = Store{
	Name:         "amqp",
	Protocol:     link.AMQP,
	Placeholders: []string{"url", "host", "port", "user", "password", "vhost"},
	startServer:  startRabbitMQ,
}

func startRabbitMQ(ctx context.Context, _ Options) (server, error) {
	rabbitMQ, err := localdb.StartRabbitMQ(ctx)
	if err != nil {
		return server{}, err
	}
	return server{close: rabbitMQ.Close, createDatabase: func(ctx context.Context) (Database, error) {
		virtualHost, err := rabbitMQ.CreateVirtualHost(ctx)
		return Database{Dial: rabbitMQ.DialContext, Password: rabbitMQ.Password, BuildPlaceholders: func(host string, port int) map[string]string {
			return map[string]string{
				"url":  rabbitMQ.FormatURL(net.JoinHostPort(host, strconv.Itoa(port)), virtualHost),
				"user": rabbitMQ.User, "password": rabbitMQ.Password, "vhost": virtualHost,
			}
		}}, err
	}}, nil
}
