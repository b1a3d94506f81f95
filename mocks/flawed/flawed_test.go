package flawed_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/mocks/flawed"
	"github.com/paytwice/paytwice/properties"
)

func readFile(t *testing.T, path ...string) string {
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func TestEachFileIsAVariantThatNamesRegisteredProperties(t *testing.T) {
	var variantFiles []string
	for _, v := range flawed.ListVariants() {
		assert.Subset(t, properties.ListNames(), v.Properties, v.Name)
		if v.Name != v.Control {
			variantFiles = append(variantFiles, v.File)
		}
	}
	sourcePaths, err := filepath.Glob("*/[df]*_*.go")
	require.NoError(t, err)
	assert.ElementsMatch(t, sourcePaths, variantFiles)
}

// Any other difference in the target file could reveal the flaw to the harness.
func TestAFlawsTargetFileDiffersOnlyInItsName(t *testing.T) {
	for _, v := range flawed.ListVariants() {
		correctFile, err := flawed.RenderTargetFile(v.Control)
		require.NoError(t, err)
		file, err := flawed.RenderTargetFile(v.Name)
		require.NoError(t, err)
		parsedTarget, err := target.ParseContent(v.Name, ".", file)
		require.NoError(t, err)
		controlFile, err := flawed.RenderControlFile(v.Name)
		require.NoError(t, err)
		assert.Equal(t, string(controlFile), strings.ReplaceAll(string(file), v.Name, v.Control))
		assert.Equal(t, v.Name == "order-paid-twice" || v.Control != flawed.Correct, parsedTarget.Contract.IsOncePerOrder)
		assert.Equal(t, v.Name == "foreign-webhook", parsedTarget.Providers[0].IsSharedAccount)
		if !v.Correct && v.Name != "order-paid-twice" && !parsedTarget.Providers[0].IsSharedAccount {
			assert.Equal(t, string(correctFile), string(controlFile))
		}
	}
	_, err := flawed.RenderTargetFile("no-such-flaw")
	assert.ErrorContains(t, err, `"no-such-flaw"`)
}

// A direct call would run the correct method in a variant, but the flawed method in its ejected copy.
func TestOverridableMethodsAreCalledOnlyThroughTheInterface(t *testing.T) {
	var names []string
	for _, match := range regexp.MustCompile(`(?m)^\t(\w+)\(`).FindAllStringSubmatch(readFile(t, "service/overridable.go")+readFile(t, "market/overridable.go"), -1) {
		names = append(names, match[1])
	}
	require.Contains(t, names, "claimKey")
	directCallPattern := regexp.MustCompile(`\bs\.(service\.\w+|` + strings.Join(names, "|") + `)\(`)
	paths, err := filepath.Glob("*/*.go")
	require.NoError(t, err)
	for _, path := range paths {
		assert.Empty(t, directCallPattern.FindString(readFile(t, path)), path)
	}
}

func TestEveryEjectedCopyCompilesAndContainsItsFlaw(t *testing.T) {
	root := t.TempDir()
	for _, v := range flawed.ListVariants() {
		dir := filepath.Join(root, v.Name)
		require.NoError(t, v.EjectModule(dir))
		_, err := target.LoadFile(filepath.Join(dir, "paytwice.yaml"))
		require.NoError(t, err)
		assert.Equal(t, v.Name == v.Control, len(v.ListExcerpts()) == 0, v.Name)
		for _, excerpt := range v.ListExcerpts() {
			for declaration := range strings.SplitSeq(excerpt.Code, "\n\n") {
				assert.Contains(t, readFile(t, dir, excerpt.File), declaration, v.Name)
			}
		}
		require.NoError(t, os.Remove(filepath.Join(dir, "go.mod")))
	}
	// As packages of one module with this repository's go.mod, the copies compile with no download and no linking.
	for _, name := range []string{"go.mod", "go.sum"} {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(readFile(t, "../..", name)), 0o644))
	}
	compiledPackages := runCommand(t, 0, root, "go", "list", "-export", "./...")
	assert.Len(t, strings.Fields(compiledPackages), len(flawed.ListVariants()))
}

func TestEjectDoesNotOverwriteExistingFiles(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "keys.go"), []byte("mine"), 0o644))
	assert.ErrorContains(t, flawed.ListVariants()[0].EjectModule(dir), "not empty")
	assert.Equal(t, "mine", readFile(t, dir, "keys.go"))
}
