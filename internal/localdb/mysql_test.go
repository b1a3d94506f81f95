package localdb

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMySQLStartReportsAMissingOrBrokenServer(t *testing.T) {
	defaultDirectories := mysqlServerDirectories
	t.Cleanup(func() { mysqlServerDirectories = defaultDirectories })
	mysqlServerDirectories = []string{t.TempDir()}
	t.Setenv("PATH", t.TempDir())
	_, err := StartMySQL(t.Context())
	require.ErrorContains(t, err, "found no mysqld or mariadbd on the PATH: install one with `"+formatInstallCommand(mariaDBPackages))

	serverPath := filepath.Join(mysqlServerDirectories[0], "mariadbd")
	require.NoError(t, os.WriteFile(serverPath, []byte("#!/bin/sh\necho missing library; exit 127\n"), 0o700))
	_, err = StartMySQL(t.Context())
	require.ErrorContains(t, err, serverPath+": exit status 127\nmissing library")
}
