package localdb

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/process"
)

func writeProgram(t *testing.T, path, script string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755))
}

func TestInstalledProgramsAreFoundInOrder(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	for directory, version := range map[string]string{"path": "14.2", "config": "15.1", "usual/9.6": "9.6.24", "usual/13": "13.0", "usual/18": "18beta1"} {
		writeProgram(t, filepath.Join(root, directory, "postgres"), "echo 'postgres (PostgreSQL) "+version+"'")
	}
	writeProgram(t, filepath.Join(root, "usual/19/psql"), "")
	writeProgram(t, filepath.Join(root, "path/initdb"), "")
	writeProgram(t, filepath.Join(root, "path/pg_config"), "echo "+process.QuoteWords(filepath.Join(root, "config")))
	t.Setenv("PATH", filepath.Join(root, "path"))
	sources := binarySources{binPatterns: []string{filepath.Join(root, "usual/*")}}

	for _, step := range []struct{ expected, pathToRemove string }{
		{"path", "path/initdb"}, {"config", "config"}, {"usual/18", "usual/18"}, {"usual/13", "usual/13"},
	} {
		assert.Equal(t, filepath.Join(root, step.expected), sources.findInstalledBinaries(t.Context(), serverUser{}))
		require.NoError(t, os.RemoveAll(filepath.Join(root, step.pathToRemove)))
	}
	assert.Empty(t, sources.findInstalledBinaries(t.Context(), serverUser{}), "9.6 is too old, and 19 has no server")
}

func TestADownloadWithAChecksumMismatchIsRejected(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	requestedPaths := make(chan string, 8)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestedPaths <- r.URL.Path
		assert.True(t, r.Close, "an idle connection would outlive the download")
		fmt.Fprint(w, "not what was pinned")
	}))
	defer mirror.Close()

	provider := getDefaultSources().downloadProvider.(embeddedpostgres.DownloadProvider)
	provider.CacheDir, provider.BaseURL = t.TempDir(), mirror.URL

	_, err := startCluster(t.Context(), Options{}, binarySources{downloadProvider: provider})

	require.ErrorContains(t, err, "SHA-256 mismatch")
	assert.ErrorContains(t, err, "install postgresql")
	assert.ErrorContains(t, err, URLVariable)
	assert.Contains(t, <-requestedPaths, "postgresql-17.")
}

// The pinned archive can't be forged, so the installed programs substitute for its content. As root, their private
// directory is also inaccessible to the server's user.
func TestADownloadedServerStartsAndItsFilesAreCached(t *testing.T) {
	installedServer, _ := startTestServer(t, false, getDefaultSources())
	extractedDirectory := t.TempDir()
	buildWrapper := func(program string) string {
		return "exec " + process.QuoteWords(filepath.Join(installedServer.cluster.binDirectory, program)) + ` "$@"`
	}
	writeProgram(t, filepath.Join(extractedDirectory, "bin/postgres"), buildWrapper("postgres"))
	writeProgram(t, filepath.Join(extractedDirectory, "bin/initdb"), buildWrapper("initdb"))
	leaseCount := 0
	sources := binarySources{cacheDirectory: t.TempDir(), downloadProvider: embeddedpostgres.ProviderFunc(func(context.Context, embeddedpostgres.BinaryRequest) (*embeddedpostgres.Installation, error) {
		leaseCount++
		return &embeddedpostgres.Installation{Dir: extractedDirectory, Release: func() error { leaseCount--; return nil }}, nil
	})}
	t.Setenv("PATH", t.TempDir())

	firstServer, firstDB := startTestServer(t, false, sources)
	writeProgram(t, filepath.Join(extractedDirectory, "bin/initdb"), `[ "$1" = --version ] || { echo 'initdb ran again'; exit 1; }`)
	secondServer, secondDB := startTestServer(t, false, sources)
	assert.Equal(t, "1", queryValue(t, connectByURL(t, secondDB.GetURL()), countDatabasesSQL))
	assert.NotEqual(t, firstDB.Password, secondDB.Password)

	sources.cacheDirectory = ""
	_, err := startCluster(t.Context(), Options{}, sources)
	assert.ErrorContains(t, err, "initdb ran again")

	require.NoError(t, firstServer.Close())
	require.NoError(t, secondServer.Close())
	assert.Zero(t, leaseCount)
}
