package stores

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/paytwice/paytwice/internal/testenv"
)

func TestStacksShareAMongoServerOnlyWhileTheServiceUsesItsAssignedDatabase(t *testing.T) {
	testenv.RequireProgram(t, "mongod")
	pool := NewPool(Options{})
	defer pool.Close()
	createDatabase := func() (address, name string) {
		database, err := pool.CreateDatabase(t.Context(), &MongoDB)
		require.NoError(t, err)
		if database.Close != nil {
			defer func() { assert.NoError(t, database.Close()) }()
		}
		socket, err := database.Dial(t.Context())
		require.NoError(t, err)
		defer socket.Close()
		return socket.RemoteAddr().String(), database.BuildPlaceholders("", 0)["database"]
	}
	sharedAddress, firstName := createDatabase()
	client, err := mongo.Connect(options.Client().SetHosts([]string{sharedAddress}))
	require.NoError(t, err)
	defer func() { assert.NoError(t, client.Disconnect(context.Background())) }()

	address, _ := createDatabase()
	assert.NotEqual(t, sharedAddress, address, "the service hasn't shown yet which database it uses")

	require.NoError(t, client.Database(firstName).CreateCollection(t.Context(), "payments"))
	address, name := createDatabase()
	assert.Equal(t, sharedAddress, address)
	assert.NotEqual(t, firstName, name)

	require.NoError(t, client.Database("shop").CreateCollection(t.Context(), "payments"))
	address, _ = createDatabase()
	assert.NotEqual(t, sharedAddress, address)
}

func TestMissingMongodNamesTheInstallCommand(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := NewPool(Options{}).CreateDatabase(t.Context(), &MongoDB)
	assert.ErrorContains(t, err, "found no mongod on the PATH: install it with `")
}
