package examples

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/internal/runner"
	"github.com/paytwice/paytwice/internal/target"
	"github.com/paytwice/paytwice/internal/testenv"
	"github.com/paytwice/paytwice/scenarios"
)

// composeTargetPath has no entry in expected.yaml, because it needs a Docker engine.
const composeTargetPath = "compose/paytwice.yaml"

func TestComposeExampleRecoversFromAKill(t *testing.T) {
	testenv.RequireNodeModules(t, ".")
	testenv.RequireProgram(t, "docker-compose")
	fakeDirectory, err := filepath.Abs("testdata/fake-docker")
	require.NoError(t, err)
	pidPath := filepath.Join(t.TempDir(), "pid")
	t.Setenv("PATH", fakeDirectory+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("FAKE_DOCKER_PID_PATH", pidPath)
	composeTarget, err := target.LoadFile(composeTargetPath)
	require.NoError(t, err)
	// The service is a local process, so the links stay on loopback.
	composeTarget.Mocks = target.ListenOptions{}

	request := scenarios.Request{Send: "pay", Order: "A", Key: "k1"}
	kill := scenarios.Fault{Fault: faults.Fault{Kind: faults.Kill, Variant: faults.After, Link: "provider"}}
	result, err := runner.ReplayPlan(t.Context(), composeTarget, scenarios.Plan{Steps: []scenarios.Step{{Request: request, Faults: []scenarios.Fault{kill}}}}, runner.Settings{})
	require.NoError(t, err)
	assert.Len(t, result.History.Faults[0].Activations, 1)
	assert.Empty(t, result.Evaluation.Findings)
	assert.NoFileExists(t, pidPath, "service.stop didn't run")
}
