package executor

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

func TestAChangeOfAnAccountIsProgress(t *testing.T) {
	buildHistory := func(amount int64) *history.History {
		h := &history.History{Accounts: make([]history.AccountBalance, 1)}
		h.Accounts[0].After = amount
		return h
	}
	assert.True(t, hasProgressed(buildHistory(100), buildHistory(70)))
	assert.False(t, hasProgressed(buildHistory(100), buildHistory(100)))
}
