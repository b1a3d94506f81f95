package intercept

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paytwice/paytwice/internal/allowlist"
)

const (
	// maxHeadBytes limits the bytes that are read to find a connection's destination.
	maxHeadBytes     = 64 << 10
	acceptRetryDelay = 10 * time.Millisecond
	// handshakeRecordType is the first byte of a TLS connection (RFC 8446, section 5.1).
	handshakeRecordType = 22
)

// Route assigns intercepted hosts to a server.
type Route struct {
	Hosts HostPatterns
	// Serve takes ownership of socket, whose plaintext is stream. It must not block.
	Serve func(socket *net.TCPConn, stream net.Conn)
}

// Proxy accepts CONNECT requests, plain HTTP requests, and TLS connections with a server name.
type Proxy struct {
	session    *Session
	routes     []Route
	listener   *net.TCPListener
	ctx        context.Context
	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

// StartProxy listens on an ephemeral loopback port. onAcceptError is called when a connection can't be accepted.
func (s *Session) StartProxy(routes []Route, onAcceptError func(error)) (*Proxy, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	p := &Proxy{session: s, routes: routes, listener: listener}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.goroutines.Go(func() {
		for p.ctx.Err() == nil {
			if socket, err := listener.AcceptTCP(); err == nil {
				p.goroutines.Go(func() { p.routeConnection(socket) })
			} else if !errors.Is(err, net.ErrClosed) {
				onAcceptError(err)
				time.Sleep(acceptRetryDelay) // The usual cause, EMFILE, is temporary.
			}
		}
	})
	return p, nil
}

// Close closes the listener, and the connections that no route has received.
func (p *Proxy) Close() {
	p.cancel()
	p.listener.Close()
	p.goroutines.Wait()
}

// destination is the server that a client has requested.
type destination struct {
	host, port string
	// isTunnel is true after CONNECT, and isHTTP after any other request. Neither is true for a TLS connection.
	isTunnel, isHTTP bool
	// unreadBytes have been read from the socket, and belong to the server.
	unreadBytes []byte
}

func (p *Proxy) routeConnection(socket *net.TCPConn) {
	cancelClose := context.AfterFunc(p.ctx, func() { socket.Close() })
	defer cancelClose()
	target, err := readDestination(socket)
	if err != nil {
		socket.Close()
		return
	}
	stream := net.Conn(prefixedConn{socket, io.MultiReader(bytes.NewReader(target.unreadBytes), socket)})
	index := slices.IndexFunc(p.routes, func(route Route) bool { return route.Hosts.MatchesHost(target.host) })
	if index < 0 {
		p.forwardToLoopback(socket, stream, target)
		return
	}
	if !target.isHTTP {
		config, err := p.session.authority.getServerConfig(target.host)
		if err != nil {
			socket.Close()
			return
		}
		stream = monitoredTLSConn{tls.Server(stream, config), func() { p.session.recordHost(p.session.untrustedHosts, target.host) }}
	}
	target.confirmTunnel(socket)
	// The handshake runs in the server's first read, so the server knows of the connection before a request can be sent on it.
	p.routes[index].Serve(socket, stream)
}

func (target destination) confirmTunnel(socket net.Conn) {
	if target.isTunnel {
		_, _ = io.WriteString(socket, "HTTP/1.1 200 Connection established\r\n\r\n")
	}
}

// forwardToLoopback relays the connection of a client that ignores NO_PROXY, and refuses any destination but a loopback address.
func (p *Proxy) forwardToLoopback(socket *net.TCPConn, stream net.Conn, target destination) {
	defer socket.Close()
	server, err := p.session.loopbackDialer.DialContext(p.ctx, "tcp", net.JoinHostPort(target.host, target.port))
	if errors.Is(err, allowlist.ErrHostNotAllowed) {
		p.session.recordHost(p.session.refusedHosts, cmp.Or(target.host, "a host without a TLS server name"))
		if target.isTunnel || target.isHTTP {
			body := fmt.Sprintf("paytwice forwards nothing to %s\n", target.host)
			fmt.Fprintf(socket, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
			// Closing with unread bytes sends RST, which could discard the response.
			_ = socket.CloseWrite()
			_, _ = io.Copy(io.Discard, socket)
		}
	}
	if err != nil {
		return
	}
	defer server.Close()
	target.confirmTunnel(socket)
	p.goroutines.Go(func() {
		defer server.Close()
		_, _ = io.Copy(server, stream)
	})
	if _, err := io.Copy(socket, server); err != nil {
		_ = socket.SetLinger(0) // The client sees the server's reset.
	}
}

func readDestination(socket net.Conn) (destination, error) {
	var head bytes.Buffer
	reader := bufio.NewReader(io.TeeReader(io.LimitReader(socket, maxHeadBytes), &head))
	if firstByte, err := reader.Peek(1); err == nil && firstByte[0] == handshakeRecordType {
		serverName, err := readServerName(reader)
		return destination{host: allowlist.NormalizeHost(serverName), port: "443", unreadBytes: head.Bytes()}, err
	}
	request, err := http.ReadRequest(reader)
	if err != nil {
		return destination{}, err
	}
	request.URL.Host = request.Host
	target := destination{host: allowlist.NormalizeHost(request.URL.Hostname()), port: cmp.Or(request.URL.Port(), "80")}
	if target.isTunnel = request.Method == http.MethodConnect; target.isTunnel {
		target.unreadBytes = head.Bytes()[head.Len()-reader.Buffered():]
		return target, nil
	}
	// The client could send its next request on this connection to another host, so the server is told to close it.
	_, headersAndBody, _ := bytes.Cut(head.Bytes(), []byte("\n"))
	target.isHTTP = true
	target.unreadBytes = fmt.Appendf(nil, "%s %s %s\r\nConnection: close\r\n%s", request.Method, request.URL.RequestURI(), request.Proto, headersAndBody)
	return target, nil
}

// readServerName parses a ClientHello, by a handshake that it aborts.
func readServerName(reader io.Reader) (serverName string, err error) {
	errAborted := errors.New("the handshake was aborted after the ClientHello")
	err = tls.Server(readOnlyConn{prefixedConn{reader: reader}}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		serverName = hello.ServerName
		return nil, errAborted
	}}).Handshake()
	if errors.Is(err, errAborted) {
		return serverName, nil
	}
	return "", err
}

// prefixedConn reads from reader instead of its socket.
type prefixedConn struct {
	net.Conn
	reader io.Reader
}

func (c prefixedConn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

// readOnlyConn discards its writes.
type readOnlyConn struct{ net.Conn }

func (readOnlyConn) Write(data []byte) (int, error) { return len(data), nil }

// monitoredTLSConn calls onRejection if the client sends an alert during the handshake, as it does for an untrusted certificate.
type monitoredTLSConn struct {
	*tls.Conn
	onRejection func()
}

func (c monitoredTLSConn) Read(buffer []byte) (int, error) {
	// crypto/tls exports no type for a received alert. OpenSSL sends its alert unencrypted, which TLS 1.3 reports as a bad record MAC.
	if err := c.Handshake(); err != nil && strings.Contains(err.Error(), "error: tls:") {
		c.onRejection()
	}
	return c.Conn.Read(buffer)
}
