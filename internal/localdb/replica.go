package localdb

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

//go:embed replica.conf
var replicaConfig string

// barrierSQL returns once the standby has applied every earlier commit. Its message is in the administrator's database,
// so no replication slot of a service decodes it.
const barrierSQL = "SET LOCAL synchronous_commit = remote_apply; SELECT pg_logical_emit_message(true, 'paytwice', '')"

// Replica is a hot standby that lags only on request: otherwise a read sees every commit that preceded it.
// Its methods are safe for concurrent use.
type Replica struct {
	primaryConfig *pgconn.Config
	standby       *Postgres

	mu          sync.Mutex
	primaryConn *pgconn.PgConn
	pauseCount  int
}

// startClusterWithReplica copies the primary's files before its first start, because pg_basebackup isn't among the downloaded binaries.
func startClusterWithReplica(ctx context.Context, options Options, sources binarySources) (_ *Postgres, err error) {
	primary, standby := &cluster{clockEnv: options.ClockEnv}, &cluster{clockEnv: options.ClockEnv}
	defer func() {
		if err != nil {
			standby.removeServer()
			primary.removeServer()
		}
	}()
	if err := primary.prepareServer(ctx, options.Durable, sources); err != nil {
		return nil, err
	}
	if err := errors.Join(primary.appendToFiles(replicationConfig), primary.appendToFiles(map[string]string{"postgresql.conf": replicaConfig})); err != nil {
		return nil, err
	}
	if err := standby.copyStoppedPrimary(primary); err != nil {
		return nil, err
	}
	server, err := primary.startPrimary(ctx)
	if err != nil {
		return nil, err
	}
	if server.Replica, err = standby.startReplica(ctx, server.adminConfig); err != nil {
		return nil, fmt.Errorf("start the replica: %w", err)
	}
	return server, nil
}

func (c *cluster) copyStoppedPrimary(primary *cluster) error {
	c.binDirectory, c.owner = primary.binDirectory, primary.owner
	if err := c.reserveDirectoryAndPort(c.owner.getTempParent(), postgresDirectoryPrefix); err != nil {
		return err
	}
	if err := copyDirectory(c.getDataDirectory(), primary.getDataDirectory()); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(filepath.Join(c.getDataDirectory(), "standby.signal"), nil, 0o600), c.owner.takeOwnership(c.directory))
}

func (c *cluster) startReplica(ctx context.Context, primaryConfig *pgconn.Config) (*Replica, error) {
	setting := fmt.Sprintf("primary_conninfo = 'host=%s port=%d user=%s password=%s sslmode=disable gssencmode=disable'\n",
		loopback, primaryConfig.Port, primaryConfig.User, primaryConfig.Password)
	if err := c.appendToFiles(map[string]string{"postgresql.conf": setting}); err != nil {
		return nil, err
	}
	adminConfig, err := c.buildConnConfig(primaryConfig.User, primaryConfig.Password)
	if err != nil {
		return nil, err
	}
	// The standby can't be probed until it has replayed the creation of its administrator, which the barrier waits for.
	if err := c.restartServer(ctx, primaryConfig); err != nil {
		return nil, err
	}
	replica := &Replica{primaryConfig: primaryConfig, standby: c.newPostgres(adminConfig)}
	return replica, replica.waitForReplayLocked(ctx)
}

// waitForReplayLocked returns once the standby has every commit of the primary, or at once if its replay is paused.
func (r *Replica) waitForReplayLocked(ctx context.Context) (err error) {
	if r.pauseCount > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if r.primaryConn == nil || r.primaryConn.IsClosed() {
		if r.primaryConn, err = pgconn.ConnectConfig(ctx, r.primaryConfig); err != nil {
			return err
		}
	}
	return r.primaryConn.Exec(ctx, barrierSQL).Close()
}

// PauseReplay keeps the replica at the primary's current state until resume is called, once. Pauses may overlap.
func (r *Replica) PauseReplay() (resume func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx := context.Background()
	if err := r.waitForReplayLocked(ctx); err != nil {
		return nil, err
	}
	if err := executeSQL(ctx, r.standby.adminConfig, "SELECT pg_wal_replay_pause()"); err != nil {
		return nil, err
	}
	r.pauseCount++
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.pauseCount--; r.pauseCount == 0 {
			// After an error, the next read fails in its barrier.
			_ = executeSQL(ctx, r.standby.adminConfig, "SELECT pg_wal_replay_resume()")
		}
	}, nil
}

// DialContext opens a connection to the replica that is ready for a plain startup message.
func (r *Replica) DialContext(ctx context.Context) (net.Conn, error) {
	conn, err := r.standby.baseDatabase.DialContext(ctx)
	if err != nil {
		return nil, err
	}
	return replicaConn{conn.(halfCloser), r}, nil
}

func (r *Replica) removeServer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.primaryConn != nil {
		_ = r.primaryConn.Close(context.Background())
	}
	r.standby.cluster.removeServer()
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// replicaConn delays each write until the replica is current, which removes its natural lag from fault-free runs.
type replicaConn struct {
	halfCloser
	replica *Replica
}

func (c replicaConn) Write(data []byte) (int, error) {
	c.replica.mu.Lock()
	err := c.replica.waitForReplayLocked(context.Background())
	c.replica.mu.Unlock()
	if err != nil {
		return 0, errors.Join(err, c.Close())
	}
	return c.halfCloser.Write(data)
}
