package stack

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/intercept"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/safety"
)

// startInterception creates the check's certificate authority, if a provider has `intercept: true`.
func (r *SharedResources) startInterception() (err error) {
	hosts := r.Target.ListInterceptedHosts()
	if len(hosts) == 0 {
		return nil
	}
	if r.options.Handler != nil || !r.RunsProcesses() && r.Target.Service.StartCommand.IsZero() {
		return errors.New("intercept: paytwice must start the service's process to set its environment; add `service.run:`")
	}
	if r.interception, err = intercept.NewSession(intercept.Config{Hosts: hosts, DirectHosts: r.options.AllowHosts, Dial: r.options.Dial}); err != nil {
		return fmt.Errorf("intercept: %w", err)
	}
	return nil
}

// startProxy starts the instance's proxy, which passes each intercepted connection to the instance's own link to that provider.
func (in *Instance) startProxy() (err error) {
	s := in.stack
	if s.interception == nil {
		return nil
	}
	var routes []intercept.Route
	for index, u := range s.upstreams {
		routes = append(routes, intercept.Route{Hosts: u.interceptedHosts, Serve: in.outboundLinks[index].ServeConnection})
	}
	proxy, err := s.interception.StartProxy(routes, s.FailOnDescriptorError)
	if err == nil {
		s.addCleanup(proxy.Close)
		in.proxyEnv, err = proxy.BuildEnv(in.env, s.Target.WorkingDirectory)
	}
	if err != nil {
		return fmt.Errorf("intercept: %w", err)
	}
	return nil
}

// failOnLiveCredential stops the stack if an intercepted call has a live credential, with which a process that bypasses the proxy would move real money.
func (s *Stack) failOnLiveCredential(provider mockspec.Provider, header http.Header) {
	if provider.InterceptedHosts == nil {
		return
	}
	if prefix := safety.FindLivePrefix(header.Get("Authorization")); prefix != "" {
		s.recordFailure(fmt.Errorf("the service called the intercepted provider with a credential that looks live (%s…); "+
			"a call that bypasses the proxy would move real money, so configure a test credential", prefix))
	}
}

// ListRefusedHosts returns the hosts to which the proxies of `intercept: true` have refused a connection.
func (r *SharedResources) ListRefusedHosts() []string {
	if r.interception == nil {
		return nil
	}
	return r.interception.ListRefusedHosts()
}

// appendProxyFailures appends to err the connections that have failed at a proxy, which may be its cause.
func (r *SharedResources) appendProxyFailures(err error) error {
	if r.interception == nil {
		return err
	}
	if hosts := r.interception.ListRefusedHosts(); len(hosts) > 0 {
		err = fmt.Errorf("%w\n\nThe proxy of `intercept: true` refused the service's connections to %s. "+
			"Disable those calls or point them at a mock; for a test system of yours, add --allow-host", err, strings.Join(hosts, ", "))
	}
	if hosts := r.interception.ListUntrustedHosts(); len(hosts) > 0 {
		err = fmt.Errorf("%w\n\nThe service rejected paytwice's certificate for %s. Make its HTTP client trust the file in $SSL_CERT_FILE, "+
			"or configure its SDK with ${provider.url}", err, strings.Join(hosts, ", "))
	}
	return err
}

// AppendBypassHelp appends the next step to the error of a fault-free run, if an intercepted provider has received no call.
func (r *SharedResources) AppendBypassHelp(err error) error {
	index := slices.IndexFunc(r.Target.Providers, func(p mockspec.Provider) bool {
		return p.InterceptedHosts != nil && !r.ProviderUsage.IsProviderCalled(p.Name)
	})
	if err == nil || index < 0 || len(r.interception.ListUntrustedHosts()) > 0 {
		return err
	}
	return fmt.Errorf("%w\n\nNo call to %s has reached the proxy of `intercept: true`. If the service made one, it bypassed the proxy and may have reached the real host.\n"+
		"Check that its process keeps the environment that paytwice sets, and that its HTTP client uses HTTPS_PROXY (see docs/stacks/intercept.md).\n"+
		"Otherwise pass ${provider.url} in service.env, and configure its SDK with that URL", err, r.Target.Providers[index].InterceptedHosts[0])
}
