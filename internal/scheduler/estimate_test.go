package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paytwice/paytwice/faults"
	"github.com/paytwice/paytwice/history"
)

func TestEstimateWeighsEachClassByItsOwnCost(t *testing.T) {
	plainClass, killClass, storeLink := costClass{}, costClass{killsProcess: true}, faults.LinkID{Role: history.Store}
	for name, testCase := range map[string]struct {
		remainingCounts map[costClass]int
		expected        time.Duration
	}{
		"plain plans":                    {map[costClass]int{plainClass: 40}, 10 * time.Second},
		"kills":                          {map[costClass]int{killClass: 40}, 100 * time.Second},
		"timeouts that share a stack":    {map[costClass]int{{timeoutLink: storeLink}: 8}, 30 * time.Second},
		"timeouts that need their stack": {map[costClass]int{{timeoutLink: storeLink, needsOwnStack: true}: 5}, 62500 * time.Millisecond},
	} {
		input := estimateInput{
			elapsed: 9 * time.Second, stackCount: 4, remainingCounts: testCase.remainingCounts,
			costByClass: map[costClass]classCost{plainClass: {16, 16 * time.Second}, killClass: {2, 20 * time.Second}},
			getLongWait: func(id faults.LinkID) time.Duration {
				return map[faults.LinkID]time.Duration{storeLink: 30 * time.Second}[id]
			},
		}
		assert.Equal(t, testCase.expected, input.estimateDuration(), name)
	}
}
