package localdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const mysqlAdminUser = "paytwice"

// mysqlServerArgs suit many small databases, and differ from a distribution's option file only in their limits.
var mysqlServerArgs = []string{
	"--bind-address=" + loopback, "--loose-mysqlx=OFF", "--character-set-server=utf8mb4", "--default-time-zone=+00:00",
	"--max-connections=2000", "--max-prepared-stmt-count=1000000", "--max-allowed-packet=64M", "--local-infile",
}

// MySQL is a temporary MySQL or MariaDB server on loopback that doesn't flush its files. CreateDatabase is safe for concurrent use.
type MySQL struct {
	serverResources
	adminPool *sql.DB
}

// StartMySQL starts the server that FindMySQLServer returns, with env added to its environment.
func StartMySQL(ctx context.Context, env ...string) (_ *MySQL, err error) {
	serverPath, err := FindMySQLServer()
	if err != nil {
		return nil, err
	}
	m := &MySQL{}
	defer func() {
		if err != nil {
			m.releaseResources()
		}
	}()
	if err := m.reserveDirectoryAndPort(serverUser{}.getTempParent(), "paytwice-mysql-"); err != nil {
		return nil, err
	}
	installation := mysqlInstallation{serverPath: serverPath, directory: m.directory}
	if err := installation.initDataDirectory(ctx, getDefaultSources().cacheDirectory); err != nil {
		return nil, err
	}
	admin := m.describeDatabase("", mysqlAdminUser)
	initPath := filepath.Join(m.directory, "init.sql")
	if err := os.WriteFile(initPath, []byte(strings.Join(admin.listAccountStatements("*.*"), ";\n")+" WITH GRANT OPTION;\n"), 0o600); err != nil {
		return nil, err
	}
	if m.adminPool, err = admin.OpenPool(); err != nil {
		return nil, err
	}
	m.cleanups = append(m.cleanups, func() { m.adminPool.Close() })
	spec := installation.buildCommand(serverPath, append([]string{
		"--port=" + strconv.Itoa(m.port), "--socket=" + filepath.Join(m.directory, "mysql.sock"), "--init-file=" + initPath,
	}, mysqlServerArgs...)...)
	spec.Env = env
	server, err := startServer(ctx, filepath.Base(serverPath), spec, m.adminPool.PingContext)
	if err != nil {
		return nil, err
	}
	m.cleanups = append(m.cleanups, server.KillGroup)
	return m, nil
}

func (m *MySQL) describeDatabase(name, user string) *MySQLDatabase {
	return &MySQLDatabase{Address: net.JoinHostPort(loopback, strconv.Itoa(m.port)), Name: name, User: user, Password: rand.Text()}
}

// CreateDatabase creates an empty database with a random name, and a user that has privileges on that database only.
func (m *MySQL) CreateDatabase(ctx context.Context) (*MySQLDatabase, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	// A user's name has at most 32 characters, and GRANT would take an underscore for a wildcard.
	name := "paytwice" + strings.ToLower(rand.Text()[:16])
	db := m.describeDatabase(name, name)
	for _, statement := range append([]string{"CREATE DATABASE " + name}, db.listAccountStatements(name+".*")...) {
		if _, err := m.adminPool.ExecContext(ctx, statement); err != nil {
			return nil, fmt.Errorf("create a database on %s: %w", db.Address, err)
		}
	}
	// Without TLS, the first login with caching_sha2_password needs the server's RSA key, which some drivers refuse to request.
	pool, err := db.OpenPool()
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	if err := pool.PingContext(ctx); err != nil {
		return nil, fmt.Errorf("connect to the new database on %s: %w", db.Address, err)
	}
	return db, nil
}

// Close stops the server and discards its data.
func (m *MySQL) Close() error {
	m.releaseResources()
	return nil
}

// MySQLDatabase holds the connection parameters of one database.
type MySQLDatabase struct{ Address, User, Password, Name string }

// listAccountStatements returns the statements that create the user, and then grant it all privileges on objects.
func (d *MySQLDatabase) listAccountStatements(objects string) []string {
	account := fmt.Sprintf("'%s'@'%s'", d.User, loopback)
	return []string{fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", account, d.Password), fmt.Sprintf("GRANT ALL ON %s TO %s", objects, account)}
}

// DialContext opens a TCP connection. On the Unix socket, the server would expect the authentication of an encrypted connection.
func (d *MySQLDatabase) DialContext(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", d.Address)
}

// OpenPool returns a pool that connects to Address on first use.
func (d *MySQLDatabase) OpenPool(options ...mysql.Option) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Passwd, config.DBName, config.Logger = "tcp", d.Address, d.User, d.Password, d.Name, &mysql.NopLogger{}
	if err := config.Apply(options...); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
