package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/target"
)

func TestInitOmitsCredentialsAndNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	_, err := executeCommand("init", "--curl", "curl")
	require.Error(t, err)
	require.NoFileExists(t, "paytwice.yaml")

	output, err := executeCommand("init", "--curl", "curl localhost:8080/pay -H 'X-Api-Key: made-up-1' -d amount=1")
	require.NoError(t, err)
	expectedContent, err := os.ReadFile("paytwice.yaml")
	require.NoError(t, err)
	assert.NotContains(t, output+string(expectedContent), "made-up-1")
	assert.Contains(t, output, "PAYTWICE_X_API_KEY")
	t.Setenv("PAYTWICE_X_API_KEY", "made-up-1")
	_, err = target.LoadFile("paytwice.yaml")
	require.NoError(t, err)

	_, err = executeCommand("init")
	require.ErrorContains(t, err, "already exists")
	actualContent, err := os.ReadFile("paytwice.yaml")
	require.NoError(t, err)
	assert.Equal(t, expectedContent, actualContent)
}

func TestInitWritesARecordingWithTheServiceOfItsDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("package.json", []byte(`{"scripts": {"start": "node ."}}`), 0o600))
	require.NoError(t, os.WriteFile("checkout.har", []byte(`{"log": {"entries": [{"request": {"method": "POST", "url": "https://shop.example/pay"}}]}}`), 0o600))
	_, err := executeCommand("init", "--har", "missing.har")
	require.ErrorContains(t, err, "missing.har: no such file")

	output, err := executeCommand("init", "--har", "checkout.har")
	require.NoError(t, err)
	assert.Contains(t, output, "then run: paytwice validate\n")
	recordedTarget, err := target.LoadFile("paytwice.yaml")
	require.NoError(t, err)
	assert.Equal(t, "npm start", recordedTarget.Service.RunCommands[0].Line.String())
	assert.True(t, recordedTarget.Service.URL.IsZero())
}

func TestDefaultStarterLoadsWithAndWithoutItsCommentedSections(t *testing.T) {
	starter, err := buildInitialTargetFile("")
	require.NoError(t, err)
	starterTarget, err := target.ParseContent("starter.yaml", ".", starter.Content)
	require.NoError(t, err)
	assert.Nil(t, starterTarget.Lookup)

	_, content, _ := strings.Cut(string(starter.Content), "8080\n")
	content = strings.NewReplacer("# lookup", "lookup", "# provider", "provider", "# service", "service", "#  ", " ").Replace(content)
	starterTarget, err = target.ParseContent("starter.yaml", ".", []byte(content))
	require.NoError(t, err)
	assert.NotNil(t, starterTarget.Lookup)
	assert.True(t, starterTarget.HasPlaceholder("provider"))
}
