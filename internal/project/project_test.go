package project

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func inspectFiles(t *testing.T, contentByPath map[string]string) Service {
	files, directory := fstest.MapFS{}, t.TempDir()
	for path, content := range contentByPath {
		files[path] = &fstest.MapFile{Data: []byte(content)}
	}
	require.NoError(t, os.CopyFS(directory, files))
	return InspectDirectory(directory)
}

func TestCommandsVariablesAndTheWebhookComeFromTheSource(t *testing.T) {
	service := inspectFiles(t, map[string]string{
		"Procfile":                "worker: celery worker\r\nweb: gunicorn shop -b :$PORT\r\nrelease: ./migrate\r\n",
		"shop/settings.py":        `import psycopg, stripe; os.environ["DB_HOST"]; os.environ.get('STRIPE_SECRET_KEY'); os.getenv("STRIPE_SUCCESS_URL")`,
		"shop/urls.py":            `path("webhooks/paypal/", a), path("webhooks/stripe/", b)  # stripe`,
		".env.example":            "REDIS_URL=redis://localhost\n",
		".env":                    "MONGODB_URL=mongodb://localhost\n",
		"node_modules/a/index.js": "process.env.AMQP_URL",
	})
	assert.Equal(t, []NamedValue{{"web", "gunicorn shop -b :$PORT"}, {"worker", "celery worker"}}, service.RunCommands)
	assert.Equal(t, "./migrate", service.MigrateCommand)
	require.Equal(t, "stripe", service.Vendor.Preset)
	assert.Equal(t, []NamedValue{
		{"PORT", "${port}"}, {"DB_HOST", "${postgres.host}"}, {"REDIS_URL", "${redis.url}"}, {"STRIPE_SECRET_KEY", "sk_test_${secret.stripe}"},
	}, service.ListVariables(service.Vendor))
	assert.False(t, service.HasVendorAddress(service.Vendor))
	assert.Equal(t, "/webhooks/stripe/", service.FindWebhookPath(service.Vendor))
}

func TestNoMigrationRunsOnADatabaseThatNoVariableReplaces(t *testing.T) {
	service := inspectFiles(t, map[string]string{"package.json": `{"scripts": {"start": "node .", "migrate": "knex migrate:latest"}}`})
	assert.Equal(t, []NamedValue{{"web", "npm start"}}, service.RunCommands)
	assert.Empty(t, service.MigrateCommand)
}
