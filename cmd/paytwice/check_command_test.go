package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckCommandOmitsTheLimitAndTheCredentials(t *testing.T) {
	flags := newCheckCommand().Flags()
	require.NoError(t, flags.Parse(strings.Fields("--budget 5s --only pay,refund --fail-fast --plans 0 --curl secret --postgres-url secret")))
	assert.Equal(t, "paytwice check 'my shop.yaml' --seed 7 --fail-fast --only pay,refund --plans 0", buildCheckCommand(flags, "my shop.yaml", 7, "budget"))
}
