package intercept

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"

	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/link"
)

// sendRequest writes a request with the given request line and host, and returns the status and body of the response.
func sendRequest(t *testing.T, conn net.Conn, requestLine, host string) string {
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\n\r\n", requestLine, host)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (f *fixture) openTunnel(t *testing.T, address string) net.Conn {
	const expectedResponse = "HTTP/1.1 200 Connection established\r\n\r\n"
	socket, response := dialListener(t, f.proxy.listener.Addr()), make([]byte, len(expectedResponse))
	fmt.Fprintf(socket, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	_, err := io.ReadFull(socket, response)
	require.NoError(t, err)
	require.Equal(t, expectedResponse, string(response))
	return socket
}

func TestProxyServesInterceptedHosts(t *testing.T) {
	f := startFixture(t, nil)
	for _, host := range []string{vendorHost, "API.Vendor.Test", "1a2b-shop-live.shop.test"} {
		expectedResponse := "200 " + formatHostBody(host)
		for _, socket := range []net.Conn{f.openTunnel(t, host+":443"), dialListener(t, f.proxy.listener.Addr())} {
			conn := tls.Client(socket, f.newClientConfig(host))
			for range 2 {
				assert.Equal(t, expectedResponse, sendRequest(t, conn, "POST /", host))
			}
		}
		// Some versions of axios send an https URL to the proxy without CONNECT.
		socket := dialListener(t, f.proxy.listener.Addr())
		assert.Equal(t, expectedResponse, sendRequest(t, socket, "POST https://"+host+"/", host))
		_, err := socket.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.EOF, "the connection must not be reused for another host")
	}
	assert.Empty(t, f.dialedAddresses)
	assert.Empty(t, append(f.ListRefusedHosts(), f.ListUntrustedHosts()...))
}

func TestProxyRefusesOtherHostsWithoutDialing(t *testing.T) {
	f := startFixture(t, nil)
	for requestLine, host := range map[string]string{
		"CONNECT a.test:443": "a.test", "GET http://b.test/": "b.test", "GET /": "c.test",
		"CONNECT api.vendor.test.d.test:443": "api.vendor.test.d.test", "CONNECT staging.test:8443": "staging.test",
	} {
		assert.Equal(t, "403 paytwice forwards nothing to "+host+"\n", sendRequest(t, dialListener(t, f.proxy.listener.Addr()), requestLine, host))
	}
	require.Error(t, tls.Client(dialListener(t, f.proxy.listener.Addr()), f.newClientConfig("live.shop.test")).Handshake())
	assert.Equal(t, []string{"a.test", "api.vendor.test.d.test", "b.test", "c.test", "live.shop.test", "staging.test"}, f.ListRefusedHosts())
	assert.Empty(t, f.dialedAddresses)
}

func TestProxyRelaysLoopbackTraffic(t *testing.T) {
	f := startFixture(t, nil)
	address := f.getServerAddress()
	assert.Equal(t, "200 "+formatHostBody(address), sendRequest(t, f.openTunnel(t, address), "GET /", address))
	assert.Equal(t, "200 "+formatHostBody(address), sendRequest(t, dialListener(t, f.proxy.listener.Addr()), "GET http://"+address+"/", address))
	assert.Empty(t, f.ListRefusedHosts())
}

func TestProxyRecordsARejectedCertificate(t *testing.T) {
	f := startFixture(t, nil)
	socket := f.openTunnel(t, vendorHost+":443")
	require.Error(t, tls.Client(socket, &tls.Config{ServerName: vendorHost, RootCAs: x509.NewCertPool()}).Handshake())
	_, _ = io.Copy(io.Discard, socket) // The link closes the connection after it has read the alert.
	assert.Equal(t, []string{vendorHost}, f.ListUntrustedHosts())
}

