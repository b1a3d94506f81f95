// Package coretest runs the reference core inside a test, on a real database and the mocks of its
// target file. Packages that use it need dbtest.RunTests in their TestMain.
package coretest

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/sandbox"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/reference"
	"github.com/paytwice/paytwice/reference/payment"
)

// Timeout bounds every wait. Only a failing test reaches it.
const Timeout = time.Minute

// longTimeoutSettings make a test independent of the clock: no lease expires and no call times out during a test.
var longTimeoutSettings = []string{
	"PAYCORE_DATABASE_TIMEOUT=1m", "PAYCORE_CALL_TIMEOUT=10m", "PAYCORE_PROVIDER_GAMMA_TIMEOUT=", "PAYCORE_HEALTH_SLOW=10m",
	"PAYCORE_UNKNOWN_FOR=1h", "PAYCORE_DRAIN=1m", "PAYCORE_TICK=20ms", "PAYCORE_BACKOFF=1ms", "PAYCORE_BACKOFF_MAX=10ms",
	"PAYCORE_ASK_EVERY=5ms", "PAYCORE_PROVIDER_ALPHA_KEY_LIFE=23h", "PAYCORE_LOG_LEVEL=error",
	"PAYCORE_RECONCILE_EVERY=1h", "PAYCORE_RECONCILE_TIMEOUT=10m", "PAYCORE_WEBHOOK_TIMEOUT=10m",
}

// Environment is a database, the mocks, and the instances that share them.
type Environment struct {
	*sandbox.Sandbox
	// Core and URL belong to the newest instance, which gets the requests and the webhooks.
	Core *reference.Core
	URL  string
	// Merchant, OtherMerchant and Operator hold the target file's three keys.
	Merchant, OtherMerchant, Operator Client
	// Scraper holds the metrics key.
	Scraper Client

	t  testing.TB
	mu sync.Mutex
	// interceptors is keyed by provider.
	interceptors map[string]Interceptor
}

// Interceptor is middleware between the core and a mock.
type Interceptor func(w http.ResponseWriter, r *http.Request, mock http.Handler)

// StartEnvironment creates an environment with one instance. The settings, as NAME=value, override the target file's.
func StartEnvironment(t testing.TB, settings ...string) *Environment {
	env := NewEnvironment(t, nil, settings...)
	env.StartInstance()
	return env
}

// NewEnvironment creates an environment with no instance. editTarget, if set, can modify the target file first.
func NewEnvironment(t testing.TB, editTarget func(*target.Target), settings ...string) *Environment {
	t.Helper()
	file, err := target.ParseContent("reference", "", reference.TargetFile)
	require.NoError(t, err)
	if editTarget != nil {
		editTarget(file)
	}
	env := &Environment{t: t, interceptors: map[string]Interceptor{}}
	env.Sandbox, err = sandbox.StartMocks(sandbox.Config{Target: file, DatabaseURL: createDatabaseURL(t), ServiceURL: env.getURL, WrapMock: env.wrapMock})
	require.NoError(t, err)
	t.Cleanup(env.Close)
	const metricsKey = "for-the-scraper"
	env.Env = slices.Concat(env.Env, longTimeoutSettings, []string{"PAYCORE_METRICS_KEY=" + metricsKey}, settings)
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: Timeout}
	t.Cleanup(client.CloseIdleConnections)
	env.Merchant = Client{env, client, env.GetPlaceholderValue("secret.shop")}
	env.OtherMerchant = Client{env, client, env.GetPlaceholderValue("secret.rival")}
	env.Operator = Client{env, client, env.GetPlaceholderValue("secret.operator")}
	env.Scraper = Client{env, client, metricsKey}
	return env
}

// StartInstance starts one more instance, after passing it to each of configureFuncs. stop drains the instance.
func (env *Environment) StartInstance(configureFuncs ...func(*reference.Core)) (stop func()) {
	env.t.Helper()
	settings, err := reference.ReadSettings(env.Env)
	require.NoError(env.t, err)
	core, err := reference.New(settings, slog.New(slog.NewTextHandler(env.t.Output(), &slog.HandlerOptions{Level: settings.LogLevel})))
	require.NoError(env.t, err)
	env.t.Cleanup(core.Close)
	require.NoError(env.t, core.MigrateDatabase(env.t.Context()))
	for _, configure := range configureFuncs {
		configure(core)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(env.t, err)
	env.mu.Lock()
	env.Core, env.URL = core, "http://"+listener.Addr().String()
	env.mu.Unlock()

	ctx, cancel := context.WithCancel(context.Background())
	serveErr := make(chan error, 1)
	go func() { serveErr <- core.ServeRequests(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		env.Merchant.http.CloseIdleConnections() // the server would wait for a connection that was dialled and never used
		cancel()
		assert.NoError(env.t, <-serveErr)
	})
	env.t.Cleanup(stop)
	return stop
}

func (env *Environment) getURL() string {
	env.mu.Lock()
	defer env.mu.Unlock()
	return env.URL
}

// SetInterceptor installs interceptor in front of a provider or gateway; nil removes it.
func (env *Environment) SetInterceptor(provider string, interceptor Interceptor) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.interceptors[provider] = interceptor
}

func (env *Environment) wrapMock(provider string, mock http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		env.mu.Lock()
		interceptor := env.interceptors[provider]
		env.mu.Unlock()
		if interceptor == nil {
			mock.ServeHTTP(w, r)
			return
		}
		interceptor(w, r, mock)
	})
}

// ExpireLeases sets every active payment's due_at to now, as if its worker had been suspended past its lease.
func (env *Environment) ExpireLeases() {
	env.t.Helper()
	env.ExecSQL("UPDATE payments SET due_at = now() WHERE due_at IS NOT NULL")
}

// WaitUntil polls condition until it is true. Use it for state that has no notification, such as database rows.
func (env *Environment) WaitUntil(description string, condition func() bool) {
	env.t.Helper()
	ticks, timeout := time.Tick(5*time.Millisecond), time.After(Timeout)
	for !condition() {
		select {
		case <-ticks:
		case <-timeout:
			env.t.Fatal("timed out waiting until " + description)
		}
	}
}

// WaitForStatus waits until a payment or refund has the status, and returns it as stored.
func (env *Environment) WaitForStatus(id string, status payment.Status) (p payment.Payment) {
	env.t.Helper()
	env.WaitUntil(id+" is "+string(status), func() bool {
		var err error
		p, _, err = env.Core.Store.LoadPayment(env.t.Context(), id)
		require.NoError(env.t, err)
		require.False(env.t, p.Status.IsFinal() && p.Status != status, "%s is %s, not %s", id, p.Status, status)
		return p.Status == status
	})
	return p
}

// ListEffects lists the ledger's completed effects, oldest first, as "alpha charge".
func (env *Environment) ListEffects() []string {
	effects := []string{}
	for _, effect := range env.Mocks.ListEffectsSince(0) {
		if effect.State == history.EffectDone && effect.Kind != history.Reverse {
			effects = append(effects, effect.Provider+" "+string(effect.Kind))
		}
	}
	return effects
}
