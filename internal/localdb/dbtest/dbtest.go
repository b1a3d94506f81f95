// Package dbtest creates an empty database for each test, on one real PostgreSQL or MySQL server per package.
package dbtest

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/paytwice/paytwice/internal/localdb"
)

var sharedState struct {
	once   sync.Once
	server *localdb.Postgres
	err    error
}

// RunTests implements a package's TestMain. It runs the tests, removes the servers that were started, and fails on a leaked goroutine.
func RunTests(m *testing.M, options ...goleak.Option) {
	goleak.VerifyTestMain(serverCleanup{m}, options...)
}

type serverCleanup struct{ tests *testing.M }

func (c serverCleanup) Run() int {
	exitCode := c.tests.Run()
	if sharedMySQL.server != nil {
		sharedMySQL.server.Close()
	}
	if sharedState.server != nil {
		if err := sharedState.server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return exitCode
}

// CreateDatabase creates an empty database, which exists until the package's tests end.
func CreateDatabase(t testing.TB) *localdb.Database {
	t.Helper()
	sharedState.once.Do(func() {
		sharedState.server, sharedState.err = localdb.StartPostgres(context.Background(), localdb.Options{})
	})
	require.NoError(t, sharedState.err)
	db, err := sharedState.server.CreateDatabase(t.Context())
	require.NoError(t, err)
	return db
}

// CreateDatabaseURL creates an empty database and returns its URL.
func CreateDatabaseURL(t testing.TB) string {
	t.Helper()
	return CreateDatabase(t).GetURL()
}
