package localdb

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const tenantMigrationSQL = `
	CREATE EXTENSION pgcrypto;
	DO $$ BEGIN CREATE ROLE auditor; EXCEPTION WHEN duplicate_object THEN END $$;
	CREATE TABLE plain (id serial);
	CREATE TABLE enabled (id serial, tenant text);
	CREATE TABLE forced (id serial, tenant text);
	INSERT INTO enabled (tenant) VALUES ('a'), ('b');
	INSERT INTO forced (tenant) VALUES ('a'), ('b');
	ALTER TABLE enabled ENABLE ROW LEVEL SECURITY;
	ALTER TABLE forced ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	CREATE POLICY tenant ON enabled USING (tenant = 'a');
	CREATE POLICY tenant ON forced USING (tenant = 'a');
	CREATE POLICY audit ON enabled TO auditor USING (true);
	GRANT SELECT ON enabled TO auditor;
	CREATE FUNCTION count_all() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM enabled'`

func TestRowLevelSecurityAppliesAccordingToPrivileges(t *testing.T) {
	t.Setenv(URLVariable, "")
	temporaryServer, err := StartPostgres(t.Context(), Options{})
	require.NoError(t, err)
	defer temporaryServer.Close()
	adminDB, err := temporaryServer.CreateDatabase(t.Context())
	require.NoError(t, err)
	externalServer, err := StartPostgres(t.Context(), Options{URL: adminDB.GetURL()})
	require.NoError(t, err)
	connect := func(db *Database) *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), db.GetURL())
		require.NoError(t, err)
		t.Cleanup(func() { conn.PgConn().Conn().Close() })
		return conn
	}
	queryCount := func(conn *pgx.Conn, sql string) (count int) {
		require.NoError(t, conn.QueryRow(t.Context(), sql).Scan(&count), sql)
		return count
	}
	executeStatements := func(conn *pgx.Conn, sql string) {
		_, err := conn.Exec(t.Context(), sql)
		require.NoError(t, err, sql)
	}

	for _, testCase := range []struct {
		server                          *Postgres
		privileges                      Privileges
		enabledRowCount, forcedRowCount int
	}{
		{temporaryServer, Application, 1, 1}, {temporaryServer, Owner, 2, 1}, {temporaryServer, Superuser, 2, 2}, {externalServer, Application, 1, 1},
	} {
		db, restrictRole, err := testCase.server.CreateServiceDatabase(t.Context(), testCase.privileges)
		require.NoError(t, err)
		executeStatements(connect(db), tenantMigrationSQL)
		require.NoError(t, restrictRole(t.Context()))

		conn := connect(db)
		assert.Equal(t, testCase.enabledRowCount, queryCount(conn, "SELECT count(*) FROM enabled"), testCase.privileges)
		assert.Equal(t, testCase.forcedRowCount, queryCount(conn, "SELECT count(*) FROM forced"), testCase.privileges)
		assert.Equal(t, 2, queryCount(conn, "SELECT count_all()"), testCase.privileges)
		executeStatements(conn, `INSERT INTO enabled (tenant) VALUES ('a'); ALTER TABLE plain ADD note text;
			CREATE EXTENSION citext; CREATE TABLE startup (name citext); CREATE SCHEMA jobs; SET ROLE auditor`)
		assert.Equal(t, 3, queryCount(conn, "SELECT count(*) FROM enabled"), testCase.privileges)

		reader := testCase.server.NewReader(db)
		_, err = reader.QueryRows(t.Context(), "DELETE FROM forced")
		require.ErrorContains(t, err, "read-only")
		rows, err := reader.QueryRows(t.Context(), "SELECT tenant, NULL AS note FROM forced ORDER BY 1")
		require.NoError(t, err)
		assert.Equal(t, "[tenant=a, note=NULL tenant=b, note=NULL]", fmt.Sprint(rows))
		require.NoError(t, reader.Close())
	}

	const roleCountSQL = "SELECT count(*) FROM pg_roles WHERE rolname ~ '^paytwice_'"
	assert.Equal(t, 3, queryCount(connect(adminDB), roleCountSQL))
	require.NoError(t, externalServer.Close())
	assert.Equal(t, 2, queryCount(connect(adminDB), roleCountSQL))
}
