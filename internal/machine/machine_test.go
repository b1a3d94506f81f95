package machine

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestResidentMemoryIsThatOfTheGivenGroups(t *testing.T) {
	assert.Greater(t, GetResidentMemory([]int{syscall.Getpgrp()}), uint64(1<<20))
	assert.Zero(t, GetResidentMemory(nil))
	assert.Less(t, GetAvailableMemory(), uint64(1<<50))
}
