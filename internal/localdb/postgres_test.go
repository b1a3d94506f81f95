package localdb

import (
	"context"
	"net"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"
)

func TestMain(m *testing.M) {
	if os.Getenv(roleVariable) != "" {
		runHarness()
		return
	}
	goleak.VerifyTestMain(m)
}

// startTestServer starts a temporary server even if URLVariable selects an external server.
func startTestServer(t *testing.T, isDurable bool, sources binarySources) (*Postgres, *Database) {
	t.Helper()
	server, err := startCluster(t.Context(), Options{Durable: isDurable}, sources)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	db, err := server.CreateDatabase(t.Context())
	require.NoError(t, err)
	return server, db
}

// connectByURL connects by URL, as a service does.
func connectByURL(t *testing.T, url string) *pgconn.PgConn {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// connectByDial connects with db.DialContext, as a service behind a link does.
func connectByDial(t *testing.T, db *Database) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(db.WithAddress(loopback, db.Port).GetURL())
	require.NoError(t, err)
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return db.DialContext(ctx) }
	conn, err := pgconn.ConnectConfig(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

// queryValue returns the first cell of the last statement's result.
func queryValue(t *testing.T, conn *pgconn.PgConn, sql string) string {
	t.Helper()
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	require.NoError(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestTemporaryServer(t *testing.T) {
	t.Setenv("PGOPTIONS", "-c default_transaction_read_only=on")
	t.Setenv("PGSSLMODE", "require")
	server, db := startTestServer(t, false, getDefaultSources())
	t.Setenv("PGOPTIONS", "")

	t.Run("applies the settings and listens on loopback", func(t *testing.T) {
		conn := connectByURL(t, db.GetURL())
		for name, expected := range map[string]string{"listen_addresses": loopback, "fsync": "off", "jit": "off", "max_connections": "500"} {
			assert.Equal(t, expected, queryValue(t, conn, "SHOW "+name), name)
		}
	})

	t.Run("rejects an invalid password", func(t *testing.T) {
		_, err := connectByDial(t, db)
		require.NoError(t, err)
		for _, role := range []string{serviceRole, bootstrapRole} {
			invalidDB := *db
			invalidDB.User, invalidDB.Password, invalidDB.Name = role, "guess", "postgres"
			_, err = pgconn.Connect(t.Context(), invalidDB.GetURL())
			assert.ErrorContains(t, err, "SQLSTATE 28", "%s by TCP", role)
			_, err = connectByDial(t, &invalidDB)
			assert.ErrorContains(t, err, "SQLSTATE 28", "%s by Dial", role)
		}
	})

	t.Run("creates databases concurrently", func(t *testing.T) {
		var group errgroup.Group
		for range 4 {
			group.Go(func() error {
				_, err := server.CreateDatabase(t.Context())
				return err
			})
		}
		require.NoError(t, group.Wait())
		assert.Equal(t, "5", queryValue(t, connectByURL(t, db.GetURL()), countDatabasesSQL))
	})

	t.Run("releases all resources on Close", func(t *testing.T) {
		listRemainingResources := trackResources(t, server.cluster.directory)
		require.NoError(t, server.Close())
		assert.Empty(t, listRemainingResources())
		assert.ErrorContains(t, server.CrashAndRecover(t.Context()), "closed")
	})
}

func TestCrashRecoveryPreservesOnlyCommittedRows(t *testing.T) {
	server, db := startTestServer(t, true, getDefaultSources())
	conn := connectByURL(t, db.GetURL())
	assert.Equal(t, "on", queryValue(t, conn, "SHOW fsync"))
	queryValue(t, conn, "CREATE TABLE kept (n int); CREATE UNLOGGED TABLE lost AS SELECT 1; INSERT INTO kept VALUES (1) RETURNING n")
	queryValue(t, conn, "BEGIN; INSERT INTO kept VALUES (2) RETURNING n")

	require.NoError(t, server.CrashAndRecover(t.Context()))

	assert.Error(t, conn.Exec(t.Context(), "COMMIT").Close())
	conn = connectByURL(t, db.GetURL())
	assert.Equal(t, "1", queryValue(t, conn, "SELECT sum(n) FROM kept"))
	assert.Equal(t, "0", queryValue(t, conn, "SELECT count(*) FROM lost"), "only crash recovery empties an unlogged table")
}
