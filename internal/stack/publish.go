package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/concurrency"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/stack/publisher"
	"github.com/paytwice/paytwice/internal/stores"
	"github.com/paytwice/paytwice/internal/target"
)

const (
	// queueTimeout is how long a service may take to declare its queues once it is ready.
	queueTimeout       = 10 * time.Second
	queueCheckInterval = 50 * time.Millisecond
)

// startPublisher starts the gateway of the operations with `publish-to` and its links, once their queues exist.
func (s *Stack) startPublisher(ctx context.Context) error {
	operations := slices.DeleteFunc(slices.Clone(s.Target.Operations), func(o target.Operation) bool { return !o.IsPublished() })
	if len(operations) == 0 {
		return nil
	}
	gateway, err := s.connectPublisher(ctx)
	if err != nil {
		return err
	}
	for _, operation := range operations {
		if err := waitForQueue(ctx, gateway, operation.GetQueue(), queueTimeout); err != nil {
			return s.AppendOutputToError(fmt.Errorf("operations.%s.publish-to: %w", operation.Name, err))
		}
	}
	address, err := s.serveHandler(gateway, "0")
	if err != nil {
		return err
	}
	dialGateway := func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) }
	for _, instance := range s.instances {
		if instance.publisherLink, err = s.openLink(faults.LinkDescriptor{Role: history.Client, Instance: instance.Index}, link.HTTP, "", dialGateway); err != nil {
			return err
		}
	}
	return nil
}

// connectPublisher opens a connection to the stack's virtual host that bypasses the links, and is closed with the stack.
func (s *Stack) connectPublisher(ctx context.Context) (*publisher.Publisher, error) {
	broker := s.databases[slices.Index(s.usedStores, &stores.AMQP)]
	gateway, err := publisher.Connect(ctx, broker.BuildPlaceholders(loopback, 0)["url"], broker.Dial)
	if err == nil {
		s.addCleanup(func() { _ = gateway.Close() })
	}
	return gateway, err
}

func waitForQueue(ctx context.Context, gateway *publisher.Publisher, queue string, timeout time.Duration) error {
	for startTime := time.Now(); ctx.Err() == nil; concurrency.SleepContext(ctx, queueCheckInterval) {
		if err := gateway.CheckQueue(queue); !errors.Is(err, publisher.ErrNoQueue) {
			return err
		} else if time.Since(startTime) > timeout {
			return fmt.Errorf("%w %s after the service became ready; check its name, and declare it at startup or in `service.migrate`", err, timeout)
		}
	}
	return context.Cause(ctx)
}

// GetPublisherAddress returns the address of the instance's client link for the operations with `publish-to`.
func (in *Instance) GetPublisherAddress() string { return in.publisherLink.Addr().String() }

// checkConsumer is the readiness check of a service that listens on no port.
func (in *Instance) checkConsumer() error {
	if slices.ContainsFunc(in.outboundLinks, (*link.Link).HasConsumer) {
		return nil
	}
	return errNoConsumer
}

var errNoConsumer = errors.New("it has sent neither basic.consume nor basic.get to ${amqp.url}")
