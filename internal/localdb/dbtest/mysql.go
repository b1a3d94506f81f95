package dbtest

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/localdb"
	"github.com/paytwice/paytwice/internal/testenv"
)

var sharedMySQL struct {
	once   sync.Once
	server *localdb.MySQL
	err    error
}

// RequireMySQLServer skips the test if neither MySQL nor MariaDB is installed.
func RequireMySQLServer(t testing.TB) {
	t.Helper()
	if _, err := localdb.FindMySQLServer(); err != nil {
		testenv.SkipOrFail(t, err.Error())
	}
}

// CreateMySQLDatabase creates an empty database on the package's MySQL or MariaDB server.
func CreateMySQLDatabase(t testing.TB) *localdb.MySQLDatabase {
	t.Helper()
	RequireMySQLServer(t)
	sharedMySQL.once.Do(func() { sharedMySQL.server, sharedMySQL.err = localdb.StartMySQL(context.Background()) })
	require.NoError(t, sharedMySQL.err)
	db, err := sharedMySQL.server.CreateDatabase(t.Context())
	require.NoError(t, err)
	return db
}
