package executor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/paytwice/paytwice/internal/money"
)

func TestGeneratedAmountsAndTheirPartsAreWithinTheBounds(t *testing.T) {
	for _, format := range []money.AmountFormat{{MaxAmount: 1000}, {MinAmount: 500, MaxAmount: 3500}, {MinAmount: 50, MaxAmount: 1e9}} {
		isUsed := map[int64]bool{}
		for orderIndex := range int64(2 * amountCount) {
			amount, isFirst := getGeneratedAmount(format, orderIndex)
			if isFirst {
				clear(isUsed)
			}
			require.False(t, isUsed[amount], "amount %d repeats before the sequence wraps", amount)
			isUsed[amount] = true
			assert.Less(t, amount, format.MaxAmount)
			assert.GreaterOrEqual(t, amount*18/100, max(format.MinAmount, 50))
		}
	}
}
