package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/intercept"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/mocks"
)

// startMockProxy passes the intercepted hosts of providers to the server at serverAddress, and prints the command that sets
// a service's environment. It does nothing if no provider is intercepted.
func (f mockFlags) startMockProxy(providers []mockspec.Provider, serverAddress string, stdout io.Writer) (stop func(), err error) {
	var hosts intercept.HostPatterns
	for _, provider := range providers {
		hosts = append(hosts, provider.InterceptedHosts...)
	}
	var cleanups []func()
	stop = func() {
		for _, cleanup := range slices.Backward(cleanups) {
			cleanup()
		}
	}
	if len(hosts) == 0 {
		return stop, nil
	}
	session, err := intercept.NewSession(intercept.Config{Hosts: hosts, DirectHosts: f.allowHosts})
	if err != nil {
		return stop, err
	}
	cleanups = append(cleanups, session.Close)
	serverLink, err := link.Listen(link.Config{Protocol: link.HTTP, Dial: func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", serverAddress)
	}})
	if err != nil {
		return stop, err
	}
	cleanups = append(cleanups, func() { serverLink.Close() })
	proxy, err := session.StartProxy([]intercept.Route{{Hosts: hosts, Serve: serverLink.ServeConnection}}, func(error) {})
	if err != nil {
		return stop, err
	}
	cleanups = append(cleanups, proxy.Close)
	env, err := proxy.BuildEnv(nil, ".")
	if err == nil {
		fmt.Fprintf(stdout, "in the service's shell: export %s\n", process.QuoteWords(env...))
	}
	return stop, err
}

// routeInterceptedHosts serves set, also at the vendors' hosts. It replaces such a host with serverAddress, so that the URL of a checkout
// leads the browser to the mock.
func routeInterceptedHosts(set *mocks.Set, providers []mockspec.Provider, serverAddress string) http.Handler {
	mux := set.NewMux()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := strings.Cut(r.Host, ":")
		for _, provider := range providers {
			if intercept.HostPatterns(provider.InterceptedHosts).MatchesHost(host) {
				r.Host = serverAddress
				set.GetHandler(provider.Name).ServeHTTP(w, r)
				return
			}
		}
		mux.ServeHTTP(w, r)
	})
}
