package localdb

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFindRabbitMQPrefersThePathAndNamesTheInstallCommand(t *testing.T) {
	pathDirectory, packagedScript := t.TempDir(), filepath.Join(t.TempDir(), "rabbitmq-server")
	t.Setenv("PATH", pathDirectory)
	_, _, err := findRabbitMQ(packagedScript)
	require.ErrorContains(t, err, "install rabbitmq")
	for _, expectedScript := range []string{packagedScript, filepath.Join(pathDirectory, "rabbitmq-server")} {
		require.NoError(t, os.WriteFile(expectedScript, nil, 0o700))
		actualScript, _, err := findRabbitMQ(packagedScript)
		require.NoError(t, err)
		assert.Equal(t, expectedScript, actualScript)
	}
}
