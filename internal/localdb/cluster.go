package localdb

import (
	"context"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/paytwice/paytwice/internal/process"
)

var (
	//go:embed postgresql.conf
	baseConfig string
	//go:embed nondurable.conf
	nondurableConfig string
	//go:embed pg_hba.conf
	hbaConfig string
)

const (
	// bootstrapRole is created by initdb with no password. It creates serviceRole, and then disables its own login.
	bootstrapRole = "postgres"
	serviceRole   = "paytwice"

	postgresDirectoryPrefix = "paytwice-pg-"
	// mallocTunables stops glibc from releasing memory after each statement, and faulting it in again for the next.
	mallocTunables = "GLIBC_TUNABLES=glibc.malloc.trim_threshold=16777216:glibc.malloc.mmap_threshold=4194304"
)

// cluster is a temporary PostgreSQL server. Its private directory contains the socket and, under data/, the files.
type cluster struct {
	serverResources
	binDirectory string
	owner        serverUser
	clockEnv     []string

	mu       sync.Mutex
	server   *process.Process
	isClosed bool
}

func startCluster(ctx context.Context, options Options, sources binarySources) (_ *Postgres, err error) {
	c := &cluster{clockEnv: options.ClockEnv}
	defer func() {
		if err != nil {
			c.removeServer()
		}
	}()
	if err := c.prepareServer(ctx, options.Durable, sources); err != nil {
		return nil, err
	}
	return c.startPrimary(ctx)
}

// startPrimary starts a prepared server for the first time, and creates its administrator.
func (c *cluster) startPrimary(ctx context.Context) (*Postgres, error) {
	password := rand.Text()
	bootstrapConfig, err := c.buildConnConfig(bootstrapRole, "")
	if err != nil {
		return nil, err
	}
	adminConfig, err := c.buildConnConfig(serviceRole, password)
	if err != nil {
		return nil, err
	}
	if err := c.restartServer(ctx, bootstrapConfig); err != nil {
		return nil, err
	}
	verifier, err := buildSCRAMVerifier(password)
	if err != nil {
		return nil, err
	}
	createRolesSQL := fmt.Sprintf("CREATE ROLE %s SUPERUSER LOGIN PASSWORD '%s'; ALTER ROLE %s NOLOGIN", serviceRole, verifier, bootstrapRole)
	if err := executeSQL(ctx, bootstrapConfig, createRolesSQL); err != nil {
		return nil, fmt.Errorf("set up PostgreSQL: %w", err)
	}
	return c.newPostgres(adminConfig), nil
}

func (c *cluster) newPostgres(admin *pgconn.Config) *Postgres {
	network, socket := pgconn.NetworkAddress(admin.Host, admin.Port)
	return &Postgres{
		adminConfig:      admin,
		cluster:          c,
		isSuperuser:      true,
		createdDatabases: map[string]func(){},
		baseDatabase: Database{
			Host: loopback, Port: c.port, User: serviceRole, Password: admin.Password, query: noTLS,
			dial: func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, socket) },
		},
	}
}

// prepareServer sets up the server's OS user, directory, port, binaries and data files.
func (c *cluster) prepareServer(ctx context.Context, isDurable bool, sources binarySources) (err error) {
	if c.owner, err = lookUpServerUser(); err != nil {
		return err
	}
	if err := c.reserveDirectoryAndPort(c.owner.getTempParent(), postgresDirectoryPrefix); err != nil {
		return err
	}
	var release func()
	if c.binDirectory, release, err = sources.findBinaries(ctx, c.owner, c.directory); err != nil {
		return err
	}
	c.cleanups = append(c.cleanups, release)
	if err := c.initDataDirectory(ctx, sources.cacheDirectory); err != nil {
		return err
	}
	config := baseConfig
	if !isDurable {
		config += nondurableConfig
	}
	err = errors.Join(
		os.WriteFile(filepath.Join(c.getDataDirectory(), "postgresql.conf"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(c.getDataDirectory(), "pg_hba.conf"), []byte(hbaConfig), 0o600),
	)
	if err != nil {
		return err
	}
	return c.owner.takeOwnership(c.directory)
}

func (c *cluster) getDataDirectory() string { return filepath.Join(c.directory, "data") }

// buildCommand returns the process spec for one of PostgreSQL's programs.
// Without a locale in its environment, the server won't start on macOS.
func (c *cluster) buildCommand(stopSignal syscall.Signal, program string, args ...string) process.Spec {
	return process.Spec{
		Command:    "exec " + process.QuoteWords(append([]string{filepath.Join(c.binDirectory, program), "-D", c.getDataDirectory()}, args...)...),
		Dir:        c.directory,
		Env:        []string{"LC_ALL=C", mallocTunables},
		User:       c.owner.credential,
		StopSignal: stopSignal,
	}
}

// restartServer stops the server if it runs, starts it, and waits until a connection with probeConfig succeeds.
//
// SIGQUIT is PostgreSQL's immediate shutdown: every process exits immediately and nothing is flushed. Unlike SIGKILL,
// it reaches the backends, which are in separate sessions, and leaks no System V shared memory.
func (c *cluster) restartServer(ctx context.Context, probeConfig *pgconn.Config) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isClosed {
		return errors.New("the PostgreSQL server has been closed")
	}
	c.stopServer()
	spec := c.buildCommand(syscall.SIGQUIT, "postgres", "-p", strconv.Itoa(c.port), "-k", `"`+c.directory+`"`)
	spec.Env = append(spec.Env, c.clockEnv...)
	c.server, err = startServer(ctx, "PostgreSQL", spec, func(ctx context.Context) error { return executeSQL(ctx, probeConfig, "") })
	return err
}

func (c *cluster) stopServer() {
	if c.server != nil {
		c.server.StopGroup(adminTimeout)
	}
}

func (c *cluster) removeServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopServer()
	c.releaseResources()
	c.isClosed = true
}

// buildConnConfig overrides the user's PG* environment variables, which apply to another server.
func (c *cluster) buildConnConfig(role, password string) (*pgconn.Config, error) {
	db := Database{Host: loopback, Port: c.port, User: role, Password: password, Name: "postgres"}
	db.query = noTLS + "&sslnegotiation=postgres&channel_binding=disable&target_session_attrs=any&require_auth=none,password"
	config, err := pgconn.ParseConfig(db.GetURL())
	if err != nil {
		return nil, err
	}
	// The directory is not in the URL, where a comma would separate hosts.
	config.Host = c.directory
	clear(config.RuntimeParams)
	return config, nil
}

// buildSCRAMVerifier encodes the password as SCRAM (RFC 5802) with one iteration instead of 4,096. Services reconnect
// after every disconnect, and key stretching doesn't strengthen a password of 128 random bits.
func buildSCRAMVerifier(password string) (string, error) {
	salt := []byte(rand.Text())
	saltedPassword, err := pbkdf2.Key(sha256.New, password, salt, 1, sha256.Size)
	if err != nil {
		return "", err
	}
	computeKey := func(name string) []byte {
		mac := hmac.New(sha256.New, saltedPassword)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	storedKey := sha256.Sum256(computeKey("Client Key"))
	encodeBase64 := base64.StdEncoding.EncodeToString
	return "SCRAM-SHA-256$1:" + encodeBase64(salt) + "$" + encodeBase64(storedKey[:]) + ":" + encodeBase64(computeKey("Server Key")), nil
}
