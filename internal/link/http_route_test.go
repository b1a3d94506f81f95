package link

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var routeByPath = map[string]string{
	"/":                         "/",
	"/v2/accounts/17/debits/":   "/v2/accounts/{id}/debits/",
	"/accounts/shop/line_items": "/accounts/shop/line_items",
	"/holds/0b0c1a52-6f0e-4d53-9a52-0d7e3f1c8a11:capture": "/holds/{id}:capture",
	"/transfers/tr_3MqLiJ2eZvKYlo/deadbeef":               "/transfers/{id}/{id}",
	"/users/ann%40example.com/entries/7.json":             "/users/{id}/entries/{id}",
	"/twirp/ledger.v1.Ledger/PostEntry":                   "/twirp/ledger.v1.Ledger/PostEntry",
}

func TestInferRouteReplacesIDs(t *testing.T) {
	for path, expectedRoute := range routeByPath {
		assert.Equal(t, expectedRoute, inferRoute(path))
	}
}

func FuzzInferRoute(f *testing.F) {
	for path := range routeByPath {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		route := inferRoute(path)
		require.Equal(t, strings.Count(path, "/"), strings.Count(route, "/"))
		require.Equal(t, route, inferRoute(route))
	})
}

func TestLinkWithUnknownRoutesNamesEachRequestByItsRoute(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RequestURI) }))
	defer server.Close()
	proxy := newTestLinkWithOptions(t, HTTP, newDialer(server.Listener.Addr().String()), ReceiverOptions{HasUnknownRoutes: true})
	for method, isReadOnly := range map[string]bool{http.MethodGet: true, http.MethodPost: false} {
		response := readUntilEOF(t, proxy.openSocketAndWrite(method+" /accounts/17?page=2 HTTP/1.1\r\nHost: ledger\r\nConnection: close\r\n\r\n"))
		assert.True(t, strings.HasSuffix(response, "/accounts/17?page=2"), response)
		message := proxy.waitForMessage()
		assert.Equal(t, method+" /accounts/{id}", message.Name)
		assert.Equal(t, isReadOnly, message.response.IsReadOnly)
	}
}
