package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/targettest"
	"github.com/paytwice/paytwice/internal/template"
)

const peerTargetYAML = `
service:
  run: unused
  instances: 2
  durable: false
  env: {PORT: "${port}", INSTANCE: "${instance}", LEDGER_PORT: "${port.ledger}", LEDGER_URL: "${link.ledger.url}"}
links:
  ledger: `

func TestOnlyAPeerOnAReservedPortAllowsSeveralStacks(t *testing.T) {
	for linkYAML, allowsSeveralStacks := range map[string]bool{
		`{http: "127.0.0.1:${port.ledger}"}`: true, `{http: "127.0.0.1:${port.ledger}", port: 7001}`: false, `{http: "127.0.0.1:7000"}`: false,
	} {
		resources, err := NewSharedResources(targettest.ParseTarget(t, peerTargetYAML+linkYAML), Options{})
		require.NoError(t, err)
		assert.Equal(t, allowsSeveralStacks, resources.GetMaxStacks() > 1, linkYAML)
	}
}

func TestEachInstanceWaitsForItsOwnPeer(t *testing.T) {
	// A peer starts to listen only after a connection to it has been refused.
	var startPeerByPort sync.Map
	options := Options{
		Handler: func(env map[string]string) http.Handler {
			startPeerByPort.Store(env["LEDGER_PORT"], func() {
				listener, err := net.Listen("tcp", net.JoinHostPort(loopback, env["LEDGER_PORT"]))
				if assert.NoError(t, err) {
					server := &httptest.Server{Listener: listener, Config: &http.Server{
						Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, env["INSTANCE"]) }),
					}}
					server.Start()
					t.Cleanup(server.Close)
				}
			})
			return http.NotFoundHandler()
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			_, port, _ := net.SplitHostPort(address)
			if startPeer, exists := startPeerByPort.LoadAndDelete(port); exists {
				startPeer.(func())()
			}
			return conn, err
		},
	}
	resources, err := NewSharedResources(targettest.ParseTarget(t, peerTargetYAML+`{http: "127.0.0.1:${port.ledger}"}`), options)
	require.NoError(t, err)
	s, err := resources.StartStack(t.Context(), nil)
	require.NoError(t, err)
	defer s.Close()
	for index, instance := range s.instances {
		for _, wire := range []template.RenderedRequest{{RequestURI: "/", LinkName: "ledger"}, {RequestURI: instance.env["LEDGER_URL"]}} {
			request, err := instance.NewRequest(t.Context(), wire)
			require.NoError(t, err)
			response, err := s.DirectClient.Do(request)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, errors.Join(err, response.Body.Close()))
			assert.Equal(t, fmt.Sprint(index), string(body))
		}
	}
}
