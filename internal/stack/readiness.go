package stack

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/paytwice/paytwice/internal/allowlist"
	"github.com/paytwice/paytwice/internal/redact"
)

const (
	// startupTimeout allows for `go run` or a JVM on a loaded machine with cold caches.
	startupTimeout = 2 * time.Minute
	// externalServiceTimeout is the readiness timeout of a service that should already be running.
	externalServiceTimeout = 3 * time.Second
	// unexpectedStatusTimeout is how long the ready request may return a 3xx or 4xx status.
	unexpectedStatusTimeout = 10 * time.Second
	probeTimeout            = 5 * time.Second
	// dualStackTimeout is how long a service that listens on ::1 has to bind 127.0.0.1 as well.
	dualStackTimeout = time.Second
)

// unexpectedStatusError is a 3xx or 4xx response to the ready request, which is probably permanent.
type unexpectedStatusError struct{ error }

// waitUntilReady polls the instance until it is ready. If ctx ends first, it returns the cause.
func (in *Instance) waitUntilReady(ctx context.Context, timeout time.Duration) error {
	startTime := time.Now()
	var unexpectedStatusSince, ipv6OnlySince time.Time
	protocolCheckTime := startTime
	for {
		err := in.probeReadiness(ctx)
		if err == nil {
			return in.waitForLinkReceivers(ctx, timeout-time.Since(startTime))
		}
		if _, isUnexpected := errors.AsType[unexpectedStatusError](err); isUnexpected && unexpectedStatusSince.IsZero() {
			unexpectedStatusSince = time.Now()
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || !in.isListeningOnIPv6(ctx) {
			ipv6OnlySince = time.Time{}
		} else if ipv6OnlySince.IsZero() {
			ipv6OnlySince = time.Now()
		}
		if time.Since(protocolCheckTime) > protocolProbeTimeout && !errors.Is(err, syscall.ECONNREFUSED) && !errors.Is(err, errNoConsumer) {
			if protocolErr := in.checkProtocol(ctx); protocolErr != nil {
				return protocolErr
			}
			protocolCheckTime = time.Now()
		}
		_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case isUntrusted:
			return fmt.Errorf("%w; name its certificate in service.ca", err)
		case errors.Is(err, allowlist.ErrHostNotAllowed), errors.Is(err, syscall.EMFILE):
			return err
		case errors.Is(err, errNoConsumer) && time.Since(startTime) > timeout:
			return fmt.Errorf("the service isn't ready after %s: %w", timeout, err)
		case !ipv6OnlySince.IsZero() && time.Since(ipv6OnlySince) > dualStackTimeout:
			return fmt.Errorf("service.url: port %s is open on ::1 but not on %s; use the host localhost, or bind the service to %[2]s", in.getPort(), loopback)
		case time.Since(startTime) > timeout || !unexpectedStatusSince.IsZero() && time.Since(unexpectedStatusSince) > unexpectedStatusTimeout:
			nextStep := "check that it starts, and listens on that address"
			if !unexpectedStatusSince.IsZero() {
				nextStep = "check the request in `service.ready`, which must return a 2xx"
			}
			return fmt.Errorf("the service at %s isn't ready after %s: %w; %s", in.baseURL.Redacted(), time.Since(startTime).Round(time.Second), err, nextStep)
		}
		select {
		case <-time.After(getProbeInterval(startTime)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func getProbeInterval(startTime time.Time) time.Duration {
	return min(2*time.Millisecond+time.Since(startTime)/8, 200*time.Millisecond)
}

// isListeningOnIPv6 reports whether service.url names 127.0.0.1, and its port accepts connections on ::1.
func (in *Instance) isListeningOnIPv6(ctx context.Context) bool {
	if in.baseURL.Hostname() != loopback {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := in.stack.allowlistDialer.DialContext(ctx, "tcp", net.JoinHostPort("::1", in.getPort()))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func (in *Instance) probeReadiness(ctx context.Context) error {
	if in.stack.Target.Service.IsConsumerOnly {
		return in.checkConsumer()
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := in.dialPlaintext(ctx)
	if err != nil {
		return err
	}
	conn.Close()
	readyRequest := in.stack.Target.Service.ReadinessRequest
	if readyRequest == nil {
		return nil
	}
	wire, err := readyRequest.RenderRequest(in.vars)
	if err != nil {
		return err
	}
	request, err := in.NewRequest(ctx, wire)
	if err != nil {
		return err
	}
	response, err := in.stack.DirectClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4*redact.ContextBytes))
	if response.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("%s returned %d %s", readyRequest.Route, response.StatusCode, in.stack.BuildExcerpt(body))
	if response.StatusCode < http.StatusInternalServerError {
		return unexpectedStatusError{err}
	}
	return err
}
