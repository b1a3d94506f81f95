package stack

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/stores"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/testenv"
)

const (
	portVariable = "STACK_TEST_PORT"
	// fakeServiceSection is a `service:` section that runs this test binary as the service.
	fakeServiceSection = "service:\n  run: exec ${paytwice}\n  env: {" + portVariable + ": '${port}'}\n"
	payOperation       = "\noperations:\n  pay: {request: POST /payments, json: {number: '${card}', cvv: '${cvv}'}}\n"
)

func TestMain(m *testing.M) {
	if port := os.Getenv(portVariable); port != "" {
		panic(http.ListenAndServe(net.JoinHostPort(loopback, port), http.HandlerFunc(serveFakeService)))
	}
	goleak.VerifyTestMain(m)
}

// serveFakeService responds with its process id. /exit logs the query first, and terminates the process.
func serveFakeService(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/exit" {
		fmt.Fprintln(os.Stderr, r.URL.RawQuery)
		os.Exit(1)
	}
	fmt.Fprint(w, os.Getpid())
}

func newTestResources(t *testing.T, source string, options Options) *SharedResources {
	t.Helper()
	parsedTarget, err := target.ParseContent("test", t.TempDir(), []byte(source+payOperation))
	require.NoError(t, err)
	resources, err := NewSharedResources(parsedTarget, options)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, resources.Close()) })
	return resources
}

