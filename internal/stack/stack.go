package stack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
	"github.com/paytwice/paytwice/internal/fakeclock"
	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/stores"
	"github.com/paytwice/paytwice/internal/template"
	"github.com/paytwice/paytwice/mocks"
	"github.com/paytwice/paytwice/mocks/sideeffects"
)

// commandTimeout applies to a migrate, start, kill, stop or nudge command.
const commandTimeout = 5 * time.Minute

// Stack is one service, of one or more instances, with its own stores, mocks and links.
type Stack struct {
	*SharedResources
	Dispatcher *faults.MessageDispatcher
	// Mocks is nil if the target has no provider.
	Mocks       *mocks.Set
	SideEffects *sideeffects.Mock
	Output      *Output
	// Clock is nil unless the target has `service.fake-clock`.
	Clock *fakeclock.Clock
	// DirectClient bypasses the links, for requests that are excluded from fault injection.
	DirectClient *http.Client

	// ctx is cancelled by Close.
	ctx           context.Context
	cancel        context.CancelFunc
	instances     []*Instance
	upstreams     []upstream
	storePool     *stores.Pool
	databases     []stores.Database
	links         map[faults.LinkID][]*link.Link
	webhookClient *http.Client
	customerLink  *link.Link
	// webhookCount distributes webhooks round-robin over the instances.
	webhookCount atomic.Uint32
	// reservedPorts is the set of the instances' ${port} values. One instance's links read it while the next instance is added.
	reservedPorts     sync.Map
	supervisors       sync.WaitGroup
	startupDuration   time.Duration
	hasCalledProvider atomic.Bool

	mu       sync.Mutex
	cleanups []func()
	// stateChanged is closed and replaced by each updateState.
	stateChanged chan struct{}
	failure      error
	crashTimes   []history.Time
}

// StartStack starts a stack, and returns once every instance is ready.
func (r *SharedResources) StartStack(ctx context.Context, correlate faults.CorrelateFunc) (*Stack, error) {
	s := &Stack{
		SharedResources: r, Dispatcher: faults.NewMessageDispatcher(r.BackgroundTraffic, correlate), Output: newOutput(r.Target),
		links: map[faults.LinkID][]*link.Link{}, stateChanged: make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.DirectClient = s.newHTTPClient(&http.Transport{
		DialContext: s.dialService, TLSClientConfig: r.newTLSConfig(""), MaxIdleConnsPerHost: 32, DisableCompression: true,
	})
	if err := s.startComponents(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// newHTTPClient returns a client that follows no redirect, and whose idle connections are closed with the stack.
func (s *Stack) newHTTPClient(transport *http.Transport) *http.Client {
	transport.IdleConnTimeout = time.Second
	s.addCleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// addCleanup registers a function for Close, which calls the functions in reverse order.
func (s *Stack) addCleanup(cleanup func()) {
	s.updateState(func() { s.cleanups = append(s.cleanups, cleanup) })
}

func (s *Stack) startComponents(ctx context.Context) error {
	sharedVars := maps.Clone(s.Secrets)
	sharedVars["paytwice"] = template.NewString(s.options.Executable)
	if err := s.startClock(ctx); err != nil {
		return err
	}
	if err := s.startUpstreams(ctx, sharedVars); err != nil {
		return err
	}
	instanceCount := 1
	if s.canStartInstances() {
		instanceCount = max(1, s.Target.Service.InstanceCount)
	}
	for index := range instanceCount {
		if err := s.addInstance(index, sharedVars); err != nil {
			return err
		}
	}
	if err := s.migrateDatabases(ctx); err != nil {
		return err
	}
	if stopCommand := s.Target.Service.StopCommand; !stopCommand.IsZero() {
		spec, err := s.instances[0].buildProcessSpec(stopCommand)
		if err != nil {
			return err
		}
		cancelAtExit, err := process.RegisterExitCommand(spec)
		if err != nil {
			return err
		}
		s.addCleanup(func() {
			// The failure of a stop command is unrecoverable.
			_ = s.runCommand(context.WithoutCancel(ctx), "stop", stopCommand)
			cancelAtExit()
		})
	}
	// The first instance starts before the others, because many services create their tables at startup.
	startTime := time.Now()
	if err := s.instances[0].startService(ctx); err != nil {
		return err
	}
	s.startupDuration = time.Since(startTime)
	var group errgroup.Group
	for _, instance := range s.instances[1:] {
		group.Go(func() error { return instance.startService(ctx) })
	}
	if err := cmp.Or(group.Wait(), s.verifyClock()); err != nil {
		return err
	}
	return s.startPublisher(ctx)
}

// QueryRows runs a read-only query in the stack's SQL database, which must exist.
func (s *Stack) QueryRows(ctx context.Context, sql string, arguments ...string) ([]localdb.Row, error) {
	return s.findSQLDatabase().QueryRows(ctx, sql, arguments...)
}

// GetSQLDialect returns the dialect of QueryRows.
func (s *Stack) GetSQLDialect() template.SQLDialect { return s.findSQLDatabase().SQLDialect }

func (s *Stack) findSQLDatabase() stores.Database {
	return s.databases[slices.IndexFunc(s.databases, func(database stores.Database) bool { return database.QueryRows != nil })]
}

// GetStartupDuration returns the duration from the first instance's start to its readiness.
func (s *Stack) GetStartupDuration() time.Duration { return s.startupDuration }

// runCommand runs the command of the key service.NAME to completion. It does nothing if command is unset.
func (s *Stack) runCommand(ctx context.Context, name string, command template.Text) error {
	if command.IsZero() {
		return nil
	}
	spec, err := s.instances[0].buildProcessSpec(command)
	if err != nil {
		return fmt.Errorf("service.%s: %w", name, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("it exceeded the timeout of %s", commandTimeout))
	defer cancel()
	if err := process.RunCommand(ctx, spec); err != nil {
		return s.AppendOutputToError(fmt.Errorf("service.%s failed: %w", name, err))
	}
	return nil
}

// RunNudgeCommand runs service.nudge, which triggers a job queue that polls infrequently.
func (s *Stack) RunNudgeCommand(ctx context.Context) error {
	return s.runCommand(ctx, "nudge", s.Target.Service.NudgeCommand)
}

// AppendOutputToError appends the failures at the proxy, and the end of the service's output, to err.
func (s *Stack) AppendOutputToError(err error) error {
	err = s.appendProxyFailures(err)
	tail := s.Output.GetTail()
	if tail == "" {
		return err
	}
	return fmt.Errorf("%w\n\nThe end of the service's output:\n    %s", err, strings.ReplaceAll(tail, "\n", "\n    "))
}

// GetLinks returns the links of a role, or the links to one provider or store, ordered by instance.
func (s *Stack) GetLinks(id faults.LinkID) []*link.Link { return s.links[id] }

// ListLinkIDs returns the providers, gateways and stores that a plan can select by name.
func (s *Stack) ListLinkIDs() (ids []faults.LinkID) {
	for _, u := range s.upstreams {
		ids = append(ids, faults.LinkID{Role: u.descriptor.Role, Name: u.descriptor.LinkName})
	}
	return ids
}

// Close stops the stack's instances, links, mocks and per-stack stores.
func (s *Stack) Close() {
	s.cancel()
	s.supervisors.Wait()
	for _, instance := range s.instances {
		instance.killProcesses()
	}
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}
