package safety_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/safety"
	"github.com/paytwice/paytwice/internal/targettest"
)

func TestCheckTargetRejectsALiveCredentialInTheDotenvFileOfAnInterceptedService(t *testing.T) {
	directory := t.TempDir()
	content := "# OLD_KEY=sk_live_old\nTEST_KEY=sk_test_a # not sk_live_a\nexport STRIPE_KEY=\"sk_live_made_up\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(directory, ".env"), []byte(content), 0o600))
	checkTarget := func(env, isIntercepted string) error {
		loadedTarget := targettest.ParseTarget(t, "service: {run: 'serve ${port}', env: {"+env+"}}\nprovider: {preset: stripe, intercept: "+isIntercepted+"}")
		loadedTarget.WorkingDirectory = directory
		return safety.CheckTarget(loadedTarget, nil)
	}
	err := checkTarget("", "true")
	require.ErrorContains(t, err, ".env:3: STRIPE_KEY looks live")
	assert.NotContains(t, err.Error(), "made_up")
	assert.NoError(t, checkTarget("STRIPE_KEY: sk_test_b", "true"))
	assert.NoError(t, checkTarget("", "false"))
}
