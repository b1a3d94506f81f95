package localdb

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/process"
	"github.com/paytwice/paytwice/internal/testenv"
)

var unusualDirectoryNames = map[string]string{
	"space": "my files", "single quote": "o'brien", "double quote": `a"b`, "comma": "a,b", "dollar": "a$b",
	"URL syntax": "a+b%20&c", "non-ASCII": "données-日本", "long": strings.Repeat("long-", 30),
}

// createPublicDirectory returns a directory with the given name that the user nobody can traverse. Its parent's path is
// short, so that only a long name exceeds maxTempParentBytes.
func createPublicDirectory(t *testing.T, name string) string {
	parent, remove, err := process.CreateTempDirIn("/tmp", "pt-")
	require.NoError(t, err)
	t.Cleanup(remove)
	directory := filepath.Join(parent, name)
	require.NoError(t, os.Chmod(parent, 0o755))
	require.NoError(t, os.Mkdir(directory, 0o755))
	return directory
}

func newFakeDownload(directory string) embeddedpostgres.BinaryProvider {
	return embeddedpostgres.ProviderFunc(func(context.Context, embeddedpostgres.BinaryRequest) (*embeddedpostgres.Installation, error) {
		return &embeddedpostgres.Installation{Dir: directory, Release: func() error { return nil }}, nil
	})
}

func TestServersStartInUnusualDirectories(t *testing.T) {
	sources := getDefaultSources()
	for name, directoryName := range unusualDirectoryNames {
		t.Run(name, func(t *testing.T) {
			directory := createPublicDirectory(t, directoryName)
			t.Setenv("TMPDIR", directory)
			t.Chdir(directory)
			t.Run("PostgreSQL", func(t *testing.T) {
				_, db := startTestServer(t, false, sources)
				conn, err := connectByDial(t, db)
				require.NoError(t, err)
				assert.Equal(t, "1", queryValue(t, conn, "SELECT 1"))
			})
			t.Run("Redis", func(t *testing.T) {
				testenv.RequireProgram(t, "redis-server")
				redis, err := StartRedis(t.Context())
				require.NoError(t, err)
				assert.NoError(t, redis.Close())
			})
		})
	}
}

func TestARelativeTMPDIRIsMeasuredAsAnAbsolutePath(t *testing.T) {
	t.Chdir(createPublicDirectory(t, unusualDirectoryNames["long"]))
	t.Setenv("TMPDIR", ".")
	assert.Equal(t, "/tmp", serverUser{}.getTempParent())
}

func TestADownloadIsCopiedFromAPathThatInitdbCannotQuote(t *testing.T) {
	cacheDirectory, tempDirectory := createPublicDirectory(t, unusualDirectoryNames["dollar"]), t.TempDir()
	writeProgram(t, filepath.Join(cacheDirectory, "bin/postgres"), "")
	writeProgram(t, filepath.Join(cacheDirectory, "bin/initdb"), "")
	t.Setenv("PATH", tempDirectory)

	binDirectory, release, err := binarySources{downloadProvider: newFakeDownload(cacheDirectory)}.findBinaries(t.Context(), serverUser{}, tempDirectory)

	require.NoError(t, err)
	defer release()
	assert.Equal(t, filepath.Join(tempDirectory, "programs/bin"), binDirectory)
}

func TestADownloadThatCannotRunPrintsTheInstallCommand(t *testing.T) {
	for name, testCase := range map[string]struct{ program, content, expected string }{
		"old glibc":       {"postgres", "#!/bin/sh\necho \"version 'GLIBC_2.36' not found\" >&2; exit 1", "GLIBC_2.36' not found"},
		"missing library": {"initdb", "#!/bin/sh\necho 'libxml2.so.2: cannot open shared object file' >&2; exit 127", "libxml2.so.2"},
		"missing loader":  {"postgres", "#!/absent/ld-linux.so\n", "no such file"},
	} {
		t.Run(name, func(t *testing.T) {
			downloadDirectory := t.TempDir()
			writeProgram(t, filepath.Join(downloadDirectory, "bin/postgres"), "")
			writeProgram(t, filepath.Join(downloadDirectory, "bin/initdb"), "")
			require.NoError(t, os.WriteFile(filepath.Join(downloadDirectory, "bin", testCase.program), []byte(testCase.content), 0o755))
			t.Setenv("PATH", t.TempDir())

			_, err := startCluster(t.Context(), Options{}, binarySources{downloadProvider: newFakeDownload(downloadDirectory)})

			assert.ErrorContains(t, err, testCase.expected)
			assert.ErrorContains(t, err, "install postgresql")
		})
	}
}

func TestADownloadTimeoutPrintsTheInstallCommand(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	mirror := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer mirror.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()

	_, err := startCluster(ctx, Options{}, binarySources{downloadProvider: embeddedpostgres.DownloadProvider{CacheDir: t.TempDir(), BaseURL: mirror.URL, Client: mirror.Client()}})

	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.ErrorContains(t, err, "install postgresql")
}

func TestTheInstallCommandUsesTheSystemsPackageManager(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has several package managers")
	}
	for manager, expected := range map[string]string{
		"apk": "sudo apk add postgresql", "dnf": "sudo dnf install postgresql-server", "apt-get": "sudo apt-get install postgresql",
	} {
		directory := t.TempDir()
		writeProgram(t, filepath.Join(directory, manager), "")
		t.Setenv("PATH", directory)
		assert.Equal(t, expected, formatInstallCommand(postgresPackages))
	}
}

func TestAServerThatRejectsTheLoginIsNotPolledAgain(t *testing.T) {
	responses := []error{&pgconn.PgError{Code: "57P03"}, &pgconn.PgError{Code: "28000", Message: "no pg_hba.conf entry"}, nil}
	_, err := startServer(t.Context(), "PostgreSQL", process.Spec{Command: "exec sleep 600"}, func(context.Context) (err error) {
		err, responses = responses[0], responses[1:]
		return err
	})
	assert.ErrorContains(t, err, "no pg_hba.conf entry")
}

func TestAFailedStartIncludesTheServersLog(t *testing.T) {
	server, _ := startTestServer(t, false, getDefaultSources())
	server.cluster.stopServer()
	// The server logs the cause with the severity LOG, and only a summary with FATAL.
	require.NoError(t, os.WriteFile(filepath.Join(server.cluster.getDataDirectory(), "pg_hba.conf"), []byte("local all all unknown-method\n"), 0o600))
	assert.ErrorContains(t, server.CrashAndRecover(t.Context()), `invalid authentication method "unknown-method"`)
}

func TestTheURLHasTheSchemeThatSQLAlchemyRequires(t *testing.T) {
	db := &Database{Host: "/my sockets", Port: 5432, User: "shop", Name: "orders"}
	assert.Equal(t, "postgresql://shop@127.0.0.1:6000/orders?sslmode=disable", db.WithAddress(loopback, 6000).GetURL())

	config, err := pgconn.ParseConfig(db.GetURL())
	require.NoError(t, err)
	assert.Equal(t, db.Host, config.Host)
}
