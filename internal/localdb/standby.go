package localdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/paytwice/paytwice/internal/process"
)

// replicationConfig is appended to each file in the data directory. A standby inherits it with its base backup.
var replicationConfig = map[string]string{
	"postgresql.conf": "\nwal_keep_size = 1GB\nwal_retrieve_retry_interval = 100ms\n",
	"pg_hba.conf":     "\nhost replication all 127.0.0.1/32 password\n",
}

// EnableReplication restarts a temporary server with the settings that StartStandby needs.
func (p *Postgres) EnableReplication(ctx context.Context) error {
	if p.cluster == nil {
		return fmt.Errorf("replication requires a temporary PostgreSQL server: unset %s", URLVariable)
	}
	if err := p.cluster.appendToFiles(replicationConfig); err != nil {
		return err
	}
	return p.CrashAndRecover(ctx)
}

// appendToFiles appends lines to the existing files of the data directory, by name.
func (c *cluster) appendToFiles(linesByName map[string]string) error {
	for name, lines := range linesByName {
		path := filepath.Join(c.getDataDirectory(), name)
		config, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(path, append(config, lines...), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// StartStandby copies the server with pg_basebackup, and returns once the copy is its synchronous standby. It needs
// EnableReplication on this server, or on the primary that this server was copied from.
func (p *Postgres) StartStandby(ctx context.Context) (_ *Postgres, err error) {
	c := &cluster{binDirectory: p.cluster.binDirectory, owner: p.cluster.owner}
	defer func() {
		if err != nil {
			c.removeServer()
		}
	}()
	if err := c.copyBaseBackup(ctx, p.adminConfig); err != nil {
		return nil, err
	}
	admin, err := c.buildConnConfig(p.adminConfig.User, p.adminConfig.Password)
	if err != nil {
		return nil, err
	}
	if err := c.restartServer(ctx, admin); err != nil {
		return nil, err
	}
	// This is set after the base backup, so that a promoted standby doesn't wait for another standby.
	for _, statement := range []string{
		"ALTER SYSTEM SET synchronous_standby_names = '*'",
		"SELECT pg_reload_conf()",
		`DO $$ BEGIN
			WHILE NOT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming') LOOP
				PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
			END LOOP;
		END $$`,
	} {
		if err := executeSQL(ctx, p.adminConfig, statement); err != nil {
			return nil, fmt.Errorf("make the standby synchronous: %w", err)
		}
	}
	return c.newPostgres(admin), nil
}

// copyBaseBackup reserves the cluster's directory and port, and fills the directory with a base backup of the primary.
func (c *cluster) copyBaseBackup(ctx context.Context, primary *pgconn.Config) error {
	if err := c.reserveDirectoryAndPort(c.owner.getTempParent(), postgresDirectoryPrefix); err != nil {
		return err
	}
	if err := c.owner.takeOwnership(c.directory); err != nil {
		return err
	}
	var output process.Tail
	spec := c.buildCommand(syscall.SIGTERM, "pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-manifest",
		"--host", loopback, "--port", strconv.Itoa(int(primary.Port)), "--username", primary.User)
	spec.Env, spec.Output = append(spec.Env, "PGPASSWORD="+primary.Password, "PGSSLMODE=disable"), &output
	if err := process.RunCommand(ctx, spec); err != nil {
		return fmt.Errorf("pg_basebackup: %w\n%s", err, &output)
	}
	return nil
}

// FailOver stops the server without a checkpoint, removes it, and returns once the standby has been promoted and accepts writes.
func (p *Postgres) FailOver(ctx context.Context, standby *Postgres) error {
	// A read-write transaction can't start during recovery, so it fails if pg_promote has timed out.
	err := errors.Join(p.Close(), executeSQL(ctx, standby.adminConfig, "SELECT pg_promote()"), executeSQL(ctx, standby.adminConfig, "BEGIN READ WRITE"))
	if err != nil {
		return fmt.Errorf("promote the standby: %w", err)
	}
	return nil
}

// GetReplica returns the standby's copy of a database of its primary.
func (p *Postgres) GetReplica(db *Database) *Database {
	replica := p.baseDatabase
	replica.Name = db.Name
	return &replica
}
