package stores

import (
	"database/sql"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/link"
	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/localdb/dbtest"
	"github.com/paytwice/paytwice/internal/template"
)

// startMySQLStack creates a database, runs the statements of its migration, and connects to its ${mysql.url} as a service would.
func startMySQLStack(t *testing.T, pool *Pool, migration ...string) (Database, *sql.DB) {
	database, err := pool.CreateDatabase(t.Context(), &MySQL)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, database.Close()) })
	proxy, err := link.Listen(link.Config{Protocol: MySQL.Protocol, Dial: database.Dial})
	require.NoError(t, err)
	t.Cleanup(func() { proxy.Close() })
	address, err := url.Parse(database.BuildPlaceholders("127.0.0.1", proxy.Addr().Port)["url"])
	require.NoError(t, err)
	password, _ := address.User.Password()
	connect := func() *sql.DB {
		db, err := (&localdb.MySQLDatabase{Address: address.Host, User: address.User.Username(), Password: password, Name: address.Path[1:]}).OpenPool()
		require.NoError(t, err)
		t.Cleanup(func() { db.Close() })
		return db
	}
	migrator := connect()
	for _, statement := range migration {
		_, err := migrator.Exec(statement)
		require.NoError(t, err)
	}
	require.NoError(t, database.FinishMigration(t.Context()))
	return database, connect()
}

func queryValue(t *testing.T, db *sql.DB, query string) (value string) {
	require.NoError(t, db.QueryRow(query).Scan(&value))
	return value
}

func TestMySQLStore(t *testing.T) {
	dbtest.RequireMySQLServer(t)
	pool := NewPool(Options{})
	t.Cleanup(func() { assert.NoError(t, pool.Close()) })
	database, firstService := startMySQLStack(t, pool, "DO GET_LOCK('migration', 0)",
		"CREATE TABLE payments (reference varchar(20) COLLATE utf8mb4_unicode_ci, amount bigint, fee decimal(5, 2), id binary(2), paid bit, note text)",
		"INSERT INTO payments VALUES ('order-o''1', 9007199254740993, 1.5, x'FF00', 1, NULL), ('order-2', 2, 0, NULL, 0, '')")
	_, secondService := startMySQLStack(t, pool)

	t.Run("queries have parameters and text values", func(t *testing.T) {
		text, err := template.ParseText("SELECT * FROM payments WHERE reference = 'order-${ref}'")
		require.NoError(t, err)
		query, arguments, err := text.RenderSQL(database.SQLDialect, template.Values{"ref": template.NewString("o'1")})
		require.NoError(t, err)
		rows, err := database.QueryRows(t.Context(), query, arguments...)
		require.NoError(t, err)
		require.Len(t, rows, 1)
		assert.Equal(t, "reference=order-o'1, amount=9007199254740993, fee=1.50, id=0xff00, paid=1, note=NULL", rows[0].String())
	})
	t.Run("queries are read-only", func(t *testing.T) {
		for _, statement := range []string{"DELETE FROM payments", "DROP TABLE payments"} {
			_, err := database.QueryRows(t.Context(), statement)
			assert.ErrorContains(t, err, "READ ONLY", statement)
		}
	})
	t.Run("a user has no privilege beyond its database", func(t *testing.T) {
		require.Equal(t, queryValue(t, firstService, "SELECT @@port"), queryValue(t, secondService, "SELECT @@port"))
		for _, statement := range []string{
			"SELECT * FROM " + queryValue(t, firstService, "SELECT DATABASE()") + ".payments", "CREATE DATABASE other", "SET GLOBAL max_connections = 10",
		} {
			_, err := secondService.Exec(statement)
			assert.ErrorContains(t, err, "denied", statement)
		}
	})
	t.Run("a named lock doesn't block a later stack", func(t *testing.T) {
		require.Equal(t, "1", queryValue(t, firstService, "SELECT Get_Lock('leader', 0)"))
		_, thirdService := startMySQLStack(t, pool)
		assert.Equal(t, "1", queryValue(t, thirdService, "SELECT GET_LOCK('leader', 0)"))
	})
}
