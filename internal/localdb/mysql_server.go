package localdb

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paytwice/paytwice/internal/process"
)

// mysqlServerDirectories are searched after the PATH, which doesn't include them for an unprivileged user.
var mysqlServerDirectories = []string{"/usr/sbin", "/usr/libexec"}

// mysqlStorageArgs apply to both the initialization and the server. A server ignores an unknown option with the prefix loose.
var mysqlStorageArgs = []string{
	"--loose-innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--skip-innodb-doublewrite", "--loose-debug-no-sync",
	"--loose-innodb-use-native-aio=0", "--loose-innodb-log-file-size=16M", "--loose-innodb-redo-log-capacity=32M",
	"--loose-performance-schema=OFF", "--loose-auto-generate-certs=OFF", "--skip-log-bin", "--skip-name-resolve",
}

// FindMySQLServer returns the path of the first mysqld or mariadbd on the PATH. Its error names the install command.
func FindMySQLServer() (string, error) {
	if path := findProgram(slices.Concat(filepath.SplitList(os.Getenv("PATH")), mysqlServerDirectories), "mysqld", "mariadbd"); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("found no mysqld or mariadbd on the PATH: install one with `%s`", formatInstallCommand(mariaDBPackages))
}

// findProgram returns the path of one of names in the first absolute directory that has one, or "".
func findProgram(directories []string, names ...string) string {
	for _, directory := range directories {
		for _, name := range names {
			if path, err := exec.LookPath(filepath.Join(directory, name)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return ""
}

// mysqlInstallation runs one server's programs in a private directory, which contains the socket and, under data/, the files.
type mysqlInstallation struct{ serverPath, directory string }

func (i mysqlInstallation) getDataDirectory() string { return filepath.Join(i.directory, "data") }

// buildCommand returns the process spec for the server or its installer. Neither reads an option file.
func (i mysqlInstallation) buildCommand(program string, args ...string) process.Spec {
	// At its start, a server deletes the temporary files that another server has in the same tmpdir.
	words := slices.Concat([]string{program, "--no-defaults", "--datadir=" + i.getDataDirectory(), "--tmpdir=" + i.directory}, mysqlStorageArgs, args)
	if os.Geteuid() == 0 {
		words = append(words, "--user=root")
	}
	return process.Spec{Command: "exec " + process.QuoteWords(words...), Dir: i.directory}
}

// initDataDirectory copies a cached data directory, or else creates and caches one. No account in it can log in over TCP.
func (i mysqlInstallation) initDataDirectory(ctx context.Context, cacheDirectory string) error {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	version, err := runProgram(ctx, i.serverPath, process.Spec{Command: process.QuoteWords(i.serverPath, "--no-defaults", "--version")})
	if err != nil {
		return err
	}
	// The version includes the server's path.
	checksum := sha256.Sum256(fmt.Append(nil, version, mysqlStorageArgs))
	cachePath := filepath.Join(cacheDirectory, fmt.Sprintf("mysql-%x", checksum[:8]))
	if cacheDirectory != "" && copyDirectory(i.getDataDirectory(), cachePath) == nil {
		return nil
	}
	if err := os.RemoveAll(i.getDataDirectory()); err != nil {
		return err
	}
	// MySQL gives root a random password, and MariaDB restricts it to the socket.
	program, args := i.serverPath, []string{"--initialize"}
	if strings.Contains(version, "MariaDB") {
		if program, err = i.findMariaDBInstaller(); err != nil {
			return err
		}
		args = []string{"--skip-test-db", "--auth-root-authentication-method=socket"}
	}
	if _, err := runProgram(ctx, program, i.buildCommand(program, args...)); err != nil {
		return err
	}
	if cacheDirectory != "" {
		// A failure only makes the next start slower.
		_ = saveCacheEntry(cachePath, i.getDataDirectory())
	}
	return nil
}

// findMariaDBInstaller prefers the script of the server's own installation to one on the PATH.
func (i mysqlInstallation) findMariaDBInstaller() (string, error) {
	serverPath, err := filepath.EvalSymlinks(i.serverPath)
	if err != nil {
		return "", err
	}
	prefix := filepath.Dir(filepath.Dir(serverPath))
	directories := append([]string{filepath.Join(prefix, "bin"), filepath.Join(prefix, "scripts")}, filepath.SplitList(os.Getenv("PATH"))...)
	if path := findProgram(directories, "mariadb-install-db", "mysql_install_db"); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("found no mariadb-install-db for %s: install it with `%s`", i.serverPath, formatInstallCommand(mariaDBPackages))
}

// runProgram returns the end of the command's output, which its error includes too.
func runProgram(ctx context.Context, path string, spec process.Spec) (string, error) {
	var output process.Tail
	spec.Output = &output
	if err := process.RunCommand(ctx, spec); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", path, err, &output)
	}
	return output.String(), nil
}
