package localdb

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyADatabaseWithoutItsOwnValuesBecomesATemplate(t *testing.T) {
	t.Setenv(URLVariable, "")
	server, err := StartPostgres(t.Context(), Options{})
	require.NoError(t, err)
	defer server.Close()
	connect := func(db *Database) *pgx.Conn {
		conn, err := pgx.Connect(t.Context(), db.GetURL())
		require.NoError(t, err)
		t.Cleanup(func() { conn.PgConn().Conn().Close() })
		return conn
	}
	for migrationSQL, isCopyable := range map[string]bool{
		tenantMigrationSQL + "; CREATE TABLE settings AS SELECT 143210 AS t":   true,
		"CREATE TABLE settings AS SELECT 'http://127.0.0.1:43210/hook' AS url": false,
		"ALTER DATABASE %s SET search_path = app":                              false,
	} {
		db, restrictRole, err := server.CreateServiceDatabase(t.Context(), Application)
		require.NoError(t, err)
		if migrationSQL[0] == 'A' {
			migrationSQL = fmt.Sprintf(migrationSQL, db.Name)
		}
		_, err = connect(db).Exec(t.Context(), migrationSQL)
		require.NoError(t, err)
		require.NoError(t, restrictRole(t.Context()))
		template, err := server.CreateTemplate(t.Context(), db, []string{"43210"})
		require.NoError(t, err)
		require.Equal(t, isCopyable, template != nil, migrationSQL)
		if !isCopyable {
			continue
		}
		copiedDB, err := server.CopyDatabase(t.Context(), template)
		require.NoError(t, err)
		countRows := func(db *Database) (rowCount int) {
			require.NoError(t, connect(db).QueryRow(t.Context(), "SELECT count(*) FROM enabled").Scan(&rowCount))
			return rowCount
		}
		_, err = connect(copiedDB).Exec(t.Context(), "INSERT INTO enabled (tenant) VALUES ('a')")
		require.NoError(t, err)
		assert.Equal(t, []int{1, 2}, []int{countRows(db), countRows(copiedDB)}, "the copy has its own rows, and the same row-level security")
	}
}
