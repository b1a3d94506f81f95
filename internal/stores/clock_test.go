package stores

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/fakeclock"
	"github.com/paytwice/paytwice/internal/localdb/dbtest"
	"github.com/paytwice/paytwice/internal/testenv"
)

const twoYears = 2 * 366 * 24 * time.Hour

// newPoolWithClock returns a pool, and a function that advances the clock of its servers by twoYears.
func newPoolWithClock(t *testing.T) (pool *Pool, advanceClock func()) {
	if _, err := fakeclock.FindLibrary(); err != nil {
		testenv.SkipOrFail(t, err.Error())
	}
	clock, err := fakeclock.New(t.Context())
	require.NoError(t, err)
	t.Cleanup(clock.Close)
	pool = NewPool(Options{}).WithClock(clock.Env)
	t.Cleanup(func() { assert.NoError(t, pool.Close()) })
	return pool, func() { require.NoError(t, clock.AddOffset(twoYears)) }
}

func getServerAddress(t *testing.T, dial func(context.Context) (net.Conn, error)) string {
	socket, err := dial(t.Context())
	require.NoError(t, err)
	defer socket.Close()
	return socket.RemoteAddr().String()
}

func TestMySQLFollowsTheFakeClock(t *testing.T) {
	t.Parallel()
	dbtest.RequireMySQLServer(t)
	pool, advanceClock := newPoolWithClock(t)
	_, db := startMySQLStack(t, pool, "CREATE TABLE holds SELECT NOW() + INTERVAL 1 YEAR AS expires_at")
	assert.Equal(t, "0", queryValue(t, db, "SELECT expires_at < NOW() FROM holds"))
	advanceClock()
	assert.Equal(t, "1", queryValue(t, db, "SELECT expires_at < NOW() FROM holds"))
}

func TestAnAdvanceExpiresOnlyTheRedisKeysThatAreDue(t *testing.T) {
	t.Parallel()
	testenv.RequireProgram(t, "redis-server")
	database, err := createRedisDatabase(t.Context())
	require.NoError(t, err)
	defer func() { assert.NoError(t, database.Close()) }()
	client := redis.NewClient(&redis.Options{Addr: getServerAddress(t, database.Dial)})
	defer client.Close()
	for key, lifetime := range map[string]time.Duration{"due": time.Hour, "later": 3 * time.Hour, "permanent": 0} {
		require.NoError(t, client.Set(t.Context(), key, 1, lifetime).Err())
	}
	require.NoError(t, database.AdvanceClock(t.Context(), 2*time.Hour))
	assert.ElementsMatch(t, []string{"later", "permanent"}, client.Keys(t.Context(), "*").Val())
	require.NoError(t, database.AdvanceClock(t.Context(), 2*time.Hour))
	assert.Equal(t, []string{"permanent"}, client.Keys(t.Context(), "*").Val())
}
