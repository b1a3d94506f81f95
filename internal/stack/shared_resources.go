// Package stack starts, supervises and stops a service together with its own stores, mocks and links.
package stack

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/allowlist"
	"github.com/paytwice/paytwice/internal/intercept"
	"github.com/paytwice/paytwice/internal/mockspec"
	"github.com/paytwice/paytwice/internal/safety"
	"github.com/paytwice/paytwice/internal/stores"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
)

// maxTotalInstances limits the service instances of all concurrent stacks together.
const maxTotalInstances = 48

// dialFunc connects to the upstream of a link.
type dialFunc func(context.Context) (net.Conn, error)

// Options are the user's settings that are not in the target file.
type Options struct {
	AllowHosts []string
	// PostgresURL selects an external server for the databases, instead of a temporary server.
	PostgresURL string
	// Handler, if set, creates an in-process service from the rendered `env`.
	Handler func(env map[string]string) http.Handler
	// Executable is the value of ${paytwice}. The default is this program.
	Executable string
	// Dial opens the connections that the host allowlist permits. The default is a net.Dialer.
	Dial allowlist.DialFunc
	// HasExternalState means that the service is known to have state that the harness did not create.
	HasExternalState bool
	// MigratesEachStack runs service.migrate for each stack, instead of copying the first stack's database.
	MigratesEachStack bool
	// SeparatesServers keeps the stacks from sharing a store's server.
	SeparatesServers bool
}

// SharedResources holds the state that all stacks of one check share.
type SharedResources struct {
	Target            *target.Target
	BackgroundTraffic *faults.BackgroundTraffic
	ProviderUsage     *ProviderUsage
	// Secrets are the values of ${secret.NAME}.
	Secrets template.Values

	options                             Options
	allowlistDialer                     allowlist.Dialer
	rootCAs                             *x509.CertPool
	usedStores                          []*stores.Store
	storePool                           *stores.Pool
	hasTriedTemplate, hasCopiedDatabase atomic.Bool

	// interception is nil unless a provider has `intercept: true`.
	interception *intercept.Session

	routesMu sync.Mutex
	// providerRoutes holds the outcomes that a plan can force on each route that the service has called.
	providerRoutes map[providerRoute]mocks.ParsedRequest
}

// providerRoute includes the provider, because two providers may support different outcomes on the same route.
type providerRoute struct{ provider, route string }

// NewSharedResources verifies that the target is safe to test. It starts no process.
func NewSharedResources(t *target.Target, options Options) (*SharedResources, error) {
	if err := safety.CheckTarget(t, options.AllowHosts); err != nil {
		return nil, err
	}
	r := &SharedResources{
		Target: t, BackgroundTraffic: faults.NewBackgroundTraffic(), ProviderUsage: newProviderUsage(), Secrets: template.Values{},
		options: options, allowlistDialer: allowlist.NewDialer(options.AllowHosts, options.Dial),
		usedStores: slices.DeleteFunc(slices.Clone(stores.Registry), func(store *stores.Store) bool { return !t.HasPlaceholder(store.Name) }),
		storePool: stores.NewPool(stores.Options{
			PostgresURL: options.PostgresURL, PostgresPrivileges: t.Service.PostgresPrivileges,
			HasPostgresReplica: t.HasPlaceholder(stores.Postgres.Name + faults.ReplicaSuffix), SeparatesServers: options.SeparatesServers,
		}),
		providerRoutes: map[providerRoute]mocks.ParsedRequest{},
	}
	for _, name := range t.ListPlaceholderSuffixes("secret") {
		var secret [16]byte
		rand.Read(secret[:])
		r.Secrets["secret."+name] = template.NewString(hex.EncodeToString(secret[:]))
		t.GetRedactor().AddSecret(hex.EncodeToString(secret[:]))
	}
	var err error
	if r.options.Executable == "" {
		if r.options.Executable, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	if t.Service.CA != "" {
		if r.rootCAs, err = loadRootCAs(t.Service.CA); err != nil {
			return nil, fmt.Errorf("service.ca: %w", err)
		}
	}
	if err := r.startInterception(); err != nil {
		return nil, err
	}
	return r, nil
}

// loadRootCAs returns the system's certificates and those in the PEM file at path.
func loadRootCAs(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rootCAs, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !rootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s contains no PEM certificate", path)
	}
	return rootCAs, nil
}