func startTestStack(t *testing.T, source string, options Options) *Stack {
	t.Helper()
	s, err := newTestResources(t, source, options).StartStack(t.Context(), nil)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

func getProcessID(t *testing.T, instance *Instance) int {
	t.Helper()
	response, err := instance.stack.DirectClient.Get(instance.baseURL.String())
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	pid, err := strconv.Atoi(string(body))
	require.NoError(t, err)
	return pid
}

// crashInstance makes instance 0 log message and exit, and returns once it has been restarted.
func crashInstance(t *testing.T, s *Stack, message string) {
	t.Helper()
	response, err := s.DirectClient.Post(s.instances[0].baseURL.String()+"/exit?"+message, "", nil)
	if err == nil {
		response.Body.Close()
	}
	require.Error(t, err)
	require.NoError(t, s.waitUntil(t.Context(), func() bool { return len(s.crashTimes) > 0 && s.isReadyLocked() }))
}

func newNotFoundHandler(map[string]string) http.Handler { return http.NotFoundHandler() }

func TestKillRestartsOnlyThatInstance(t *testing.T) {
	s := startTestStack(t, fakeServiceSection+"  instances: 2", Options{})
	killedPID, otherPID := getProcessID(t, s.instances[0]), getProcessID(t, s.instances[1])
	_, generation := s.instances[0].GetClientAddress()

	require.True(t, s.KillInstance(t.Context(), 0))
	assert.ErrorIs(t, syscall.Kill(killedPID, 0), syscall.ESRCH)
	require.NoError(t, s.WaitForAllInstances(t.Context()))

	assert.NotEqual(t, killedPID, getProcessID(t, s.instances[0]))
	assert.Equal(t, otherPID, getProcessID(t, s.instances[1]))
	_, newGeneration := s.instances[0].GetClientAddress()
	assert.Greater(t, newGeneration, generation)
	assert.Empty(t, s.ListCrashTimes(0), "a kill is not a crash")
}

func TestCrashIsRecordedAndTheInstanceRestarted(t *testing.T) {
	s := startTestStack(t, fakeServiceSection, Options{})
	crashedPID := getProcessID(t, s.instances[0])

	crashInstance(t, s, "")

	assert.NotEqual(t, crashedPID, getProcessID(t, s.instances[0]))
	require.Len(t, s.ListCrashTimes(0), 1)
	assert.Empty(t, s.ListCrashTimes(s.ListCrashTimes(0)[0]+1))
}

func TestFailedKillCommandFailsTheStack(t *testing.T) {
	s := startTestStack(t, "service: {start: 'true', kill: exit 7, url: 'http://127.0.0.1:1'}", Options{Handler: newNotFoundHandler})
	assert.False(t, s.KillInstance(t.Context(), 0))
	assert.ErrorContains(t, s.WaitForAllInstances(t.Context()), "service.kill failed: exit status 7")
}

func TestFrozenInstanceIsStoppedAndNotSelected(t *testing.T) {
	testenv.RequireProgram(t, "ps")
	s := startTestStack(t, fakeServiceSection+"  instances: 2", Options{})
	pid := getProcessID(t, s.instances[0])

	resume := s.FreezeInstance(0)
	var state process.Tail
	require.NoError(t, process.RunCommand(t.Context(), process.Spec{Command: fmt.Sprint("ps -o stat= -p ", pid), Output: &state}))
	assert.Regexp(t, "^T", state.String())
	selectedInstance, err := s.SelectInstance(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, 1, selectedInstance.Index)

	resume()
	selectedInstance, err = s.SelectInstance(t.Context(), 0)
	require.NoError(t, err)
	assert.Equal(t, pid, getProcessID(t, selectedInstance))
}

func TestStartWaitsForTheReadyRequest(t *testing.T) {
	var probeCount atomic.Int32
	startTestStack(t, fakeServiceSection+"  ready: GET /health", Options{Handler: func(map[string]string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/health" || probeCount.Add(1) < 3 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}})
	assert.EqualValues(t, 3, probeCount.Load())
}

func TestStartReturnsWhenContextIsCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := newTestResources(t, fakeServiceSection+"  ready: GET /health", Options{Handler: func(map[string]string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			cancel()
			w.WriteHeader(http.StatusServiceUnavailable)
		})
	}}).StartStack(ctx, nil)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestStartupErrorHasTheCauseAndTheOutput(t *testing.T) {
	for source, expected := range map[string]string{
		"service: {run: 'echo diagnostic; exit 3', env: {PORT: '${port}'}}": "exited before it was ready (exit status 3)",
		"service: {run: 'echo diagnostic', env: {PORT: '${port}'}}":         "belongs under `start:`",
		fakeServiceSection + "  migrate: echo diagnostic >&2; exit 4":       "service.migrate failed: exit status 4",
	} {
		_, err := newTestResources(t, source, Options{}).StartStack(t.Context(), nil)
		assert.ErrorContains(t, err, expected)
		assert.ErrorContains(t, err, "output:\n    diagnostic")
	}
}

func TestCanaryInProcessOutputIsDetectedAndRedacted(t *testing.T) {
	s := startTestStack(t, fakeServiceSection, Options{})
	canary := NewCanary()

	crashInstance(t, s, "number="+canary.Number+"&cvv="+canary.CVV)

	assert.Len(t, s.Output.ListLeaks(canary, 0, 0), 2)
	assert.Empty(t, s.Output.ListLeaks(canary, 0, history.Now()+1))
	assert.Equal(t, []string{canary.Number}, s.Output.ListLeakedCards())
	assert.Contains(t, s.Output.GetTail(), "number=[card ")
}

func TestEachInstanceHasItsOwnPortsAndLinks(t *testing.T) {
	s := startTestStack(t, `
provider: {effects: {charge: POST /charges}}
service:
  run: unused
  instances: 2
  env: {PORT: '${port}', ADMIN: '${port.admin}', INDEX: '${instance}', KEY: '${secret.key}', PROVIDER: '${provider.url}'}`,
		Options{Handler: newNotFoundHandler})
	for index, instance := range s.instances {
		assert.Equal(t, strconv.Itoa(index), instance.env["INDEX"])
		assert.Equal(t, instance.baseURL.Port(), instance.env["PORT"])
		assert.NotEqual(t, instance.env["PORT"], instance.env["ADMIN"])
		assert.Equal(t, s.Secrets["secret.key"].String(), instance.env["KEY"])
		assert.Equal(t, "http://"+s.GetLinks(faults.LinkID{Role: history.Provider})[index].Addr().String(), instance.env["PROVIDER"])
	}
	assert.NotEqual(t, s.instances[0].env["PORT"], s.instances[1].env["PORT"])
}

func TestEveryStoreDefinesItsPlaceholders(t *testing.T) {
	for _, store := range stores.Registry {
		t.Run(store.Name, func(t *testing.T) {
			source := "service:\n  run: unused ${port}\n  env:\n"
			for _, suffix := range store.Placeholders {
				source += fmt.Sprintf("    %s: ${%s.%[1]s}\n", suffix, store.Name)
			}
			s, err := newTestResources(t, source, Options{Handler: newNotFoundHandler}).StartStack(t.Context(), nil)
			if err != nil && regexp.MustCompile(`install (it|one) with`).MatchString(err.Error()) {
				testenv.SkipOrFail(t, err.Error())
			}
			require.NoError(t, err)
			defer s.Close()
			env, address := s.instances[0].env, s.GetLinks(faults.LinkID{Role: history.Store})[0].Addr().String()
			assert.Equal(t, address, net.JoinHostPort(env["host"], env["port"]))
			assert.Contains(t, env["url"], address)
		})
	}
}

func TestCloseRunsTheStopCommandAndKillsTheProcesses(t *testing.T) {
	s, err := newTestResources(t, fakeServiceSection+"  stop: touch stopped", Options{}).StartStack(t.Context(), nil)
	require.NoError(t, err)
	pid := getProcessID(t, s.instances[0])
	markerPath := filepath.Join(s.Target.WorkingDirectory, "stopped")
	assert.NoFileExists(t, markerPath)

	s.Close()

	assert.FileExists(t, markerPath)
	assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
}

func TestMaxStacksIsOneUnlessAllStateIsIsolated(t *testing.T) {
	t.Setenv("PAYTWICE_POSTGRES_URL", "")
	const externalServer = "postgres://127.0.0.1:1/postgres"
	for _, testCase := range []struct {
		service, postgresURL string
		expected             int
	}{
		{"env: {PORT: '${port}'}", "", 1},
		{"env: {PORT: '${port}'}, durable: false", "", 24},
		{"env: {PORT: '${port}', DB: '${postgres.url}'}, instances: 4", "", 12},
		{"env: {PORT: '${port}', DB: '${postgres.url}'}", externalServer, 3},
		{"env: {PORT: '${port}', DB: '${redis.url}'}", externalServer, 24},
		{"env: {PORT: '${port}', DB: '${redis.url}', FILE: orders.db}", "", 1},
	} {
		resources := newTestResources(t, "service: {run: unused, "+testCase.service+"}", Options{PostgresURL: testCase.postgresURL})
		assert.Equal(t, testCase.expected, resources.GetMaxStacks(), testCase.service)
	}
}
