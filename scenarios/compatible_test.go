package scenarios

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// listPointsByLabelSuffix returns the fault points of a flow whose label ends with suffix.
func listPointsByLabelSuffix(profile *ServiceProfile, flowName, suffix string) []FaultPoint {
	return slices.DeleteFunc(profile.ListFaultPoints(Full), func(point FaultPoint) bool {
		return point.Flow.Name != flowName || !strings.HasSuffix(point.Label, suffix)
	})
}

func TestTwoRefundsWithinTheLimitRaceAtEachMessage(t *testing.T) {
	for _, hasKey := range []bool{true, false} {
		profile := newTestProfile()
		profile.FindOperation("refund").HasKey = hasKey
		var messageNames []string
		for _, point := range listPointsByLabelSuffix(profile, "refund", "refund within the limit") {
			steps := point.Plans[0].Steps
			requireRunnablePlan(t, profile, point.Plans[0])
			racingPercent := steps[1].Percent + point.Fault.ConcurrentRequest.Percent
			assert.Less(t, racingPercent, 100)
			assert.Greater(t, racingPercent+steps[len(steps)-1].Percent, 100)
			messageNames = append(messageNames, point.Message.Name)
		}
		assert.Subset(t, messageNames, []string{insertKey, postCharges, updatePayment})
		assert.NotEmpty(t, listPointsByLabelSuffix(profile, "refund", "concurrent: refund"), "two refunds above the limit, hasKey=%t", hasKey)
	}
}

func TestTwoOrdersRaceOnlyIfBothChangeTheBalance(t *testing.T) {
	profile := newTestProfile()
	assert.Empty(t, listPointsByLabelSuffix(profile, "pay", "pay of another order"))

	profile.FindOperation("pay").Baseline.BalanceSign, profile.FindOperation("refund").Baseline.BalanceSign = 1, -1
	for _, flowName := range []string{"pay", "refund"} {
		points := listPointsByLabelSuffix(profile, flowName, "pay of another order")
		require.NotEmpty(t, points, flowName)
		assert.Equal(t, Request{Send: "pay", Order: "B", Key: "k2"}, *points[0].Fault.ConcurrentRequest)
	}
}
