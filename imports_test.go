package paytwice_test

import (
	"go/build"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const modulePrefix = "github.com/paytwice/paytwice/"

// supportPackages don't depend on plans, faults or verdicts. Every package of the harness may import them.
var supportPackages = strings.Fields(`
	clock history internal/fakeclock internal/allowlist internal/cardnumber internal/concurrency internal/credentials internal/idempotency internal/infer
	internal/localdb internal/machine internal/matcher internal/mockspec internal/money internal/mongowire internal/outputdir internal/process internal/redact
	internal/selector internal/template internal/testenv internal/yamlfile`)

// allowedImports lists the packages that each directory may import besides its own subdirectories and, in the harness, the support
// packages. docs/architecture.md explains the layers.
var allowedImports = map[string]string{
	"internal/link":       "",
	"internal/intercept":  "",
	"internal/stores":     "internal/link",
	"faults":              "internal/link",
	"properties":          "faults",
	"scenarios":           "faults",
	"mocks":               "",
	"internal/target":     "internal/link internal/stores mocks properties",
	"internal/curl":       "internal/target",
	"internal/project":    "",
	"internal/har":        "internal/project internal/target",
	"internal/validation": "faults internal/client internal/executor internal/report internal/target",
	"internal/safety":     "internal/target",
	"internal/sandbox":    "internal/stores internal/target mocks",
	"internal/stack":      "faults internal/intercept internal/link internal/safety internal/stores internal/target mocks",
	"internal/client":     "internal/stack internal/target",
	"internal/executor":   "faults internal/client internal/stack internal/target mocks properties scenarios",
	"internal/defect":     "faults properties scenarios",
	"internal/baseline":   "internal/defect scenarios",
	"internal/verdict":    "internal/defect internal/target properties",
	"internal/scheduler":  "faults internal/client internal/executor internal/stack internal/verdict properties scenarios",
	"internal/discovery":  "faults internal/executor internal/scheduler internal/stack internal/target properties scenarios",
	"internal/shrinker":   "faults internal/defect internal/target internal/verdict properties scenarios",
	"internal/report":     "faults internal/defect internal/target internal/verdict properties",
	"internal/lessons":    "mocks/flawed",
	"internal/targettest": "internal/target",
	"internal/runner": `faults internal/baseline internal/client internal/defect internal/discovery internal/executor internal/link internal/report internal/safety
		internal/scheduler internal/shrinker internal/stack internal/target internal/validation internal/verdict properties scenarios`,
}

// allowedServiceImports lists the allowed imports of the services under test, which must not depend on the harness.
var allowedServiceImports = map[string]string{
	"reference":    "internal/cardnumber internal/yamlfile",
	"mocks/flawed": "",
}

// entryPoints connect the other packages, and may import any of them.
var entryPoints = strings.Fields(". bench ci cmd examples internal/e2e internal/rig reference/internal/baseline reference/internal/coretest")

// findRoot returns the longest element of roots that equals or contains directory, or "".
func findRoot(directory string, roots []string) string {
	for ; directory != "."; directory = path.Dir(directory) {
		if slices.Contains(roots, directory) {
			return directory
		}
	}
	return ""
}

func isImportAllowed(directory, importedDirectory string) bool {
	roots := slices.Concat(supportPackages, entryPoints, slices.Collect(maps.Keys(allowedImports)), slices.Collect(maps.Keys(allowedServiceImports)))
	root, importedRoot := findRoot(directory, roots), findRoot(importedDirectory, roots)
	serviceImports, isService := allowedServiceImports[root]
	switch {
	case directory == "." || slices.Contains(entryPoints, root):
		return true
	case root == "" || root == "history":
		return false
	case isService:
		return importedRoot == root || slices.Contains(strings.Fields(serviceImports), importedRoot)
	}
	return importedRoot == root || slices.Contains(slices.Concat(supportPackages, strings.Fields(allowedImports[root])), importedRoot)
}

func TestPackagesHaveOnlyAllowedImports(t *testing.T) {
	importCount := 0
	require.NoError(t, filepath.WalkDir(".", func(directory string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		if slices.Contains([]string{".git", "node_modules", "testdata", "paytwice-out"}, entry.Name()) {
			return fs.SkipDir
		}
		pkg, _ := build.ImportDir(directory, 0) // a directory with no Go file has no imports
		for _, importPath := range pkg.Imports {
			if importedDirectory, isInModule := strings.CutPrefix(importPath, modulePrefix); isInModule {
				importCount++
				assert.True(t, isImportAllowed(directory, importedDirectory), "%s imports %s, which allowedImports doesn't list", directory, importedDirectory)
			}
		}
		return nil
	}))
	assert.Greater(t, importCount, 100)
}

func TestForbiddenImportsAreRejected(t *testing.T) {
	for directory, importedDirectory := range map[string]string{
		"history": "internal/money", "internal/redact": "faults", "internal/verdict": "internal/report", "internal/new": "history",
		"reference/payment": "history", "mocks/flawed/service": "mocks", "internal/executor": "reference", "mocks": "mocks/flawed",
	} {
		assert.False(t, isImportAllowed(directory, importedDirectory), "%s imports %s", directory, importedDirectory)
	}
}
