package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The limits of a link. docs/links.md documents the effect of exceeding each limit.
const (
	MaxHTTPHeadBytes = 64 << 10
	MaxHTTPBodyBytes = 8 << 20
	MaxStoreBytes    = 64 << 20

	dialTimeout = 10 * time.Second
	// disconnectGracePeriod is how long a receiver may process the last request of a disconnected sender.
	disconnectGracePeriod = 2 * time.Second
	closeTimeout          = 10 * time.Second
	acceptRetryDelay      = 10 * time.Millisecond

	ephemeralAddress = "127.0.0.1:0"
)

// ErrTooLarge reports that a request or a response exceeded a size limit.
var ErrTooLarge = errors.New("larger than the link's limit")

// Config describes a link.
type Config struct {
	Protocol Protocol
	// ListenAddress is the address that senders connect to. The default is an ephemeral port on loopback.
	ListenAddress string
	// AdvertisedHost is the host at which senders reach the link, for a protocol that tells them. The default is the address that they connected to.
	AdvertisedHost string
	// Dial opens a connection to the receiver.
	Dial func(context.Context) (net.Conn, error)
	// Interceptor may be nil, in which case every message is forwarded.
	Interceptor Interceptor
	// OnSocketError, if set, is called when the link can't accept a connection or open a toxic's sockets.
	OnSocketError func(error)
	ReceiverOptions
}

// Link is a proxy between any number of senders and one receiver.
//
//	sender ──> codec ──> interceptor ──> toxiproxy ──> receiver
//	sender <── toxiproxy <── observer <── codec <── receiver
type Link struct {
	config         Config
	protocol       *protocolSpec
	listener       *net.TCPListener
	ctx            context.Context
	cancel         context.CancelFunc
	memoryProxy    atomic.Pointer[memoryProxy]
	toxic          atomic.Pointer[activeToxic]
	statementCache statementCache
	goroutines     sync.WaitGroup

	mongoTransactions mongoTransactions

	mu          sync.Mutex
	isDown      bool
	connections map[*connection]struct{}
	// markers holds the result channels of listOpenConnections, by the address of the marker connection.
	markers map[string]chan []*connection
	// limitErrors holds, by sender address, the error for which a response was discarded.
	limitErrors map[string]error
}

// Listen starts a link.
func Listen(config Config) (*Link, error) {
	if protocols[config.Protocol] == nil {
		return nil, fmt.Errorf("link: unknown protocol %q; use one of %v", config.Protocol, slices.Sorted(maps.Keys(protocols)))
	}
	if config.Dial == nil {
		return nil, errors.New("link: Config.Dial is missing")
	}
	// Keep-alive probes cost four system calls per connection, and the senders are on this machine.
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", cmp.Or(config.ListenAddress, ephemeralAddress))
	if err != nil {
		return nil, fmt.Errorf("link: %w", err)
	}
	l := &Link{
		config:      config,
		protocol:    protocols[config.Protocol],
		listener:    listener.(*net.TCPListener),
		connections: map[*connection]struct{}{},
		markers:     map[string]chan []*connection{},
		limitErrors: map[string]error{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.SetNetworkConditions(NetworkConditions{})
	l.goroutines.Go(l.acceptConnections)
	return l, nil
}

// Addr returns the address that senders connect to.
func (l *Link) Addr() *net.TCPAddr { return l.listener.Addr().(*net.TCPAddr) }

// Close resets every connection and waits for the scripts to return. It is idempotent.
func (l *Link) Close() error {
	l.cancel()
	l.listener.Close()
	l.SetOutage(true)
	done := make(chan struct{})
	go func() {
		l.goroutines.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-time.After(closeTimeout):
		return fmt.Errorf("link: a script was still running %s after the link closed", closeTimeout)
	}
}

// SetOutage starts or ends an outage, which resets the open connections and each new connection.
func (l *Link) SetOutage(isDown bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isDown = isDown || l.ctx.Err() != nil
	if l.isDown {
		for c := range l.connections {
			c.resetSockets()
		}
	}
}

// GetLimitError returns the ErrTooLarge for which the link closed the connection from senderAddress, or nil.
// The error is recorded before the sender can observe the close.
func (l *Link) GetLimitError(senderAddress string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limitErrors[senderAddress]
}

func (l *Link) recordLimitError(senderAddress string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limitErrors[senderAddress] = err
}

// WaitUntilClosed returns when the sender of each currently open connection has closed it and the receiver has processed
// its requests. A message that a script holds counts as processed, so a script may call this method.
// The senders must have exited, because it also ends their open transactions.
func (l *Link) WaitUntilClosed(ctx context.Context) error {
	if l.protocol.handleSenderExit != nil {
		defer l.protocol.handleSenderExit(l)
	}
	connections, err := l.listOpenConnections(ctx)
	for _, c := range connections {
		select {
		case <-c.quiescedSignal:
		case <-ctx.Done():
			return fmt.Errorf("link: the connection from %s is still open: %w", c.senderAddress, ctx.Err())
		}
	}
	return err
}

// listOpenConnections returns the open connections, including the listen backlog, which may hold a killed sender's last request.
// It queues a marker connection at the end of the backlog, and the accept loop sends the list when it accepts the marker.
func (l *Link) listOpenConnections(ctx context.Context) ([]*connection, error) {
	result := make(chan []*connection, 1)
	l.mu.Lock()
	marker, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", l.Addr().String())
	if err == nil {
		defer marker.Close()
		l.markers[marker.LocalAddr().String()] = result
	}
	l.mu.Unlock()
	if err != nil && l.ctx.Err() == nil {
		return nil, fmt.Errorf("link: %w", err)
	}
	select {
	case connections := <-result:
		return connections, nil
	case <-l.ctx.Done():
		return nil, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("link: %w", ctx.Err())
	}
}

func (l *Link) acceptConnections() {
	for l.ctx.Err() == nil {
		if socket, err := l.listener.AcceptTCP(); err == nil {
			l.ServeConnection(socket, socket)
		} else if !errors.Is(err, net.ErrClosed) {
			l.reportSocketError(err)
			time.Sleep(acceptRetryDelay) // The usual cause, EMFILE, is temporary.
		}
	}
}

// ServeConnection takes ownership of a sender's accepted socket, and doesn't block. stream is the socket, or its decrypted content.
func (l *Link) ServeConnection(socket *net.TCPConn, stream net.Conn) {
	l.registerConnection(newConnection(l, socket, stream))
}

func (l *Link) reportSocketError(err error) {
	if l.config.OnSocketError != nil {
		l.config.OnSocketError(err)
	}
}

func (l *Link) registerConnection(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if result, isMarker := l.markers[c.senderAddress]; isMarker {
		delete(l.markers, c.senderAddress)
		result <- slices.Collect(maps.Keys(l.connections))
		c.resetSockets()
		return
	}
	delete(l.limitErrors, c.senderAddress)
	if l.isDown {
		c.resetSockets()
		return
	}
	l.connections[c] = struct{}{}
	l.goroutines.Go(func() {
		c.serveRequests()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.connections, c)
	})
}

// dialReceiver connects to the receiver. It fails during an outage.
func (l *Link) dialReceiver(ctx context.Context) (net.Conn, error) {
	l.mu.Lock()
	isDown := l.isDown
	l.mu.Unlock()
	if isDown {
		return nil, errors.New("the link is down")
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return l.config.Dial(ctx)
}
