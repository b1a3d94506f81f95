package mocks_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/internal/testenv"
	"github.com/paytwice/paytwice/mocks"
)

func TestAdyenNodeSDKAcceptsEachResponseAndNotification(t *testing.T) {
	const directory = "testdata/adyen-node"
	nodePath := testenv.RequireNodeModules(t, directory)
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	defer cancel()
	node := exec.CommandContext(ctx, nodePath, "client.mjs")
	stdin, err := node.StdinPipe()
	require.NoError(t, err)

	set, err := mocks.New(mocks.Config{
		Providers: parseAdyenProviders(t, ""),
		SendWebhook: func(_ context.Context, _ string, _ history.Effect, request template.RenderedRequest) (int, error) {
			_, err := fmt.Fprintf(stdin, "%s\n", request.Body)
			return http.StatusAccepted, err
		},
	})
	require.NoError(t, err)
	defer set.Close()
	server := httptest.NewTLSServer(set.NewMux())
	defer server.Close()

	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	node.Dir = directory
	node.Env = append(os.Environ(), "MOCK_URL="+server.URL, "CERTIFICATE="+string(certificate), "HMAC_KEY="+set.GetWebhookSecret("provider"))
	output, err := node.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, []string{
		"charge 2000 succeeded", "refund 500 failed", "refund 2000 succeeded", "charge 2000 failed", "hold 2000 succeeded", "capture 1200 succeeded",
		"hold 2000 succeeded", "void 2000 succeeded", "hold 2000 succeeded", "void 2000 succeeded", "charge 2000 succeeded", "charge 2000 succeeded",
	}, (&fixture{Set: set}).summarizeLedger())
}
