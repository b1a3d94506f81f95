package process

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestComputingProcessIsRunnableUntilItIsFrozen(t *testing.T) {
	p := startAndWaitForOutput(t, Spec{Command: "echo ready; while :; do :; done"})
	assert.Eventually(t, p.IsRunnable, signalTimeout, initialPollInterval)
	require.NoError(t, p.FreezeGroup())
	assert.False(t, p.IsRunnable())
}
