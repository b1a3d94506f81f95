package intercept

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/link"
)

const (
	testTimeout = time.Minute
	vendorHost  = "api.vendor.test"
)

// fixture is a proxy whose intercepted hosts lead through a link to a server that responds with the requested host.
type fixture struct {
	*Session
	proxy  *Proxy
	link   *link.Link
	server *httptest.Server
	// dialedAddresses receives each address that the proxy dials.
	dialedAddresses chan string
}

func formatHostBody(host string) string { return fmt.Sprintf(`{"host":%q}`, host) }

// startFixture uses a fake dialer, which connects only to the fixture's server. interceptor may be nil.
func startFixture(t *testing.T, interceptor link.Interceptor, extraHosts ...string) *fixture {
	f := &fixture{dialedAddresses: make(chan string, 100)}
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, formatHostBody(r.Host)) }))
	t.Cleanup(f.server.Close)
	dialServer := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", f.getServerAddress())
	}
	hosts := append(HostPatterns{vendorHost, "*-live.shop.test"}, extraHosts...)
	var err error
	f.Session, err = NewSession(Config{
		Hosts: hosts, DirectHosts: []string{"staging.test:8443", "vendor.test", "a-live.shop.test"},
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			if f.dialedAddresses <- address; address != f.getServerAddress() {
				return nil, errors.New("the fake dialer has no such address")
			}
			return dialServer(ctx)
		},
	})
	require.NoError(t, err)
	t.Cleanup(f.Close)
	f.link, err = link.Listen(link.Config{Protocol: link.HTTP, Dial: dialServer, Interceptor: interceptor})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, f.link.Close()) })
	f.proxy, err = f.StartProxy([]Route{{Hosts: hosts, Serve: f.link.ServeConnection}}, func(err error) { t.Error(err) })
	require.NoError(t, err)
	t.Cleanup(f.proxy.Close)
	return f
}

func (f *fixture) getServerAddress() string { return f.server.Listener.Addr().String() }

func (f *fixture) newClientConfig(serverName string) *tls.Config {
	rootCAs := x509.NewCertPool()
	rootCAs.AppendCertsFromPEM(f.authority.encodeRootPEM())
	return &tls.Config{RootCAs: rootCAs, ServerName: serverName}
}

func dialListener(t *testing.T, address net.Addr) net.Conn {
	socket, err := net.Dial("tcp", address.String())
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(testTimeout)))
	return socket
}
