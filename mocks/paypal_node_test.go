package mocks_test

import (
	"context"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/testenv"
)

func TestPayPalNode(t *testing.T) {
	const directory = "testdata/paypal-node"
	nodePath := testenv.RequireNodeModules(t, directory)
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	f := newFixture(t, mockspec.Provider{Name: "paypal", Preset: "paypal"})
	server := httptest.NewServer(f.NewMux())
	defer server.Close()
	serverURL, err := url.Parse(server.URL)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	node := exec.CommandContext(ctx, nodePath, "client.mjs")
	node.Dir, node.Env = directory, append(os.Environ(), "MOCK_PORT="+serverURL.Port())
	output, err := node.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, []string{
		"approval 2500 succeeded", "charge 2500 succeeded", "refund 500 succeeded",
		"hold 2000 succeeded", "capture 1200 succeeded", "void 800 succeeded", "hold 2000 failed",
	}, f.summarizeLedger())
}
