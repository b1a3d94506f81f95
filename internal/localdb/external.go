package localdb

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/paytwice/paytwice/internal/process"
)

const connectTimeout = 15 * time.Second

// connectToExternalServer connects to an external server once to resolve its address and TLS settings, because a URL may name
// several hosts and make TLS optional.
func connectToExternalServer(ctx context.Context, rawURL string) (*Postgres, error) {
	u, err := url.Parse(rawURL)
	if err != nil || (u.Scheme != "postgres" && u.Scheme != "postgresql") {
		// The parser's own message would quote the password.
		return nil, fmt.Errorf("%s must look like postgres://user:password@host:5432/database, with special characters percent-encoded", URLVariable)
	}
	admin, err := pgconn.ParseConfig(rawURL)
	if err != nil {
		if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parseErr.ConnString = u.Scheme + "://…"
		}
		return nil, fmt.Errorf("%s: %w", URLVariable, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := pgconn.ConnectConfig(ctx, admin)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", URLVariable, err)
	}
	rawConn, err := conn.Hijack()
	if err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	defer rawConn.Conn.Close()
	rawConn.Frontend.Send(&pgproto3.Terminate{})
	_ = rawConn.Frontend.Flush()

	query := u.Query()
	for _, name := range []string{"host", "port", "user", "password", "dbname"} {
		query.Del(name)
	}
	remoteAddress, tlsConfig := rawConn.Conn.RemoteAddr(), rawConn.TLSConfig
	return &Postgres{
		adminConfig:      admin,
		isSuperuser:      rawConn.ParameterStatuses["is_superuser"] == "on",
		createdDatabases: map[string]func(){},
		baseDatabase: Database{
			Host: admin.Host, Port: int(admin.Port), User: admin.User, Password: admin.Password,
			query: encodeQuery(query),
			dial: func(ctx context.Context) (net.Conn, error) {
				return dialServer(ctx, remoteAddress, tlsConfig, admin.SSLNegotiation == "direct")
			},
		},
	}, nil
}

func dialServer(ctx context.Context, remoteAddress net.Addr, tlsConfig *tls.Config, isDirectTLS bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, remoteAddress.Network(), remoteAddress.String())
	if err != nil || tlsConfig == nil {
		return conn, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if !isDirectTLS {
		err = requestTLS(conn)
	}
	tlsConn := tls.Client(conn, tlsConfig)
	if err == nil {
		err = tlsConn.HandshakeContext(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS with PostgreSQL at %s: %w", remoteAddress, err)
	}
	return tlsConn, nil
}

func requestTLS(conn net.Conn) error {
	request, _ := (&pgproto3.SSLRequest{}).Encode(nil)
	if _, err := conn.Write(request); err != nil {
		return err
	}
	var response [1]byte
	if _, err := io.ReadFull(conn, response[:]); err != nil {
		return err
	}
	if response[0] != 'S' {
		return errors.New("the server rejected the SSLRequest")
	}
	return nil
}

// dropDatabaseAtExit registers a psql command with which the watchdog drops db if this process is killed.
func (p *Postgres) dropDatabaseAtExit(db *Database) (cancel func(), err error) {
	adminDB := *db
	adminDB.Name, adminDB.Password = p.adminConfig.Database, ""
	command := []string{"psql", "--no-psqlrc", "--no-password"}
	for _, statement := range p.listDropStatements(db.Name) {
		command = append(command, "--command", statement)
	}
	return process.RegisterExitCommand(process.Spec{
		Command: process.QuoteWords(append(command, adminDB.GetURL())...),
		Env:     []string{"PGPASSWORD=" + db.Password, "PGCONNECT_TIMEOUT=" + strconv.Itoa(int(connectTimeout.Seconds()))},
		Dir:     "/",
	})
}
