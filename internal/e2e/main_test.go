package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/paytwice/paytwice/internal/process"
)

// serviceConfigVariable names the environment variable that makes the test binary run a fakeService instead of the tests.
const serviceConfigVariable = "E2E_SERVICE_CONFIG"

// binaryDir is the output directory of the paytwice build.
var binaryDir string

func TestMain(m *testing.M) {
	if configJSON := os.Getenv(serviceConfigVariable); configJSON != "" {
		log.Fatal(runChildService(configJSON))
	}
	if peakPath := os.Getenv(peakMemoryPathVariable); peakPath != "" {
		os.Exit(runMeasuredCommand(peakPath, os.Args[1:]))
	}
	if os.Getenv(jobQueueVariable) != "" {
		log.Fatal(serveJobQueue(context.Background()))
	}
	if os.Getenv(slowServiceVariable) != "" {
		os.Exit(runSlowService(context.Background()))
	}
	// A check is mostly idle, so the parallelism exceeds the core count. The flags of go test override these defaults.
	for name, value := range map[string]string{"test.parallel": "6", "rapid.seed": "1", "rapid.checks": "15"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	dir, removeDirectory, err := process.CreateTempDir("paytwice-e2e-")
	if err != nil {
		log.Fatal(err)
	}
	binaryDir = dir
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		removeDirectory()
		os.Exit(status)
	}))
}

func runChildService(configJSON string) error {
	var config serviceConfig
	if err := json.Unmarshal([]byte(configJSON), &config); err != nil {
		return err
	}
	if dir := os.Getenv("PID_DIR"); dir != "" {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(os.Getpid())), nil, 0o600); err != nil {
			return err
		}
	}
	env := map[string]string{}
	for _, name := range []string{"PROVIDER_URL", "JOURNAL"} {
		env[name] = os.Getenv(name)
	}
	return http.ListenAndServe(net.JoinHostPort(cmp.Or(os.Getenv("LISTEN_HOST"), "127.0.0.1"), os.Getenv("PORT")), config.newService(env))
}
