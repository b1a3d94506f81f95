// Package localdb provides real PostgreSQL and Redis servers that need no setup and are removed when this program exits.
package localdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// URLVariable names the environment variable that holds the URL of an external PostgreSQL server.
const URLVariable = "PAYTWICE_POSTGRES_URL"

// adminTimeout applies to a server's start, and each CREATE or DROP DATABASE.
const adminTimeout = 2 * time.Minute

// Options select the PostgreSQL server.
type Options struct {
	// URL selects an external server. The default is $PAYTWICE_POSTGRES_URL. If both are empty, a temporary server is started.
	URL string
	// Durable makes a temporary server flush each commit to disk, as a production server does.
	Durable bool
	// ClockEnv makes a temporary server follow a fake clock.
	ClockEnv []string
	// HasReplica starts a Replica with a temporary server.
	HasReplica bool
}

// Postgres is a server on which databases can be created. Its methods are safe for concurrent use.
type Postgres struct {
	// Replica is nil without Options.HasReplica.
	Replica *Replica

	adminConfig  *pgconn.Config
	baseDatabase Database // the connection parameters, without a database name
	cluster      *cluster // nil for an external server
	isSuperuser  bool     // whether the role of adminConfig is a superuser

	mu               sync.Mutex
	createdDatabases map[string]func() // by database name, the function that cancels its removal by the watchdog
}

// StartPostgres starts a temporary server, or connects to an external server.
func StartPostgres(ctx context.Context, options Options) (*Postgres, error) {
	if url := cmp.Or(options.URL, os.Getenv(URLVariable)); url != "" && options.ClockEnv != nil {
		return nil, fmt.Errorf("the clock of an external PostgreSQL server can't be advanced: unset %s and --postgres", URLVariable)
	} else if url != "" {
		return connectToExternalServer(ctx, url)
	}
	if options.HasReplica {
		return startClusterWithReplica(ctx, options, getDefaultSources())
	}
	return startCluster(ctx, options, getDefaultSources())
}

// CreateDatabase creates an empty database with a random name.
func (p *Postgres) CreateDatabase(ctx context.Context) (*Database, error) {
	return p.createDatabase(ctx, p.baseDatabase, "TEMPLATE template0")
}

// createDatabase creates a database with a random name and the other parameters of db. optionsSQL completes CREATE DATABASE.
func (p *Postgres) createDatabase(ctx context.Context, db Database, optionsSQL string) (*Database, error) {
	db.Name = "paytwice_" + strings.ToLower(rand.Text())
	cancelAtExit := func() {}
	if p.cluster == nil {
		var err error
		if cancelAtExit, err = p.dropDatabaseAtExit(&db); err != nil {
			return nil, err
		}
	}
	// The name is registered first, and the statement ignores cancellation, so that Close also drops a database that is being created.
	p.mu.Lock()
	p.createdDatabases[db.Name] = cancelAtExit
	p.mu.Unlock()
	if err := executeSQL(context.WithoutCancel(ctx), p.adminConfig, "CREATE DATABASE "+db.Name+" "+optionsSQL); err != nil {
		return nil, fmt.Errorf("create a database on %s: %w", db.getAddress(), err)
	}
	return &db, nil
}

// CrashAndRecover stops the server with no checkpoint, and returns when it has recovered from its log on the same port.
func (p *Postgres) CrashAndRecover(ctx context.Context) error {
	if p.cluster == nil {
		return fmt.Errorf("crash injection requires a temporary PostgreSQL server: unset %s", URLVariable)
	}
	return p.cluster.restartServer(ctx, p.adminConfig)
}

// Close removes a temporary server. On an external server, it drops the databases that CreateDatabase created.
func (p *Postgres) Close() error {
	if p.Replica != nil {
		p.Replica.removeServer()
	}
	if p.cluster != nil {
		p.cluster.removeServer()
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var dropErrors []error
	for name, cancelAtExit := range p.createdDatabases {
		// If a transaction remains prepared, the error of DROP DATABASE reports it.
		_ = p.rollBackPreparedTransactions(context.Background(), name)
		if err := executeSQL(context.Background(), p.adminConfig, p.listDropStatements(name)...); err != nil {
			dropErrors = append(dropErrors, fmt.Errorf("drop database %s on %s: %w", name, p.baseDatabase.getAddress(), err))
			continue
		}
		cancelAtExit()
		delete(p.createdDatabases, name)
	}
	return errors.Join(dropErrors...)
}

// listDropStatements returns the statements that drop a database, and the role that CreateServiceDatabase may have created for it.
func (p *Postgres) listDropStatements(name string) []string {
	statements := []string{fmt.Sprintf(releaseSlotsSQL, name), "DROP DATABASE IF EXISTS " + name + " WITH (FORCE)"}
	if p.isSuperuser {
		statements = append(statements, "DROP ROLE IF EXISTS "+name)
	}
	return statements
}

// executeSQL runs each of queries on a new connection, so that no connection is idle or has to be reopened after a crash.
func executeSQL(ctx context.Context, config *pgconn.Config, queries ...string) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, query := range queries {
		if err := conn.Exec(ctx, query).Close(); err != nil {
			return err
		}
	}
	return nil
}
