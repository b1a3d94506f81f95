package intercept

import (
	"context"
	"encoding/pem"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"

	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/testenv"
)

func createOtherRootPEM(t *testing.T) []byte {
	otherAuthority, err := newAuthority(HostPatterns{"other.test"})
	require.NoError(t, err)
	return otherAuthority.encodeRootPEM()
}

func TestBuildEnvKeepsOwnCertificatesAndWritesNoKey(t *testing.T) {
	f, directory, ownRoot := startFixture(t, nil), t.TempDir(), createOtherRootPEM(t)
	ownKey := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")})
	require.NoError(t, os.WriteFile(filepath.Join(directory, "own.pem"), append(ownKey, ownRoot...), 0o600))
	t.Setenv("no_proxy", "*")
	env, err := f.proxy.BuildEnv(map[string]string{"NODE_EXTRA_CA_CERTS": "own.pem"}, directory)
	require.NoError(t, err)
	assert.Contains(t, env, "no_proxy="+strings.Join(loopbackHosts, ",")+",staging.test")

	bundlePath := f.bundlePathBySource[filepath.Join(directory, "own.pem")]
	assert.Contains(t, env, "NODE_EXTRA_CA_CERTS="+bundlePath)
	bundle, err := os.ReadFile(bundlePath)
	require.NoError(t, err)
	assert.Equal(t, string(f.authority.encodeRootPEM())+string(ownRoot), string(bundle))
	paths, err := filepath.Glob(f.getPath("*"))
	require.NoError(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(content), "PRIVATE KEY", path)
	}
	f.Close()
	assert.NoDirExists(t, f.directory)
}

// buildClientEnv returns the environment of a client that has its own preload for each runtime, and pins another root certificate.
func (f *fixture) buildClientEnv(t *testing.T) []string {
	pinnedBundlePath := filepath.Join(t.TempDir(), "pinned.pem")
	require.NoError(t, os.WriteFile(pinnedBundlePath, createOtherRootPEM(t), 0o600))
	env, err := f.proxy.BuildEnv(map[string]string{
		"NODE_OPTIONS": "--require ./testdata/own/preload.cjs", "PYTHONPATH": "testdata/own",
		"RUBYOPT": "-r./testdata/own/preload.rb", "PHP_INI_SCAN_DIR": ":testdata/own",
	}, ".")
	require.NoError(t, err)
	return append(env, "PINNED_BUNDLE="+pinnedBundlePath, "PYTHONDONTWRITEBYTECODE=1")
}

// requirePythonWithStripe returns an interpreter that has the package stripe. The first on PATH may not see Debian's packages.
func requirePythonWithStripe(t *testing.T) string {
	for _, name := range []string{"python3", "/usr/bin/python3"} {
		if exec.Command(name, "-c", "import importlib.util; assert importlib.util.find_spec('stripe')").Run() == nil {
			return name
		}
	}
	testenv.SkipOrFail(t, "the Python package stripe is not installed")
	return ""
}

func TestRuntimesReachInterceptedAndLoopbackHostsOnly(t *testing.T) {
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	for program, script := range map[string]string{"node": "client.cjs", "python3": "client.py", "ruby": "client.rb", "php": "client.php"} {
		t.Run(program, func(t *testing.T) {
			path := testenv.RequireProgram(t, program)
			if program == "python3" {
				path = requirePythonWithStripe(t)
			}
			f := startFixture(t, nil)
			ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
			defer cancel()
			command := exec.CommandContext(ctx, path, "testdata/"+script, "https://"+vendorHost, f.server.URL, "https://other.test")
			command.Env, command.Stderr = append(os.Environ(), f.buildClientEnv(t)...), t.Output()
			output, err := command.Output()
			require.NoError(t, err, "%s", output)
			assert.Equal(t, []string{formatHostBody(vendorHost), formatHostBody(f.getServerAddress()), "error", "own preload", ""}, strings.Split(string(output), "\n"))
			assert.Equal(t, []string{"other.test"}, f.ListRefusedHosts())
			assert.Empty(t, f.dialedAddresses, "loopback traffic must not use the proxy")
		})
	}
}

func TestPHPRouterScriptReachesAnInterceptedHost(t *testing.T) {
	phpPath := testenv.RequireProgram(t, "php")
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	port, releasePort, err := process.ReservePort()
	require.NoError(t, err)
	defer releasePort()
	address := "127.0.0.1:" + strconv.Itoa(port)
	server, err := process.StartCommand(process.Spec{
		Command: process.QuoteWords(phpPath, "-S", address, "testdata/client.php"), Env: startFixture(t, nil).buildClientEnv(t), Output: t.Output(),
	})
	require.NoError(t, err)
	defer server.KillGroup()
	var body []byte
	require.Eventually(t, func() bool {
		response, err := http.Get("http://" + address + "/?url=" + url.QueryEscape("https://"+vendorHost))
		if err == nil {
			defer response.Body.Close()
			body, err = io.ReadAll(response.Body)
		}
		return err == nil
	}, testTimeout, 20*time.Millisecond)
	assert.Equal(t, formatHostBody(vendorHost)+"\n", string(body))
}

// Go reads the proxy variables and the root certificates once, so this test needs the namespace's new process.
func TestStripeGoReachesItsDefaultHost(t *testing.T) {
	if !testenv.EnterLoopbackNamespace(t) {
		return
	}
	const stripeHost = "api.stripe.com"
	for _, pair := range startFixture(t, nil, stripeHost).buildClientEnv(t) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	customer, err := stripe.NewClient("sk_test_go").V1Customers.Create(t.Context(), &stripe.CustomerCreateParams{})
	require.NoError(t, err)
	assert.JSONEq(t, formatHostBody(stripeHost), string(customer.LastResponse.RawJSON))
}
