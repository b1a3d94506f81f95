package stack

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/stores"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

const loopback = "127.0.0.1"

// upstream is a store, a mock or another service. Each instance has its own link to it, which attributes each message to an instance.
type upstream struct {
	descriptor faults.LinkDescriptor
	protocol   link.Protocol
	options    link.ReceiverOptions
	// dial is nil for an entry of `links`, whose address can differ between instances.
	dial dialFunc
	// fixedPort is the link's port if the target specifies it, and otherwise 0.
	fixedPort int
	// interceptedHosts are the names at which the instance's proxy serves the link.
	interceptedHosts []string
	// Each prefix defines PREFIX.host, PREFIX.port and PREFIX.SUFFIX for each suffix from buildPlaceholders, which may be nil.
	prefixes          []string
	buildPlaceholders func(host string, port int) map[string]string
}

// setPlaceholders adds the upstream's placeholders to vars, for a link that listens on host and port.
func (u upstream) setPlaceholders(vars template.Values, host string, port int) {
	for _, prefix := range u.prefixes {
		vars[prefix+".host"], vars[prefix+".port"] = template.NewString(host), template.NewNumber(strconv.Itoa(port))
		if u.buildPlaceholders != nil {
			for suffix, value := range u.buildPlaceholders(host, port) {
				vars[prefix+"."+suffix] = template.NewString(value)
			}
		}
	}
}

func (s *Stack) startUpstreams(ctx context.Context, sharedVars template.Values) error {
	for _, store := range s.usedStores {
		database, err := s.storePool.CreateDatabase(ctx, store)
		if err != nil {
			return err
		}
		if database.Close != nil {
			s.addCleanup(func() { _ = database.Close() })
		}
		s.Target.GetRedactor().AddSecret(database.Password)
		if database.IsCopy {
			s.hasCopiedDatabase.Store(true)
		}
		s.databases = append(s.databases, database)
		s.upstreams = append(s.upstreams, newStoreUpstream(store.Name, store.Protocol, database))
		if database.Replica != nil {
			s.upstreams = append(s.upstreams, newStoreUpstream(store.Name+faults.ReplicaSuffix, store.Protocol, *database.Replica))
		}
	}
	for _, externalLink := range s.Target.Links {
		s.upstreams = append(s.upstreams, s.newExternalUpstream(externalLink))
	}
	if err := s.startSideEffectMock(); err != nil || len(s.Target.Providers) == 0 {
		return err
	}
	return s.startMocks(sharedVars)
}

func newStoreUpstream(name string, protocol link.Protocol, database stores.Database) upstream {
	return upstream{
		descriptor: faults.LinkDescriptor{Role: history.Store, LinkName: name}, protocol: protocol, options: database.LinkOptions, dial: database.Dial,
		prefixes: []string{name}, buildPlaceholders: database.BuildPlaceholders,
	}
}

func (s *Stack) startMocks(sharedVars template.Values) (err error) {
	if s.Mocks, err = mocks.New(mocks.Config{Providers: s.Target.Providers, Vars: sharedVars, SendWebhook: s.sendWebhook, HoldsLateOutcomes: true, HasFakeClock: s.Clock != nil}); err != nil {
		return err
	}
	s.webhookClient = s.newHTTPClient(&http.Transport{})
	s.addCleanup(s.Mocks.Close)
	for _, provider := range s.Target.Providers {
		address, err := s.serveHandler(s.Mocks.GetHandler(provider.Name), "0")
		if err != nil {
			return err
		}
		role := getProviderRole(provider)
		secret := s.Mocks.GetWebhookSecret(provider.Name)
		s.Target.GetRedactor().AddSecret(secret)
		s.upstreams = append(s.upstreams, upstream{
			descriptor: s.newProviderDescriptor(role, provider), protocol: link.HTTP, fixedPort: provider.Port, interceptedHosts: provider.InterceptedHosts,
			dial: func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", address) },
			// The loader accepts the prefix without a name only if the role has a single provider.
			prefixes: []string{string(role), string(role) + "." + provider.Name},
			buildPlaceholders: func(host string, port int) map[string]string {
				return map[string]string{"url": "http://" + net.JoinHostPort(host, strconv.Itoa(port)), "secret": secret}
			},
		})
	}
	if slices.ContainsFunc(s.Target.Providers, func(p mockspec.Provider) bool { return p.Preset != "" }) {
		return s.startCustomerLink()
	}
	return nil
}

func getProviderRole(provider mockspec.Provider) history.Role {
	if provider.IsRegistry {
		return history.Registry
	}
	return history.Provider
}

func (s *Stack) newProviderDescriptor(role history.Role, provider mockspec.Provider) faults.LinkDescriptor {
	name := provider.Name
	return faults.LinkDescriptor{
		Role: role, LinkName: name, BuildExcerpt: s.BuildExcerpt, RedactName: s.Target.GetRedactor().RedactTextWithoutTags,
		ParseRequest: func(request *link.Request) (string, *history.Call) {
			call, _ := s.Mocks.ParseRequest(name, request.HTTP, request.Body)
			s.hasCalledProvider.Store(true)
			s.failOnLiveCredential(provider, request.HTTP.Header)
			s.recordProviderRoute(name, call)
			s.ProviderUsage.recordCall(provider, call, request)
			return cmp.Or(call.Name, request.Name), &call.Call
		},
		GetEffectID:     func(response *link.Response) string { return response.Header.Get(mocks.EffectHeader) },
		ForceOutcome:    func(exchange link.Exchange, outcome string) { exchange.SetHeader(mocks.OutcomeHeader, outcome) },
		BuildError:      func(status int) (http.Header, []byte) { return s.Mocks.BuildErrorResponse(name, status) },
		BuildSavedError: func(isReplay bool) (http.Header, []byte) { return s.Mocks.BuildSavedErrorResponse(name, isReplay) },
	}
}

// serveHandler serves handler on a loopback port until the stack is closed.
func (s *Stack) serveHandler(handler http.Handler, port string) (address string, err error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port))
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(s.Output.newWriter(), "", 0)}
	var serverGroup sync.WaitGroup
	serverGroup.Go(func() {
		_ = server.Serve(monitoredListener{listener, s.FailOnDescriptorError}) // It returns only after Close.
	})
	s.addCleanup(func() {
		server.Close()
		serverGroup.Wait()
	})
	return listener.Addr().String(), nil
}

// openLink starts a link whose messages are passed to the stack's dispatcher.
func (s *Stack) openLink(descriptor faults.LinkDescriptor, protocol link.Protocol, address string, dial dialFunc) (*link.Link, error) {
	return s.openUpstreamLink(upstream{descriptor: descriptor, protocol: protocol, dial: dial}, address)
}

func (s *Stack) openUpstreamLink(u upstream, address string) (*link.Link, error) {
	descriptor := u.descriptor
	newLink, err := link.Listen(link.Config{
		Protocol: u.protocol, ListenAddress: address, Interceptor: s.Dispatcher.NewInterceptor(descriptor),
		Dial: s.monitorDialer(u.dial), OnSocketError: s.FailOnDescriptorError, ReceiverOptions: u.options,
		AdvertisedHost: s.Target.Mocks.AdvertisedHost,
	})
	if err != nil {
		return nil, fmt.Errorf("the link to %s: %w", cmp.Or(descriptor.LinkName, "the service"), err)
	}
	s.addCleanup(func() { newLink.Close() })
	for _, id := range slices.Compact([]faults.LinkID{{Role: descriptor.Role}, {Role: descriptor.Role, Name: descriptor.LinkName}}) {
		s.links[id] = append(s.links[id], newLink)
	}
	return newLink, nil
}
