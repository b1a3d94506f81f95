package stack

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

const (
	protocolProbeTimeout = time.Second
	// http2Preface is the client's preface with an empty SETTINGS frame (RFC 9113, section 3.4).
	http2Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	// http2SettingsHeader follows the length in a server's first frame: its type, no flags, and stream 0.
	http2SettingsHeader = "\x04\x00\x00\x00\x00\x00"
)

// CheckProtocol returns an error that names the service's protocol, if that is a known one other than service.url specifies.
func (s *Stack) CheckProtocol(ctx context.Context) error { return s.instances[0].checkProtocol(ctx) }

// checkProtocol returns an error if the instance doesn't respond to HTTP/1.1, but does to another known protocol.
func (in *Instance) checkProtocol(ctx context.Context) error {
	isHTTPS := in.baseURL.Scheme == "https"
	// A server that expects another protocol may say so in an HTTP/1.1 response with status 400.
	head, err := in.sendProbe(ctx, isHTTPS, "http/1.1", "OPTIONS / HTTP/1.1\r\nHost: "+in.baseURL.Host+"\r\nConnection: close\r\n\r\n", len("HTTP/1.1 200"))
	if bytes.HasPrefix(head, []byte("HTTP/1.")) && !bytes.HasSuffix(head, []byte("400")) || errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	if _, isPlaintext := errors.AsType[tls.RecordHeaderError](err); isPlaintext {
		return fmt.Errorf("service.url: port %s doesn't use TLS; write http:// instead of https://", in.getPort())
	}
	if frame, _ := in.sendProbe(ctx, isHTTPS, "h2", http2Preface, 3+len(http2SettingsHeader)); bytes.HasSuffix(frame, []byte(http2SettingsHeader)) {
		return fmt.Errorf("port %s accepts only HTTP/2, as a gRPC server does. paytwice supports neither; enable HTTP/1.1, or check the service through an HTTP/1.1 gateway", in.getPort())
	}
	if !isHTTPS {
		_, err := in.sendProbe(ctx, true, "", "", 0)
		if _, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err); err == nil || isUntrusted {
			return fmt.Errorf("port %s uses TLS; set service.url to its https:// address, and name its certificate in service.ca", in.getPort())
		}
	}
	return nil
}

// sendProbe writes request on a new connection, and returns the first responseLength bytes of the response.
func (in *Instance) sendProbe(ctx context.Context, usesTLS bool, applicationProtocol, request string, responseLength int) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, protocolProbeTimeout)
	defer cancel()
	socket, err := in.stack.dialService(ctx, "tcp", net.JoinHostPort(in.baseURL.Hostname(), in.getPort()))
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn := socket
	if usesTLS {
		config := in.stack.newTLSConfig(in.baseURL.Hostname())
		config.NextProtos = strings.Fields(applicationProtocol)
		conn = tls.Client(socket, config)
	}
	response := make([]byte, responseLength)
	if _, err = io.WriteString(conn, request); err == nil {
		_, err = io.ReadFull(conn, response)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return response, nil
}
