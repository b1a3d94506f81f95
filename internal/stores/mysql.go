package stores

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/url"
	"strconv"
	"sync/atomic"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/template"
)

// MySQL runs one MySQL or MariaDB server per check, with one database per stack. The names of GET_LOCK are global to a server,
// so once a service has used that function, each further stack gets its own server.
var MySQL = Store{
	Name:              "mysql",
	Protocol:          link.MySQL,
	Placeholders:      []string{"url", "jdbc", "host", "port", "user", "password", "database"},
	SupportsSQL:       true,
	SupportsFakeClock: true,
	startServer:       startMySQL,
}

// mysqlDatabases creates the databases of the stacks.
type mysqlDatabases struct {
	sharedServer   *localdb.MySQL
	usesNamedLocks atomic.Bool
}

func startMySQL(ctx context.Context, options Options) (server, error) {
	sharedServer, err := localdb.StartMySQL(ctx, options.ClockEnv...)
	if err != nil {
		return server{}, err
	}
	databases := &mysqlDatabases{sharedServer: sharedServer}
	return server{createDatabase: databases.createDatabase, close: sharedServer.Close}, nil
}

func (m *mysqlDatabases) createDatabase(ctx context.Context) (Database, error) {
	if !m.usesNamedLocks.Load() {
		return m.createDatabaseOnServer(ctx, m.sharedServer)
	}
	dedicatedServer, err := localdb.StartMySQL(ctx)
	if err != nil {
		return Database{}, err
	}
	database, err := m.createDatabaseOnServer(ctx, dedicatedServer)
	if err != nil {
		return Database{}, errors.Join(err, dedicatedServer.Close())
	}
	closeReader := database.Close
	database.Close = func() error { return errors.Join(closeReader(), dedicatedServer.Close()) }
	return database, nil
}

func (m *mysqlDatabases) createDatabaseOnServer(ctx context.Context, mysqlServer *localdb.MySQL) (Database, error) {
	db, err := mysqlServer.CreateDatabase(ctx)
	if err != nil {
		return Database{}, err
	}
	reader, err := db.NewReader()
	if err != nil {
		return Database{}, err
	}
	var isMigrated atomic.Bool
	return Database{
		Password: db.Password, SQLDialect: template.MySQLDialect, QueryRows: reader.QueryRows, Close: reader.Close,
		BuildPlaceholders: func(host string, port int) map[string]string { return buildMySQLPlaceholders(db, host, port) },
		Dial: func(ctx context.Context) (net.Conn, error) {
			conn, err := db.DialContext(ctx)
			// Most migration tools take a named lock, for which another stack's migration only waits.
			if err != nil || !isMigrated.Load() {
				return conn, err
			}
			return namedLockDetector{conn.(*net.TCPConn), &m.usesNamedLocks}, nil
		},
		FinishMigration: func(ctx context.Context) error {
			isMigrated.Store(true)
			routines, err := reader.QueryRows(ctx, "SELECT 1 FROM information_schema.routines WHERE routine_schema = ? AND LOWER(routine_definition) LIKE '%get_lock%'", db.Name)
			if len(routines) > 0 {
				m.usesNamedLocks.Store(true)
			}
			return err
		},
	}, nil
}

func buildMySQLPlaceholders(db *localdb.MySQLDatabase, host string, port int) map[string]string {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	// MariaDB's JDBC driver accepts this scheme only with permitMysqlScheme.
	jdbcQuery := url.Values{"user": {db.User}, "password": {db.Password}, "permitMysqlScheme": {"true"}}
	return map[string]string{
		"url":      (&url.URL{Scheme: "mysql", User: url.UserPassword(db.User, db.Password), Host: address, Path: "/" + db.Name}).String(),
		"jdbc":     "jdbc:mysql://" + address + "/" + db.Name + "?" + jdbcQuery.Encode(),
		"user":     db.User,
		"password": db.Password,
		"database": db.Name,
	}
}

// namedLockDetector is a connection to the server that sets isDetected when a request mentions GET_LOCK.
type namedLockDetector struct {
	*net.TCPConn
	isDetected *atomic.Bool
}

func (d namedLockDetector) Write(data []byte) (int, error) {
	if bytes.Contains(bytes.ToLower(data), []byte("get_lock")) {
		d.isDetected.Store(true)
	}
	return d.TCPConn.Write(data)
}
