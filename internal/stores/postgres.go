package stores

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
)

// Postgres runs one server per check, with one database per stack. A stack has its own server if it has a replica,
// since a standby can only be paused as a whole, or if Options.SeparatesServers is set.
var Postgres = Store{
	Name:     "postgres",
	Protocol: link.Postgres,
	Placeholders: []string{
		"url", "jdbc", "host", "port", "user", "password", "database",
		"replica.url", "replica.jdbc", "replica.host", "replica.port", "replica.user", "replica.password", "replica.database",
	},
	SupportsSQL:       true,
	SupportsFakeClock: true,
	getStackLimit:     getPostgresStackLimit,
	startServer:       startPostgres,
}

const (
	// maxStacksOnExternalServer assumes the default max_connections of 100.
	maxStacksOnExternalServer = 3
	// maxStacksWithOwnServer bounds the memory and the temporary files of the servers.
	maxStacksWithOwnServer = 8
)

func (o Options) hasExternalPostgres() bool {
	return o.PostgresURL != "" || os.Getenv(localdb.URLVariable) != ""
}

func getPostgresStackLimit(options Options) int {
	switch {
	case options.hasExternalPostgres() && options.SeparatesServers:
		return 1
	case options.hasExternalPostgres():
		return maxStacksOnExternalServer
	case options.SeparatesServers, options.HasPostgresReplica:
		return maxStacksWithOwnServer
	default:
		return 0
	}
}

func startPostgres(ctx context.Context, options Options) (server, error) {
	if options.hasExternalPostgres() && options.HasPostgresReplica {
		return server{}, fmt.Errorf("${postgres.replica.url} requires a temporary PostgreSQL server: unset %s", localdb.URLVariable)
	}
	if !options.hasExternalPostgres() && (options.SeparatesServers || options.HasPostgresReplica) {
		return server{createDatabase: options.createDatabaseOnOwnServer}, nil
	}
	postgres, err := localdb.StartPostgres(ctx, localdb.Options{URL: options.PostgresURL, ClockEnv: options.ClockEnv})
	if err != nil {
		return server{}, err
	}
	databases := &postgresDatabases{server: postgres, privileges: options.PostgresPrivileges}
	return server{createDatabase: databases.createDatabase, hasServerWideObjects: databases.hasServerWideObjects, close: postgres.Close}, nil
}

// createDatabaseOnOwnServer starts a temporary server with one database, whose Close removes that server.
func (o Options) createDatabaseOnOwnServer(ctx context.Context) (Database, error) {
	postgres, err := localdb.StartPostgres(ctx, localdb.Options{HasReplica: o.HasPostgresReplica, ClockEnv: o.ClockEnv})
	if err != nil {
		return Database{}, err
	}
	database, err := (&postgresDatabases{server: postgres, privileges: o.PostgresPrivileges}).createDatabase(ctx)
	if err != nil {
		return Database{}, errors.Join(err, postgres.Close())
	}
	closeReader := database.Close
	database.SaveTemplate, database.Close = nil, func() error { return errors.Join(closeReader(), postgres.Close()) }
	return database, nil
}

// postgresDatabases creates the databases of the stacks on one server.
type postgresDatabases struct {
	server     *localdb.Postgres
	privileges localdb.Privileges
	template   atomic.Pointer[localdb.Database]
	// hasPreparedTransaction is set by the links, because the server keeps no trace of a transaction that has ended.
	hasPreparedTransaction atomic.Bool
}

func (p *postgresDatabases) hasServerWideObjects(ctx context.Context) bool {
	// A server that can't be queried fails the check elsewhere.
	hasSlot, _ := p.server.HasReplicationSlot(ctx)
	return hasSlot || p.hasPreparedTransaction.Load()
}

func (p *postgresDatabases) createDatabase(ctx context.Context) (Database, error) {
	if template := p.template.Load(); template != nil {
		db, err := p.server.CopyDatabase(ctx, template)
		if err != nil {
			return Database{}, err
		}
		database := p.describeDatabase(db)
		database.IsCopy = true
		return database, nil
	}
	db, restrictRole, err := p.server.CreateServiceDatabase(ctx, p.privileges)
	if err != nil {
		return Database{}, err
	}
	database := p.describeDatabase(db)
	database.FinishMigration = restrictRole
	database.SaveTemplate = func(ctx context.Context, uniqueValues []string) error {
		template, err := p.server.CreateTemplate(ctx, db, uniqueValues)
		p.template.Store(template)
		return err
	}
	return database, nil
}

func (p *postgresDatabases) describeDatabase(db *localdb.Database) Database {
	jdbcQuery := url.Values{"user": {db.User}, "password": {db.Password}, "sslmode": {"disable"}}
	reader := p.server.NewReader(db)
	database := Database{Dial: db.DialContext, Password: db.Password, QueryRows: reader.QueryRows, Close: reader.Close, BuildPlaceholders: func(host string, port int) map[string]string {
		return map[string]string{
			"url":      db.WithAddress(host, port).GetURL(),
			"jdbc":     "jdbc:postgresql://" + net.JoinHostPort(host, strconv.Itoa(port)) + "/" + db.Name + "?" + jdbcQuery.Encode(),
			"user":     db.User,
			"password": db.Password,
			"database": db.Name,
		}
	}}
	database.LinkOptions.OnPreparedTransaction = func() { p.hasPreparedTransaction.Store(true) }
	if replica := p.server.Replica; replica != nil {
		database.Replica = &Database{Dial: replica.DialContext, BuildPlaceholders: database.BuildPlaceholders}
		database.Replica.LinkOptions.PauseReplica = func() (resume func()) {
			// After an error the fault isn't activated, which the report shows.
			resume, _ = replica.PauseReplay()
			return resume
		}
	}
	return database
}
