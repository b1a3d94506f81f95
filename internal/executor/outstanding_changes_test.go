package executor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/history"
)

// buildTopUp returns the history of one top-up that starts at start, during which the balance changes by balanceChange.
func buildTopUp(start time.Duration, amount int64, class history.ResponseClass, balanceChange int64) *history.History {
	return &history.History{
		Settings: history.TargetSettings{SettleTimeout: time.Second}, Start: history.Time(start), End: history.Time(start),
		Orders:     []history.Order{{Name: "A"}},
		Operations: []history.Operation{{Kind: history.OperationPay, Key: "k1", Amount: amount, Baseline: history.OperationBaseline{BalanceSign: 1}}},
		Attempts:   []history.Attempt{{Class: class}},
		Balance:    &history.Balance{After: balanceChange},
	}
}

func TestAChangeOfTheBalanceMayBelongToEarlierPlans(t *testing.T) {
	for name, testCase := range map[string]struct {
		start         time.Duration
		balanceChange int64
		expected      bool
	}{
		"the plan's own change":             {0, 3000, false},
		"one abandoned top-up completes":    {0, 3000 + 2000, true},
		"both abandoned top-ups complete":   {0, 3000 + 2000 + 2100, true},
		"the plan's top-up is doubled":      {0, 3000 + 3000, false},
		"the completed top-up is repeated":  {0, 3000 + 2200, false},
		"the settle timeout has long ended": {time.Minute, 3000 + 2000, false},
	} {
		var changes outstandingChanges
		assert.False(t, changes.addHistory(buildTopUp(0, 2000, history.NoResponse, 0)))
		assert.False(t, changes.addHistory(buildTopUp(0, 2100, history.NoResponse, 0)))
		assert.False(t, changes.addHistory(buildTopUp(0, 2200, history.Succeeded, 2200)))
		assert.Equal(t, testCase.expected, changes.addHistory(buildTopUp(testCase.start, 3000, history.Succeeded, testCase.balanceChange)), name)
	}
}
