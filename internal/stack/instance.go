package stack

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/template"
)

// Instance is one replica of the service: the processes of all its `run` commands, and its links.
type Instance struct {
	Index int

	stack *Stack
	// baseURL addresses the service directly, not through a link.
	baseURL *url.URL
	vars    template.Values
	env     map[string]string
	// proxyEnv overrides env, and is empty unless a provider is intercepted.
	proxyEnv []string
	// addressByLink holds the receiver's address for each entry of `links`.
	addressByLink map[string]string
	// clientLink and webhookLink are inbound. outboundLinks has one link for each upstream.
	clientLink, webhookLink *link.Link
	outboundLinks           []*link.Link
	// publisherLink is the client link of the operations with `publish-to`.
	publisherLink *link.Link

	// Stack.mu guards the remaining fields.
	processes         []*process.Process
	isReady, isFrozen bool
	// generation increases each time the processes are killed, which identifies a stale supervisor or connection.
	generation int
}

func (s *Stack) addInstance(index int, sharedVars template.Values) error {
	instance := &Instance{Index: index, stack: s, vars: maps.Clone(sharedVars), env: map[string]string{}}
	s.instances = append(s.instances, instance)
	instance.vars["instance"] = template.NewNumber(strconv.Itoa(index))
	for _, name := range append([]string{""}, s.Target.ListPortNames()...) {
		port, releasePort, err := process.ReservePort()
		if err != nil {
			return err
		}
		s.addCleanup(releasePort)
		s.reservedPorts.Store(strconv.Itoa(port), struct{}{})
		instance.vars[strings.TrimSuffix("port."+name, ".")] = template.NewNumber(strconv.Itoa(port))
	}
	if err := instance.resolveLinkAddresses(); err != nil {
		return err
	}
	bindHost := cmp.Or(s.Target.Mocks.BindAddress, loopback)
	for _, u := range s.upstreams {
		if u.descriptor.Instance = index; u.dial == nil {
			u.dial = instance.newReceiverDialer(u.descriptor.LinkName)
		}
		outboundLink, err := s.openUpstreamLink(u, net.JoinHostPort(bindHost, strconv.Itoa(u.fixedPort)))
		if err != nil {
			return err
		}
		instance.outboundLinks = append(instance.outboundLinks, outboundLink)
		u.setPlaceholders(instance.vars, cmp.Or(s.Target.Mocks.AdvertisedHost, loopback), outboundLink.Addr().Port)
	}
	for _, variable := range s.Target.Service.Env {
		value, err := variable.Value.RenderString(instance.vars)
		if err != nil {
			return fmt.Errorf("service.env.%s: %w", variable.Name, err)
		}
		instance.env[variable.Name] = value
	}
	if err := instance.startProxy(); err != nil {
		return err
	}
	return instance.openInboundLinks()
}

func (in *Instance) openInboundLinks() (err error) {
	s := in.stack
	rawURL := "http://" + net.JoinHostPort(loopback, in.vars["port"].String())
	if configuredURL := s.Target.Service.URL; !configuredURL.IsZero() && s.options.Handler == nil {
		if rawURL, err = configuredURL.RenderString(in.vars); err != nil {
			return fmt.Errorf("service.url: %w", err)
		}
	}
	if in.baseURL, err = url.Parse(rawURL); err != nil {
		return fmt.Errorf("service.url: %w", err)
	}
	if in.clientLink, err = s.openLink(faults.LinkDescriptor{Role: history.Client, Instance: in.Index}, link.HTTP, "", in.dialPlaintext); err != nil {
		return err
	}
	if slices.ContainsFunc(s.Target.Providers, func(p mockspec.Provider) bool { return p.Webhook != nil }) {
		in.webhookLink, err = s.openLink(s.newWebhookDescriptor(in.Index), link.HTTP, "", in.dialPlaintext)
	}
	return err
}

// dialService connects to a port that paytwice reserved on 127.0.0.1, or else on ::1, which is the only address
// of a service that binds `localhost` with Node.js. Any other address is dialled as given.
func (s *Stack) dialService(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	if _, isReserved := s.reservedPorts.Load(port); isReserved && host == loopback {
		address = net.JoinHostPort("localhost", port)
	}
	conn, err := s.allowlistDialer.DialContext(ctx, network, address)
	s.FailOnDescriptorError(err)
	return conn, err
}

func (in *Instance) getPort() string {
	if in.baseURL.Scheme == "https" {
		return cmp.Or(in.baseURL.Port(), "443")
	}
	return cmp.Or(in.baseURL.Port(), "80")
}

// dialPlaintext connects directly to the service. It completes any TLS handshake, because the links decode plain HTTP.
func (in *Instance) dialPlaintext(ctx context.Context) (net.Conn, error) {
	conn, err := in.stack.dialService(ctx, "tcp", net.JoinHostPort(in.baseURL.Hostname(), in.getPort()))
	if err != nil || in.baseURL.Scheme != "https" {
		return conn, err
	}
	tlsConn := tls.Client(conn, in.stack.newTLSConfig(in.baseURL.Hostname()))
	if err := tlsConn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return tlsConn, nil
}

// NewRequest builds an HTTP request. If wire.RequestURI is a path, it is relative to the instance's URL,
// or to the receiver of wire.LinkName.
func (in *Instance) NewRequest(ctx context.Context, wire template.RenderedRequest) (*http.Request, error) {
	if wire.LinkName != "" {
		wire.RequestURI = "http://" + in.addressByLink[wire.LinkName] + wire.RequestURI
	} else if strings.HasPrefix(wire.RequestURI, "/") {
		wire.RequestURI = in.baseURL.String() + wire.RequestURI
	}
	request, err := http.NewRequestWithContext(ctx, wire.Method, wire.RequestURI, bytes.NewReader(wire.Body))
	if err != nil {
		// A url.Error quotes the URL, whose query may contain a credential.
		return nil, fmt.Errorf("%s: %w", wire.Method, errors.Unwrap(err))
	}
	maps.Copy(request.Header, wire.Header)
	return request, nil
}

// GetClientAddress returns the address of the instance's client link.
// A connection that was opened in an earlier generation is stale.
func (in *Instance) GetClientAddress() (address string, generation int) {
	in.stack.mu.Lock()
	defer in.stack.mu.Unlock()
	return in.clientLink.Addr().String(), in.generation
}

// GetLimitError returns the size limit for which the client link closed the connection from clientAddress, or nil.
func (in *Instance) GetLimitError(clientAddress string) error {
	return in.clientLink.GetLimitError(clientAddress)
}

func (in *Instance) buildProcessSpec(command template.Text) (process.Spec, error) {
	line, err := command.RenderShellCommand(in.vars)
	spec := process.Spec{Command: line, Dir: in.stack.Target.WorkingDirectory, Output: in.stack.Output.newWriter()}
	if in.stack.Clock != nil {
		spec.Env = slices.Clone(in.stack.Clock.Env)
	}
	for name, value := range in.env {
		spec.Env = append(spec.Env, name+"="+value)
	}
	spec.Env = append(spec.Env, in.proxyEnv...)
	return spec, err
}
