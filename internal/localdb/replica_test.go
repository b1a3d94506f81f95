package localdb

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReplicaLagsOnlyWhileItIsPaused(t *testing.T) {
	server, err := startClusterWithReplica(t.Context(), Options{}, getDefaultSources())
	require.NoError(t, err)
	defer server.Close()
	db, err := server.CreateDatabase(t.Context())
	require.NoError(t, err)
	replicaDB := *db
	replicaDB.dial = server.Replica.DialContext
	replica, err := connectByDial(t, &replicaDB)
	require.NoError(t, err)
	primary := connectByURL(t, db.GetURL())
	insertAndCount := func() string {
		queryValue(t, primary, "INSERT INTO payments DEFAULT VALUES RETURNING 1")
		return queryValue(t, replica, "SELECT count(*) FROM payments")
	}

	queryValue(t, primary, "CREATE TABLE payments (); SET synchronous_commit = off; SELECT 1")
	for rowCount := 1; rowCount <= 20; rowCount++ {
		require.Equal(t, strconv.Itoa(rowCount), insertAndCount())
	}
	assert.Equal(t, "t", queryValue(t, replica, "SELECT pg_is_in_recovery()"))
	assert.ErrorContains(t, replica.Exec(t.Context(), "DELETE FROM payments").Close(), "read-only")

	resume, err := server.Replica.PauseReplay()
	require.NoError(t, err)
	queryValue(t, primary, "SET synchronous_commit = on; SELECT 1")
	assert.Equal(t, "20", insertAndCount())
	resumeOverlappingPause, err := server.Replica.PauseReplay()
	require.NoError(t, err)
	resume()
	assert.Equal(t, "20", insertAndCount())
	resumeOverlappingPause()
	assert.Equal(t, "23", insertAndCount())
}