func (r *SharedResources) newTLSConfig(serverName string) *tls.Config {
	return &tls.Config{RootCAs: r.rootCAs, ServerName: serverName, MinVersion: tls.VersionTLS12}
}

// Close stops the stores' servers, and removes the temporary files. The stacks must be closed first.
func (r *SharedResources) Close() error {
	if r.interception != nil {
		r.interception.Close()
	}
	return r.storePool.Close()
}

// NeedsSeparateServers reports whether the service has used objects that all databases of a server share, although stacks may share one.
func (r *SharedResources) NeedsSeparateServers(ctx context.Context) bool {
	return !r.options.SeparatesServers && r.GetMaxStacks() > 1 && r.storePool.HasServerWideObjects(ctx)
}

// RunsProcesses reports whether the harness starts the service's processes, and therefore captures their output.
func (r *SharedResources) RunsProcesses() bool {
	return len(r.Target.Service.RunCommands) > 0 && r.options.Handler == nil
}

// CanKillService reports whether the service can be killed and is declared durable.
func (r *SharedResources) CanKillService() bool {
	service := r.Target.Service
	return service.IsDurable && r.options.Handler == nil && (r.RunsProcesses() || !service.KillCommand.IsZero())
}

// HasStoreLinks reports whether the service reaches any store through a link.
func (r *SharedResources) HasStoreLinks() bool {
	return len(r.usedStores) > 0 || len(r.Target.Links) > 0
}

var storeAddressPattern = regexp.MustCompile(`(?i)^(jdbc:|(postgres(ql)?|rediss?|mysql|mongodb(\+srv)?|amqps?|sqlite|file):)|\.(db|sqlite3?)$`)

// GetMaxStacks returns the maximum number of concurrent stacks. It is 1 if the service may have state that the harness
// did not create, because one stack's worker could then charge another stack's provider.
func (r *SharedResources) GetMaxStacks() int {
	t := r.Target
	hasSharedReceiver := slices.ContainsFunc(t.Links, func(l target.Link) bool { return !l.IsPeer() || !l.HasReservedPort() || l.Port != 0 })
	hasExternalStore := r.options.HasExternalState || hasSharedReceiver || slices.ContainsFunc(t.Service.Env, func(variable template.NamedText) bool {
		return len(variable.Value.ListPlaceholders()) == 0 && storeAddressPattern.MatchString(variable.Value.String())
	})
	hasFixedPort := slices.ContainsFunc(t.Providers, func(p mockspec.Provider) bool { return p.Port != 0 }) ||
		r.RunsProcesses() && !t.Service.URL.IsZero() && !t.Service.URL.HasPlaceholder("port")
	hasIsolatedState := len(r.usedStores) > 0 || !t.Service.IsDurable && r.RunsProcesses()
	if !hasIsolatedState || hasExternalStore || hasFixedPort || !r.canStartInstances() {
		return 1
	}
	return r.storePool.GetStackLimit(r.usedStores, max(1, maxTotalInstances/max(2, t.Service.InstanceCount)))
}

// canStartInstances reports whether the harness starts the service, as processes or as a handler.
func (r *SharedResources) canStartInstances() bool {
	return r.RunsProcesses() || r.options.Handler != nil
}

func (r *SharedResources) recordProviderRoute(provider string, call mocks.ParsedRequest) {
	r.routesMu.Lock()
	defer r.routesMu.Unlock()
	if call.CanDecline || call.CanPend {
		r.providerRoutes[providerRoute{provider, call.Name}] = mocks.ParsedRequest{CanDecline: call.CanDecline, CanPend: call.CanPend}
	}
}

// GetForcibleOutcomes returns the outcomes that a plan can force on a provider's route that the service has called.
func (r *SharedResources) GetForcibleOutcomes(provider, route string) (canDecline, canPend bool) {
	if route == CustomerPaymentName {
		return true, true
	}
	r.routesMu.Lock()
	defer r.routesMu.Unlock()
	call := r.providerRoutes[providerRoute{provider, route}]
	return call.CanDecline, call.CanPend
}
