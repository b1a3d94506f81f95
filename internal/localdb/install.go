package localdb

import (
	"os/exec"
	"runtime"
)

// packageNames are the names of one server's package, by package manager.
type packageNames struct{ apt, dnf, apk, homebrew string }

var (
	postgresPackages = packageNames{apt: "postgresql", dnf: "postgresql-server", apk: "postgresql", homebrew: "postgresql@17"}
	mariaDBPackages  = packageNames{apt: "mariadb-server", dnf: "mariadb-server", apk: "mariadb", homebrew: "mariadb"}
	redisPackages    = packageNames{apt: "redis-server", dnf: "redis", apk: "redis", homebrew: "redis"}
)

// formatInstallCommand returns the command for this system's package manager. The default is Debian's.
func formatInstallCommand(names packageNames) string {
	switch {
	case runtime.GOOS == "darwin":
		return "brew install " + names.homebrew
	case isOnPath("apk"):
		return "sudo apk add " + names.apk
	case isOnPath("dnf"):
		return "sudo dnf install " + names.dnf
	default:
		return "sudo apt-get install " + names.apt
	}
}

func isOnPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