func TestAuthorityIsConstrainedToTheInterceptedDomains(t *testing.T) {
	f := startFixture(t, nil)
	config, err := f.authority.getServerConfig("bank.test")
	require.NoError(t, err)
	_, err = config.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: f.newClientConfig("").RootCAs})
	assert.ErrorContains(t, err, "not permitted by any constraint")
}

// scriptInterceptor runs one script on every message.
type scriptInterceptor struct{ script link.Script }

func (s scriptInterceptor) InterceptRequest(*link.Request) link.MessageObserver { return s }
func (s scriptInterceptor) GetScript() link.Script                              { return s.script }
func (scriptInterceptor) HandleResponse(*link.Response)                         {}

func TestFaultsLookTheSameWithAndWithoutTLS(t *testing.T) {
	deliverRequest := func(exchange link.Exchange) { _, _ = exchange.DeliverRequest(context.Background()) }
	for name, testCase := range map[string]struct {
		script           link.Script
		configureLink    func(*link.Link)
		isReset, hasData bool
	}{
		"reset":         {script: func(e link.Exchange) { e.CloseConnection(true) }, isReset: true},
		"lost response": {script: func(e link.Exchange) { deliverRequest(e); e.CloseConnection(false) }},
		"truncation":    {script: func(e link.Exchange) { deliverRequest(e); e.ForwardPartialResponse() }, hasData: true},
		"reset_peer": {isReset: true, configureLink: func(l *link.Link) {
			l.ApplyToxic(t.Context(), link.Toxic{Stock: &toxics.ResetToxic{}, Direction: link.Downstream})
		}},
		"limit_data": {hasData: true, configureLink: func(l *link.Link) {
			l.ApplyToxic(t.Context(), link.Toxic{Stock: &toxics.LimitDataToxic{Bytes: 20}, Direction: link.Downstream})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := startFixture(t, scriptInterceptor{testCase.script})
			if testCase.configureLink != nil {
				testCase.configureLink(f.link)
			}
			var byteCounts []int
			for _, conn := range []net.Conn{dialListener(t, f.link.Addr()), tls.Client(f.openTunnel(t, vendorHost+":443"), f.newClientConfig(vendorHost))} {
				fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\n\r\n", vendorHost)
				data, err := io.ReadAll(conn)
				if testCase.isReset {
					require.ErrorIs(t, err, syscall.ECONNRESET)
				} else {
					require.NoError(t, err)
				}
				assert.Equal(t, testCase.hasData, len(data) > 0)
				byteCounts = append(byteCounts, len(data))
			}
			assert.Equal(t, byteCounts[0], byteCounts[1])
		})
	}
}

func TestOutageResetsAnOpenTunnelAndRefusesANewOne(t *testing.T) {
	f := startFixture(t, nil)
	conn := tls.Client(f.openTunnel(t, vendorHost+":443"), f.newClientConfig(vendorHost))
	sendRequest(t, conn, "POST /", vendorHost)
	f.link.SetOutage(true)
	_, err := conn.Read(make([]byte, 1))
	require.ErrorIs(t, err, syscall.ECONNRESET)
	require.ErrorIs(t, tls.Client(dialListener(t, f.proxy.listener.Addr()), f.newClientConfig(vendorHost)).Handshake(), syscall.ECONNRESET)
	assert.Empty(t, f.ListUntrustedHosts())
}

func TestLinkSeesTheClientTimeOut(t *testing.T) {
	requestReceived, disconnectSeen := make(chan struct{}), make(chan struct{})
	f := startFixture(t, scriptInterceptor{func(exchange link.Exchange) {
		close(requestReceived)
		<-exchange.WatchSenderDisconnect()
		close(disconnectSeen)
	}})
	conn := tls.Client(f.openTunnel(t, vendorHost+":443"), f.newClientConfig(vendorHost))
	fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: %s\r\n\r\n", vendorHost)
	<-requestReceived
	select {
	case <-disconnectSeen:
		t.Fatal("the link reported a disconnect while the client was waiting")
	default:
	}
	require.NoError(t, conn.Close())
	<-disconnectSeen
}
