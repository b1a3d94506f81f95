// Package stores defines each data store that paytwice can start for a service: how its temporary server starts, how a
// stack's empty database is created, and the placeholders that address that database.
package stores

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/template"
)

// Registry lists every store. To add a store, define its Store in one file and list it here.
var Registry = []*Store{
	&Postgres,
	&MySQL,
	&Redis,
	&MongoDB,
	&AMQP,
}

// Store defines one kind of data store. A target selects it by using one of its placeholders.
type Store struct {
	// Name is the prefix of the store's placeholders, and the name of its link.
	Name     string
	Protocol link.Protocol
	// Placeholders are the suffixes that a target may use, as "url" is in ${postgres.url}.
	Placeholders []string
	// SupportsSQL means that the store's databases have QueryRows.
	SupportsSQL bool
	// SupportsFakeClock means that the store's server follows Options.ClockEnv, or that its databases have AdvanceClock.
	SupportsFakeClock bool

	// getStackLimit returns the maximum number of concurrent stacks, or 0 for no limit. It may be nil.
	getStackLimit func(Options) int
	// startServer is called at most once per check, when the first stack needs a database.
	startServer func(context.Context, Options) (server, error)
}

// Options are the user's settings for the stores.
type Options struct {
	// PostgresURL selects an external server instead of a temporary server.
	PostgresURL        string
	PostgresPrivileges localdb.Privileges
	HasPostgresReplica bool
	// SeparatesServers keeps the stacks from sharing a server.
	SeparatesServers bool
	// ClockEnv makes a server follow a fake clock.
	ClockEnv []string
}

// server is the part of a store that all stacks of a check share.
type server struct {
	// createDatabase creates a database for one stack, so a store never needs a reset.
	createDatabase func(context.Context) (Database, error)
	// hasServerWideObjects reports whether a stack has created objects whose names all databases share. It may be nil.
	hasServerWideObjects func(context.Context) bool
	// close may be nil.
	close func() error
}

// Database is one stack's isolated part of a store.
type Database struct {
	// Dial opens a plaintext connection for a link.
	Dial        func(context.Context) (net.Conn, error)
	LinkOptions link.ReceiverOptions
	// Replica is nil unless the database has a read replica, of which only Dial, LinkOptions and BuildPlaceholders are set.
	Replica *Database
	// Password must be redacted. It is empty if the store has no authentication.
	Password string
	// BuildPlaceholders returns the values of Store.Placeholders by suffix, for a link that listens on host and port.
	// The caller defines "host" and "port".
	BuildPlaceholders func(host string, port int) map[string]string
	// FinishMigration, unless it is nil, is called once between the migration and the start of the service.
	FinishMigration func(context.Context) error
	// SaveTemplate, unless it is nil, makes the later databases copies of this one, if it contains none of uniqueValues.
	// It is called after FinishMigration. IsCopy marks those databases, which need no migration.
	SaveTemplate func(ctx context.Context, uniqueValues []string) error
	IsCopy       bool
	// QueryRows runs a read-only query that bypasses the links and row-level security.
	QueryRows func(ctx context.Context, sql string, arguments ...string) ([]localdb.Row, error)
	// AdvanceClock, unless it is nil, applies an advance of the fake clock to a server that doesn't follow it.
	AdvanceClock func(context.Context, time.Duration) error
	// SQLDialect is the dialect of QueryRows.
	SQLDialect template.SQLDialect
	// Close is nil if the database is only removed with its server.
	Close func() error
}

// Pool holds the servers of one check, and starts each server on first use. CreateDatabase is safe for concurrent use.
type Pool struct {
	options Options

	mu      sync.Mutex
	servers map[*Store]server
}

// NewPool returns a pool with no running server.
func NewPool(options Options) *Pool { return &Pool{options: options, servers: map[*Store]server{}} }

// WithClock returns a new pool, whose servers follow the fake clock that clockEnv selects.
func (p *Pool) WithClock(clockEnv []string) *Pool {
	options := p.options
	options.ClockEnv = clockEnv
	return NewPool(options)
}

// CreateDatabase returns a new database of the store, which is empty unless it is a copy.
func (p *Pool) CreateDatabase(ctx context.Context, store *Store) (Database, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, isStarted := p.servers[store]; !isStarted {
		storeServer, err := store.startServer(ctx, p.options)
		if err != nil {
			return Database{}, err
		}
		p.servers[store] = storeServer
	}
	return p.servers[store].createDatabase(ctx)
}

// GetStackLimit returns the limit on concurrent stacks that one of usedStores sets, or else defaultLimit.
func (p *Pool) GetStackLimit(usedStores []*Store, defaultLimit int) int {
	for _, store := range usedStores {
		if store.getStackLimit != nil && store.getStackLimit(p.options) > 0 {
			return store.getStackLimit(p.options)
		}
	}
	return defaultLimit
}

// HasServerWideObjects reports whether a stack has created objects that would conflict with those of another stack on its server.
func (p *Pool) HasServerWideObjects(ctx context.Context) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, storeServer := range p.servers {
		if storeServer.hasServerWideObjects != nil && storeServer.hasServerWideObjects(ctx) {
			return true
		}
	}
	return false
}

// Close stops the servers. No database may be in use.
func (p *Pool) Close() (err error) {
	for _, storeServer := range p.servers {
		if storeServer.close != nil {
			err = errors.Join(err, storeServer.close())
		}
	}
	return err
}
